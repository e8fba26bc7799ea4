"""Input as other tools write it is read as it was meant, or the cause is named."""

import json
import math

import numpy as np
import orjson
import pytest
from scipy import sparse

import phistar
from phistar import MDP, InputError
from phistar.app.schema.mdp import MDPSpec
from phistar.solvers.errors import LimitError
from phistar.solvers.inputs.catalog import entry
from phistar.solvers.inputs.description import Description
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.inputs.values import read_array
from tests.inputs.support import value, via_json
from tests.support.requests import TWO_STATES, answer

P = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
CHAIN = [[0, 0, 0, 1], [0, 1, 1, 0.5], [0, 1, 0, 0.5], [1, 0, 1, 1], [1, 1, 2, 1], [2, 0, 2, 1]]


def successors(row, **fields):
    return MDP.from_arrays([[row]] * len(row), horizon=2, **fields).live_triples - 1


def test_the_schema_and_the_reader_have_the_same_fields():
    assert dict(MDPSpec()) == dict.fromkeys(Description.field_names())


def test_single_precision_dust_is_dropped_however_it_travels():
    for first in np.arange(1, 100, dtype=np.float32) / np.float32(100):
        second = np.float32(round(1 - float(first), 2))
        row = np.array([first, second, 1 - first - second])
        shortest = orjson.loads(orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY))
        forms = ".15g", ".10f", ".7g", "g"  # the second is that of pandas
        printed = ([float(format(p, form)) for p in row.tolist()] for form in forms)
        for written in row, row.tolist(), shortest, *printed:
            assert successors(written) == 2, written
    row = np.float32([0.9, 0.1, 1 - np.float32(0.9) - np.float32(0.1)])
    assert successors(row, zero_below=0) == 3
    assert MDP.from_next_state([[0], [1], [2]], horizon=1, initial=row).live_triples == 2
    bandit = MDP.from_catalog("bandit", {"arms": 3})
    found = phistar.analyze(bandit, quantities="behavior_coverage", behavior_policy=[row])
    assert found["behavior_coverage"].status == "infinite"


@pytest.mark.parametrize(("precision", "count"), [(np.float32, 50), (np.float64, 300)])
def test_a_long_row_leaves_more_dust(precision, count):
    share, rest = precision(1 / count), precision(1)
    for _ in range(count):
        rest -= share
    assert rest > 3 * np.finfo(precision).eps
    assert successors(np.array([share] * count + [rest])) == count


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("discount", [0.4, 0.9, 0.99])
def test_a_discounted_table_is_named_as_such_in_any_state(tmp_path, discount, normalize):
    sound = np.random.default_rng(0).dirichlet(np.ones(5), (5, 3))
    sound[4] = np.eye(5)[4]
    absorbing = np.concatenate((discount * sound[:4], sound[4:]))
    for table in np.round(discount * sound, 4), absorbing:
        with pytest.raises(InputError, match=f"set discount to {discount}"):
            MDP.from_arrays(table, horizon=3, normalize=normalize)
    with pytest.raises(InputError, match="next_state_first"):
        MDP.from_arrays(discount * sound.transpose(2, 1, 0), horizon=3, normalize=normalize)
    np.savez(tmp_path / "mdp.npz", P=discount * sound, gamma=discount)
    read = MDP.from_file(tmp_path / "mdp.npz", horizon=3, normalize=True)
    assert read.to_arrays()[0] == pytest.approx(sound)


@pytest.mark.parametrize(
    "row",
    [
        [0.3, 0.7 - 1e-8, 1e-8],
        [1 - 2**-23, 2**-23],
        [math.comb(24, k) / 2**24 for k in range(25)],
        [*0.5 ** np.arange(1, 31), 0.5**30],
        np.float32([0.3, 0.7 - 1e-6, 1e-6]),
    ],
)
def test_rare_but_real_probabilities_stay(row):
    assert successors(row) == len(row)


