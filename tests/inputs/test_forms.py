"""Every way of writing an MDP gives the same one, which is checked against dense arithmetic."""

import pickle
from decimal import Decimal
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from scipy import sparse

import phistar
from phistar import MDP
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.mdp.dynamic import occupancy
from tests.inputs.support import value, via_json
from tests.support.random_mdps import random_mdp
from tests.support.requests import as_json

SEEDS = range(24)


def forms_of(dense):
    """Descriptions of one MDP, by name."""
    base = dense.arguments()
    p, r, available = base["transitions"], base["rewards"], base["available"]
    common = {key: base[key] for key in ("horizon", "initial", "terminal_states")}
    action_first = base | {"layout": "action_first", "transitions": p.swapaxes(-3, -2)}
    matrices = np.empty(action_first["transitions"].shape[:-2], object)
    for index in np.ndindex(matrices.shape):
        matrices[index] = sparse.csc_matrix(action_first["transitions"][index])
    where = np.nonzero(p * available[..., None])
    halves = np.tile(np.column_stack([*where, p[where] / 2]), (2, 1))
    counts = {"states": p.shape[-1], "actions": p.shape[-2]}
    by_next = np.repeat(r[..., None], p.shape[-1], axis=-1)
    forms = {
        "dense": base,
        "action_first": action_first,
        "weights": base | {"transitions": 3 * p, "normalize": True},
        "fortran order": base | {"transitions": np.asfortranarray(p)},
        "list of arrays": base | {"transitions": list(p)},
        "scipy in a list": action_first | {"transitions": matrices.tolist()},
        "scipy in an object array": action_first | {"transitions": matrices},
        "every stage": base | {"transitions": dense.transitions, "available": dense.available},
        "one layer fewer": base | {"transitions": dense.transitions[:-1]},
        "rewards by stage": base | {"rewards": dense.rewards, "reward_axes": "stage_state_action"},
        "rewards by next state": base | {"rewards": by_next, "reward_axes": "state_action_next"},
        "both action first": action_first | {"rewards": by_next.swapaxes(-3, -2)},
        "sparse, shuffled and split": common
        | counts
        | {
            "sparse_transitions": np.random.default_rng(0).permutation(halves),
            "sparse_rewards": np.column_stack([*np.nonzero(r), r[r != 0]])[::-1],
        },
    }
    if dense.stationary:
        table = {
            s: {
                a: [(p[s, a, t], t, r[s, a], dense.terminal[t]) for t in range(len(p))]
                for a in np.flatnonzero(available[s]).tolist()
            }
            for s in reversed(range(len(p)))
        }
        forms["gymnasium"] = common | counts | {"gymnasium": table}
        if p.max(axis=-1).min() == 1:
            forms["next_state"] = base | {"transitions": None, "next_state": p.argmax(axis=-1)}
    return forms


def sample(seed):
    return random_mdp(seed, states=5, actions=3, smallest=1e-12, deterministic=seed % 3 == 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_form_matches_dense_arithmetic(seed):
    dense = sample(seed)
    live = dense.live()
    policy = dense.available * (1 + np.arange(dense.shape[2]))
    policy = policy / policy.sum(axis=2, keepdims=True)
    for name, fields in forms_of(dense).items():
        readings = [MDP.from_fields(**fields)] + ([] if "scipy" in name else [via_json(fields)])
        for mdp in readings:
            triples = [mdp.triple_stage, mdp.triple_state, mdp.triple_action]
            assert np.array_equal(triples, np.nonzero(live)), name
            assert np.array_equal(mdp.rewards, dense.rewards[live]), name
            visits = occupancy(mdp.network, policy[live])
            assert visits == pytest.approx(dense.occupancy(policy)[live], rel=1e-12, abs=0), name


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_every_form_gives_the_same_answer(seed):
    names = ["optimal_value", "coverage", "concentrability", "principle", "minimax_bpi"]
    first, *others = (
        phistar.analyze(MDP.from_fields(**fields), quantities=names)
        for fields in forms_of(sample(seed)).values()
    )
    for other in others:
        # The fingerprint covers the last stage's transitions, which one form leaves out.
        assert other.mdp.model_copy(update={"fingerprint": first.mdp.fingerprint}) == first.mdp
        for name in names:
            assert other[name].status == "optimal"
            assert other[name].value == pytest.approx(first[name].value, rel=2e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_sparse_form_and_pickle_keep_every_bit(seed):
    dense = sample(seed)
    if seed % 2:  # some episodes start in a terminal state
        dense.terminal[-1] = True
        dense.initial = 0.7 * dense.initial + 0.3 * dense.terminal
    for name, fields in forms_of(dense).items():
        if name == "rewards by stage":
            fields["rewards"] = dense.rewards * (np.arange(4) < seed % 5)[:, None, None]
        mdp = MDP.from_fields(**fields)
        assert mdp.reachability.values.size
        for copy in via_json(sparse_fields(mdp.table)), pickle.loads(pickle.dumps(mdp)):
            assert all(map(np.array_equal, copy.network, mdp.network)), name
            assert np.array_equal(copy.ending, mdp.ending), name
            assert np.array_equal(copy.rewards, mdp.rewards), name
            assert np.array_equal(copy.table.state, mdp.table.state), name
            assert copy.can_end_early == mdp.can_end_early, name


@pytest.mark.parametrize("layout", ["state_first", "action_first"])
@pytest.mark.parametrize("staged", [False, True])
def test_rewards_by_next_state_are_averaged_and_paid_on_entering_a_terminal_state(layout, staged):
    dense = sample(1)
    dense.terminal[-1] = True
    by_next = np.random.default_rng(0).normal(size=dense.transitions.shape[not staged :])
    turn = (lambda array: array.swapaxes(-3, -2)) if layout == "action_first" else np.asarray
    fields = dense.arguments() | {"rewards": turn(by_next), "reward_axes": None, "layout": layout}
    mdp = MDP.from_arrays(**fields | {"transitions": turn(fields["transitions"])})
    assert value(mdp) == pytest.approx(dense.optimal_value((dense.transitions * by_next).sum(-1)))


def test_rewards_by_state_are_paid_for_acting_there():
    assert value(MDP.from_next_state([[1], [1]], [10, 1], horizon=3)) == 12


def test_reward_axes_picks_the_reading():
    rewards = [[[0, 1], [0, 0]], [[5, 0], [0, 0]]]
    fields = {"transitions": [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], "rewards": rewards, "horizon": 2}
    assert value(MDP.from_arrays(**fields, reward_axes="stage_state_action")) == 5
    assert value(MDP.from_arrays(**fields, reward_axes="state_action_next")) == 0


def test_pymdptoolbox_sparse_transitions_and_rewards():
    repeated = sparse.coo_array(([0.5, 0.5, 1], ([0, 0, 1], [0, 0, 0])), (2, 2))
    p = [sparse.csr_matrix([[0.5, 0.5], [0, 1]]), repeated]
    r = [sparse.csr_matrix([[0, 4], [0, 1]]), sparse.csr_matrix((2, 2))]
    mdp = MDP.from_arrays(p, r, layout="action_first", reward_axes="state_action_next", horizon=2)
    assert value(mdp) == 2 + 0.5 * 2 + 0.5 * 1


def test_scipy_matrices_stay_sparse():
    states = 300_000
    p = [sparse.eye_array(states, format="csr"), sparse.eye_array(states, k=1, format="csr")]
    mdp = MDP.from_arrays(p, p, layout="action_first", horizon=4)
    assert (mdp.live_triples, value(mdp)) == (20, 4)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "g", "u1", "i8", object])
