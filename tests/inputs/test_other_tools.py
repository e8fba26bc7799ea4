"""Files as R, MATLAB and spreadsheets write them give the meant value, or name the true cause."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from phistar import MDP, InputError
from phistar.solvers.errors import LimitError
from phistar.solvers.inputs.files.tables import read_table
from tests.inputs.support import value
from tests.support.requests import answer

HABITS = Path(__file__).with_name("habits")
R_NAMES = {"names": {"state": "start.state", "next_state": "end.state"}}
HEADER = "state,action,next_state,probability,reward\n"


def read(tmp_path, content, name="model.csv", **fields):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return MDP.from_file(path, **{"horizon": 5} | fields)


@pytest.mark.parametrize(
    ("name", "fields", "worth"),
    [
        ("end_label.csv", {"initial": 1, "terminal_states": "end"}, 12),
        ("na_next_state.csv", {"initial": 1}, 12),
        ("cell_p_square.mat", {}, 10),
        ("cell_r_square.mat", {}, 10),
        ("cell_p.mat", {}, 17.671875),
        ("cell_p.mat", {"layout": "action_last"}, 17.671875),
        ("with_string.mat", {"horizon": None}, 4.25),
        ("named_terminal.mat", {}, 8),
        ("one_action.mat", {}, 9.9375),
        ("row_names.tsv", {}, 8.78125),
        ("r_null.json", {}, 8.78125),
        ("r_initial_1.json", {"index_base": 1}, 8.78125),
    ],
)
def test_a_file_gives_its_value(name, fields, worth):
    assert value(MDP.from_file(HABITS / name, **{"horizon": 5} | fields)) == pytest.approx(worth)


@pytest.mark.parametrize("name", ["wildcard_na.csv", "wildcard_star.csv"])
def test_a_wildcard_is_no_state(name):
    with pytest.raises(InputError, match=r"line 5.*any state"):
        MDP.from_file(HABITS / name, horizon=5, **R_NAMES)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("r_initial_1.json", "index_base"),
        ("r_thirds.json", "0.9999.*four digits.*digits = NA"),
        ("steps_from_1.json", "collected has no visit at stage 0"),
    ],
)
def test_a_request_is_refused_with_its_cause(name, words):
    with pytest.raises(InputError, match=words):
        answer(json.loads((HABITS / name).read_text()))


def test_the_null_and_the_data_frames_of_r():
    rows = [
        {"p": 1, "to": "b", "from": "a", "action": "go"},
        {"p": 1, "to": "a", "from": "a", "action": "stay"},
        {"p": 1, "from": "b", "action": "go", "done": True},
    ]
    paid = [
        {"reward": 5, "action": "go", "state": "b"},
        {"reward": 1, "action": "stay", "state": "a"},
    ]
    by_column = {
        key: [row.get(key) for row in rows] for key in ("from", "action", "to", "p", "done")
    }
    for dynamics in rows, by_column:
        mdp = {
            "sparse_transitions": dynamics,
            "sparse_rewards": paid,
            "horizon": [4],
            "initial": {},
        }
        found = answer({"mdp": mdp, "quantities": "optimal_value", "epsilon": {}, "target": {}})
        assert found["quantities"]["optimal_value"]["value"] == pytest.approx(7)


@pytest.mark.parametrize("last", ["2,,,,", "2,,2,1,0", "2,NA,NA,NA,NA", "2,-,-,-,-"])
def test_a_row_with_no_action_marks_a_terminal_state(tmp_path, last):
    mdp = read(tmp_path, HEADER + "0,0,0,1,1\n0,1,1,1,0\n1,0,2,1,9\n" + last)
    assert (mdp.states, mdp.actions, value(mdp)) == (3, 2, 12)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("0,0,1,1,0\n1,,,,7", "line 3.*terminal.*no reward"),
        ("0,0,NA,1,0", "line 2, 'next_state' is 'NA'"),
        ("a,go,b,1,0\nb,NA,a,1,0", "line 3, 'action' is 'NA'"),
        ("a,go,a,1,0\na,*,a,1,0", "any action"),
        ("# note\n\n0,0,0,1,0\n\n0,1,0,x,0", "line 6, 'probability'"),
        ("0,0,0,0.5,1\n0,0,1,0.5,0\n1,0,1,1,0\n" * 100, "100 models"),
        ("0,0,0,0.5,1\n0,0,0,0.5,1\n0,0,1,0.5,0\n1,0,1,0.5,0", "log of episodes.*assess"),
    ],
    ids=lambda text: text[:20],
)
def test_normalize_hides_no_cause(tmp_path, rows, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, HEADER + rows, normalize=True)


def test_a_log_is_sent_to_assess(tmp_path):
    log = "episode,step,state,action,next_state,prob\n0,0,0,0,1,0.5\n0,1,1,0,0,0.5\n"
    with pytest.raises(InputError, match=r"'episode'.*log of episodes.*assess"):
        read(tmp_path, log, normalize=True)


def test_counts_and_repeated_successors_are_one_model(tmp_path):
    assert value(read(tmp_path, HEADER + "0,0,0,30,0\n0,0,0,10,4", normalize=True)) == 5
    assert value(read(tmp_path, HEADER + "0,0,0,0.75,0\n0,0,0,0.25,4")) == 5


def test_parquet_and_columns_lined_up_with_spaces(tmp_path):
    frame = pd.read_csv(HABITS / "row_names.tsv", sep="\t")
    assert value(read(tmp_path, frame.to_parquet(), "model.parquet")) == 8.78125
    assert value(read(tmp_path, frame.to_string(), "model.txt")) == 8.78125


def test_a_table_keeps_its_types_below_a_title():
    text = b"Runs of May, all\n\nstate; action;reward\n# first\n0;go;1.5\n;;\n\n1;stay;2\n"
    assert read_table(text).to_pydict() == {
        "state": [0, 1],
        "action": ["go", "stay"],
        "reward": [1.5, 2],
    }


def test_a_start_by_name_in_a_cell(tmp_path):
    names = np.array(["a", "b"], object)
    arrays = {"P": np.eye(2)[:, :, None], "R": [[1], [2]], "states": names, "start": names[1:]}
    savemat(file := io.BytesIO(), arrays)
    assert value(read(tmp_path, file.getvalue(), "model.mat")) == 10


@pytest.mark.parametrize(
    ("name", "descr", "shape"),
    [
        ("R", "<f8", (2 * 10**8, 0)),
        ("states", "|u1", (10**8,)),
        ("states", "<U0", (10**6,)),
        ("states", "<U100000000", (1,)),
        ("horizon", "<f8", (9 * 10**7, 0)),
    ],
)
def test_a_small_file_that_claims_much_is_refused_unread(tmp_path, name, descr, shape):
    np.savez(file := io.BytesIO(), P=[[[1]]])
    with zipfile.ZipFile(file, "a") as archive, archive.open(f"{name}.npy", "w") as member:
        header = {"descr": descr, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(LimitError):
        read(tmp_path, file.getvalue(), "model.npz", horizon=None)


def test_an_empty_array_and_a_huge_header_cost_nothing(tmp_path):
    np.savez(file := io.BytesIO(), P=np.empty((9 * 10**7, 0)))
    with pytest.raises(InputError, match="empty"):
        read(tmp_path, file.getvalue(), "model.npz")
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "P.npy", b"\x93NUMPY\x02\x00" + (10**7).to_bytes(4, "little") + b" " * 10**7
        )
    with pytest.raises(InputError, match=r"damaged.*expected 10000000 bytes got 16372"):
        read(tmp_path, file.getvalue(), "model.npz")