@pytest.mark.parametrize("rare", [2e-7, 1e-7, 3e-8, 1.5e-9, 1e-12])
def test_a_real_probability_in_single_precision_stays_however_it_travels(rare):
    row = np.float32([0.3, 0.7 - rare, rare])
    shortest = orjson.loads(orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY))
    for written in row, shortest, [float(f"{p:.9g}") for p in row]:
        assert successors(written) == 3, written


def test_the_least_start_mass_on_a_terminal_state_can_end_an_episode():
    fields = {"horizon": 2, "initial": [1, 1e-20], "terminal_states": [1], "zero_below": 0}
    mdp = MDP.from_next_state([[0], [1]], [5, 0], **fields)
    for each in mdp, via_json(sparse_fields(mdp.table)):
        assert (each.can_end_early, each.single_start, each.reward_scale) == (True, False, 5)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"transitions": P.transpose(2, 1, 0)}, '"next_state_first"'),
        ({"transitions": P.transpose(2, 1, 0).round(3)}, '"next_state_first"'),
        ({"transitions": P, "layout": "next_state_first"}, '"state_first"'),
        ({"transitions": P.transpose(1, 2, 0), "layout": "action_first"}, "Swap the axes s and s'"),
        ({"transitions": P[:, [0, 1, 0]].swapaxes(1, 2)}, '"action_last"'),
        (
            {"sparse_transitions": [[t, a, s, P[s, a, t]] for s, a, t in np.ndindex(P.shape)]},
            "swapped",
        ),
        ({"transitions": 0.99 * P}, "discount to 0.99"),
        ({"transitions": 0.9 * np.eye(3)[:, None]}, "discount to 0.9"),
    ],
)
def test_the_real_cause_is_named_before_normalize_can_hide_it(fields, words, normalize):
    with pytest.raises(InputError, match=words):
        MDP.from_fields(**fields, horizon=3, normalize=normalize)


def test_the_advice_on_a_discounted_array_gives_its_value():
    mdp = MDP.from_arrays(0.9 * P, [1, 1, 1], horizon=3, discount=0.9, normalize=True)
    assert value(mdp) == pytest.approx(1 + 0.9 + 0.81)


def test_weights_of_a_tree_are_no_transposed_array():
    rows = [[0, 0, 1, 1], [0, 0, 2, 1]]
    assert (
        MDP.from_sparse(rows, horizon=2, terminal_states=[1, 2], normalize=True).live_triples == 1
    )


def test_sparse_matrices_take_any_layout():
    matrices = [sparse.csr_array(matrix) for matrix in P.transpose(2, 1, 0)]
    assert np.allclose(
        MDP.from_arrays(matrices, horizon=2, layout="next_state_first").to_arrays()[0], P
    )


def test_as_many_states_as_actions_says_how_it_was_read():
    [warning] = MDP.from_fields(**TWO_STATES | {"layout": None}).table.warnings
    assert "[s][a][s']" in warning
    assert MDP.from_fields(**TWO_STATES).table.warnings == ()


@pytest.mark.parametrize(
    "terminal", [[2], 2, [0, 0, 1], [False, False, True], np.array([0, 0, 1], bool), [0.0, 0, 1]]
)
def test_terminal_states_as_a_list_or_as_flags(terminal):
    mdp = MDP.from_next_state([[1], [2], [2]], [1, 2, 4], horizon=5, terminal_states=terminal)
    assert value(mdp) == 3