def test_any_number_type_reads_as_its_json(dtype):
    p = np.array([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], dtype)
    mdp = MDP.from_arrays(p, np.array([1, 3], dtype), horizon=np.int8(3), initial=np.uint8(0))
    assert value(mdp) == 7


def test_fractions_tuples_and_whole_floats():
    p = (((Fraction(1, 4), Decimal("0.75")),), ((0, 1),))
    assert value(MDP.from_arrays(p, range(2), horizon=2.0, initial=0.0)) == 0.75


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_the_mdp_outlives_changes_to_the_callers_arrays(seed):
    for name in forms_of(sample(seed)):
        fields = forms_of(sample(seed))[name]
        expected = as_json(sparse_fields(MDP.from_fields(**fields).table))
        mdp = MDP.from_fields(**fields)
        for array in fields.values():
            if name.startswith("scipy") and array is fields["transitions"]:
                for matrix in np.ravel(array):
                    matrix.data[:] = 0
            elif isinstance(array, np.ndarray):
                array[...] = 0
        assert as_json(sparse_fields(mdp.table)) == expected, name
        with pytest.raises(ValueError, match="read-only"):
            mdp.table.probability[0] = 1


def test_a_kernel_repeated_for_each_stage_is_stored_once():
    p = np.broadcast_to(np.full((3, 2, 3), 1 / 3), (50, 3, 2, 3))
    assert MDP.from_arrays(p, horizon=50).network.probability.size == 18


def test_values_in_unused_rows_are_ignored():
    """As counts divided by their sums, and QuantEcon's rewards, leave them."""
    p = [[[0, 1], [np.nan, np.nan]], [[np.nan, np.nan], [-1, 0]]]
    r = [[2, -np.inf], [0, 0]]
    mdp = MDP.from_arrays(p, r, horizon=3, available=np.isfinite(r), terminal_states={1})
    assert (mdp.live_triples, value(mdp)) == (1, 2)


def test_names_stand_for_states():
    mdp = MDP.from_next_state(
        [[0], [2], [2]], [1, 2, 0], horizon=3, states=np.array(["a", "b", "c"]), initial="b",
        terminal_states=["c"],
    )  # fmt: skip
    assert (value(mdp), mdp.table.state_names) == (2, ("a", "b", "c"))


def test_start_mass_on_a_terminal_state_is_lost():
    mdp = MDP.from_next_state([[0], [1]], horizon=2, initial=[0.25, 0.75], terminal_states=[1])
    assert phistar.analyze(mdp, quantities=["coverage"])["coverage"].value == pytest.approx(4)


def test_warnings_count_dust_and_name_unpaid_rewards():
    p = [[[0.7, 0.3, 1 - 0.7 - 0.3]]] * 3
    fields = {"horizon": 2, "states": ["a", "b", "goal"]}
    [dust] = MDP.from_arrays(p, **fields).table.warnings
    assert "Dropped 3 probabilities" in dust
    kept = MDP.from_arrays(p, [0, 0, 1], **fields, zero_below=0, terminal_states=["goal"])
    [unpaid] = kept.table.warnings
    assert "state 2 ('goal') holds a reward" in unpaid
    assert kept.can_end_early


def test_an_environment_brings_its_start_and_step_limit():
    mdp = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    assert (mdp.horizon, value(mdp)) == (100, pytest.approx(0.74419029))
    assert MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), horizon=5, initial=14).horizon == 5


def test_a_catalogue_entry_takes_the_other_fields():
    states = MDP.from_catalog("river_swim").states
    mdp = MDP.from_catalog("river_swim", horizon=1, initial=2, rewards=range(states))
    assert value(mdp) == 2
