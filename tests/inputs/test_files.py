"""Files as labs hold them give the MDP that was meant, or a message that says what settles it."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from phistar import MDP, InputError
from phistar.app.schema.parsing import load_json
from phistar.solvers.errors import LimitError
from phistar.solvers.mdp.limits import Limits
from tests.inputs.support import value

RNG = np.random.default_rng(0)
P, R = RNG.dirichlet(np.ones(3), (3, 2)), RNG.random((3, 2))
CELLS = np.empty(2, object)
CELLS[:] = [sparse.csc_matrix(P[:, a]) for a in range(2)]
NUMBERED = """state,action,next_state,probability,reward
0,0,0,1,0.5
0,1,1,0.75,-1.25
0,1,0,0.25,0
1,0,1,0.5,1500.5
1,0,0,0.5,2
"""
WORTH = 0.75 * (-1.25 + 751.25) + 0.25 * 0.5  # at horizon 2


@pytest.fixture
def read(tmp_path):
    def from_file(suffix, content, **fields):
        path = tmp_path / f"model{suffix}"
        if isinstance(content, dict):
            (savemat if suffix == ".mat" else lambda to, arrays: np.savez(to, **arrays))(
                path, content
            )
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return MDP.from_file(path, **{"horizon": 2} | fields)

    return from_file


def relabelled(states, actions):
    header, *rows = (line.split(",") for line in NUMBERED.splitlines())
    rows = [[states[int(s)], actions[int(a)], states[int(t)], *rest] for s, a, t, *rest in rows]
    return "\n".join(map(",".join, [header, *rows]))


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1), (2, 1, 0)])
def test_the_one_order_that_fits_is_found(read, suffix, order):
    arrays = {"P": P.transpose(order), "R": R, "mu0": [0, 0.5, 0.5], "gamma": 0.5, "H": 4}
    mdp = read(suffix, arrays, horizon=None)
    assert value(mdp) == value(
        MDP.from_arrays(P, R, horizon=4, discount=0.5, initial=[0, 0.5, 0.5])
    )


@pytest.mark.parametrize(
    ("suffix", "arrays", "fields"),
    [
        (".mat", {"P": CELLS, "R": R}, {}),
        (".mat", {"model": {"T": P, "reward": R}}, {}),
        (".mat", {"P": P, "R": R, "start": 1, "states": ["a", "bb", "c"]}, {"index_base": 1}),
        (
            ".npz",
            {"one": P, "two": R, "R": -R},
            {"names": {"transitions": "one", "rewards": "two"}},
        ),
        (".npz", {"P": P, "R": -R, "gamma": 0.5}, {"rewards": R, "discount": 1}),
        (".npz", {"P": [[*i, P[i]] for i in np.ndindex(P.shape)], "R": R, "extra": [None]}, {}),
    ],
)
def test_arrays_by_their_names(read, suffix, arrays, fields):
    assert value(read(suffix, arrays, **fields)) == pytest.approx(
        value(MDP.from_arrays(P, R, horizon=2))
    )


def test_a_table_of_next_states_and_the_habits_of_two_libraries(read):
    assert value(read(".npz", {"transitions": [[1, -1], [-1, 1]], "rewards": np.eye(2)})) == 2
    walk = np.eye(3)[[1, 2, 2], None]
    arrays = {"P": walk, "R": [[0], [0], [1]], "initial_state_distribution": 0, "terminal": [2]}
    assert value(read(".npz", arrays, horizon=9)) == 1
    mushroom = read(".npz", {"p": walk, "r": walk * [0, 3, 0]})
    assert value(mushroom) == pytest.approx(1)
    assert "uniformly" in mushroom.table.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        NUMBERED,
        "\ufeff" + NUMBERED.replace("\n", "\r\n\r\n"),
        "My model\n\n" + NUMBERED.replace(",", " , "),
        NUMBERED.replace(",", "\t"),
        NUMBERED.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
        NUMBERED.replace("0.75", "3/4").replace("0.25", "25%").replace("-", "−"),
        NUMBERED.replace("state,action,next_state,probability,reward", "S,A,S',Prob.,R"),
        "".join(f"{i or ''},{line},\n" for i, line in enumerate(NUMBERED.splitlines())),
        relabelled("12", "12"),
        relabelled("12", "01"),
        relabelled(["10", "20"], ["-1", "1.0"]),
        relabelled(["low", '"high, too"'], ["wait", "NA"]),
    ],
)
def test_a_table_however_it_is_written(read, text):
    mdp = read(".csv", text)
    assert (mdp.states, mdp.actions, value(mdp)) == (2, 2, pytest.approx(WORTH))


def test_states_are_called_as_the_table_calls_them(read):
    for states, second in ("12", 2), (["10", "20"], 20), (["low", "high"], "high"):
        assert value(read(".csv", relabelled(states, "ab"), initial=second, horizon=1)) == 751.25
        assert value(read(".csv", relabelled(states, "ab"), terminal_states=[second])) == 1


def test_stages_endings_and_no_probabilities(read):
    mdp = read(
        ".csv", "t,s,a,next,r,done\n1,x,go,y,1,\n2,y,go,,2,TRUE\n3,y,go,y,4,no", horizon=None
    )
    assert (mdp.horizon, value(mdp)) == (3, 3)


def test_json_is_a_request_or_its_mdp(read):
    fields = {"catalog": "bandit", "horizon": 9}
    for document in fields, {"mdp": fields, "epsilon": 0.5}:
        assert value(read(".json", json.dumps(document))) == 2


@pytest.mark.parametrize(
    ("suffix", "content", "words"),
    [
        (".npz", {"P": RNG.dirichlet(np.ones(3), (3, 3))}, r"state_first.*action_first.*--layout"),
        (".npz", {"P": np.eye(3)[[0, 1, 2, 2]]}, "no action axis"),
        (".npz", {"kernel_1": P}, "'kernel_1'.*--name transitions="),
        (".npz", {"P": P, "T": P}, "'P', 'T' could each be transitions"),
        (".npz", {"P": np.array([None])}, "unpickling"),
        (".npz", b"PK\x03\x04 cut off", "damaged"),
        (".npz", "state,action", "no .npz file"),
        (".mat", {"P": P, "s0": 1}, "--index-base"),
        (".mat", b"MATLAB 7.3 MAT-file", "-v7"),
        (".mat", b"MATLAB 5.0 MAT-file", "damaged"),
        (".pkl", pickle.dumps(P), "'.pkl' file"),
        (".xlsx", b"PK\x03\x04", "as .json, .csv"),
        (".yaml", "horizon: 3", "'.yaml' file"),
        (".json", "[]", "holds no MDP"),
        (".csv", "", "empty"),
        (".csv", "0,0,0,1", "needs a header"),
        (".csv", NUMBERED.replace("next_state", "goal"), "'goal'.*--name next_state="),
        (".csv", NUMBERED.replace("probability", "w"), "--name probability="),
        (".csv", NUMBERED.replace("0.75", "n/a"), "line 3, 'probability' is 'n/a'"),
        (".csv", NUMBERED.replace("0.75", "0,75"), "Line 3 has 6 cells"),
        (".csv", NUMBERED.replace("1500.5", '"1,500"'), "two readings"),
        (".csv", NUMBERED + "total,,,3,1", "line 7, 'action' is empty"),
        (".csv", relabelled("ab", ["go", "Go"]), "'go' and 'Go'"),
        (".csv", relabelled("éb", "xy").encode("cp1252"), "UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_unclear_is_refused_with_what_settles_it(read, suffix, content, words):
    with pytest.raises(InputError, match=words):
        read(suffix, content)


def test_sizes_are_checked_before_unpacking(read):
    claim, packed = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(claim, "w") as archive, archive.open("P.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 3}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(LimitError, match="Unpacked"):
        read(".npz", claim.getvalue())
    savemat(packed, {"model": {"P": np.zeros((50, 2, 50))}}, do_compression=True)
    with pytest.raises(LimitError, match="Unpacked"):
        read(".mat", packed.getvalue(), limits=Limits(transitions=1000))


@pytest.mark.parametrize("start", [b"\x89PNG\r\n", b"\x93NUMPY", b"PK\x03\x04\x00"])
def test_a_binary_request_is_refused_as_no_text(start):
    with pytest.raises(InputError, match="not UTF-8 text"):
        load_json(start + b"[" * 99)