def test_indices_from_one_are_read_and_named_so():
    zero = {
        "sparse_transitions": CHAIN,
        "sparse_rewards": [[1, 1, 4]],
        "initial": 1,
        "terminal_states": [2],
    }
    one = {
        "sparse_transitions": np.add(CHAIN, [1, 1, 1, 0]),
        "sparse_rewards": [[2, 2, 4]],
        "initial": 2,
        "terminal_states": [3],
    }
    mdp, shifted = (
        MDP.from_fields(**zero, horizon=3),
        MDP.from_fields(**one, horizon=3, index_base=1),
    )
    for each in shifted, via_json(sparse_fields(shifted.table)):
        assert all(map(np.array_equal, each.network, mdp.network))
        assert (value(each), each.table.name_row(0)) == (4, "state 1, action 1")
    with pytest.raises(InputError, match="index_base to 1"):
        MDP.from_fields(**one, horizon=3)
    with pytest.raises(InputError, match="index_base to 0"):
        MDP.from_fields(**zero, horizon=3, index_base=1)
    table = {"1": {"1": [[1, 2, 5, False]]}, "2": {"1": [[1, 1, 0, True]]}}
    assert value(MDP.from_gymnasium(table, initial=1, horizon=4, index_base=1)) == 5
    assert value(MDP.from_next_state([[2], [-1]], [1, 2], horizon=4, index_base=1)) == 3


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"sparse_rewards": [[2, 1, 5]]}, "state 2, action 1 is never paid"),
        ({"rewards": [[0, 0], [0, 0], [0, -5]]}, "state 2, action 1 is never paid"),
        ({"sparse_rewards": [[0, 0, 2, 5]], "reward_axes": "state_action_next"}, "cannot happen"),
        ({"rewards": [0, 0, 1], "terminal_states": [2]}, "terminal_step"),
        ({"terminal_rewards": [0, 0, 1], "terminal_states": [2]}, "ends there early"),
    ],
)
def test_a_reward_that_is_never_paid_is_named(fields, words):
    [warning] = MDP.from_sparse(CHAIN, horizon=4, **fields).table.warnings
    assert words in warning


def test_reward_rows_with_one_reading_need_no_word():
    assert value(MDP.from_sparse(CHAIN, horizon=2, sparse_rewards=[[1, 1, 2, 8]])) == 4


def test_scalars_boxed_as_r_writes_them():
    mdp = {"catalog": "frozen_lake", "horizon": 4, "initial": 1, "discount": 0.5, "states": 16}
    options = {"epsilon": 0.2, "target": 2, "solver": "auto", "exhaustive": False}
    parameters = {"map": "4x4", "is_slippery": False}

    def sent(box):
        def boxed(fields):
            return {name: box(scalar) for name, scalar in fields.items()}

        request = {"mdp": boxed(mdp) | {"parameters": boxed(parameters)}, **boxed(options)}
        return json.dumps(answer(request | {"quantities": ["coverage"]}) | {"seconds": 0})

    assert sent(lambda scalar: [scalar]) == sent(lambda scalar: scalar)


class Tracked:
    """As a torch tensor with a gradient: NumPy cannot read it until it is detached."""

    def __init__(self, array):
        self.array, self.attached = array, True

    def __array__(self, dtype=None, copy=None):
        if self.attached or self.array is None:
            raise RuntimeError("no data")
        return self.array

    def detach(self):
        self.attached = False
        return self

    cpu = to_dense = double = is_floating_point = detach


def test_a_tensor_is_read_or_refused():
    assert np.allclose(MDP.from_arrays(Tracked(P), horizon=2).to_arrays()[0], P)
    with pytest.raises(InputError, match=r"transitions cannot be read.*no data"):
        MDP.from_arrays(Tracked(None), horizon=2)


def test_what_would_outlast_the_time_limit_is_refused_before_it_is_built(monkeypatch):
    monkeypatch.setattr(entry.Builder, "table", lambda *_, **__: pytest.fail("It was built."))
    sizes = {"states": 8_000_000, "actions": 2}
    with pytest.raises(LimitError, match="time_limit is 1"):
        answer({"mdp": {"catalog": "garnet", "parameters": sizes}, "time_limit": 1})


def test_so_is_an_mdp_whose_first_pass_would():
    spec = MDPSpec(catalog="ergodic", parameters={"states": 300, "actions": 2}, horizon=20_000)
    with pytest.raises(LimitError, match="first bracket"):
        spec.build(time_limit=1)
    assert spec.build(time_limit=60).horizon == 20_000


@pytest.mark.parametrize("usual", [0.0, 0.25])
def test_a_truth_value_is_found_anywhere_in_a_long_list(usual):
    rows = [[usual] * 4 for _ in range(5000)]
    assert np.array_equal(read_array(rows, "rewards"), rows)
    rows[4321][2] = True
    with pytest.raises(InputError, match=r"rewards\[4321\]\[2\] is true"):
        read_array(rows, "rewards")
