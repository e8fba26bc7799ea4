"""Degenerate MDPs, and numbers at the ends of floating point."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.inputs import Triple
from phistar.solvers.measures.registry import QUANTITIES
from tests.measures.reference import Reference
from tests.measures.support import BRACKETED, assert_exact, catalogued, measure, measures
from tests.support.random_mdps import DenseMDP, random_mdp

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:phistar.solvers.measures")


def depending_on(field):
    return [name for name in BRACKETED if field in QUANTITIES[name].depends_on]


def rare_chain(states, chance):
    """Action 0 moves on with `chance` and action 1 with half of it, or else back to the start."""
    transitions = np.zeros((states, 2, states))
    transitions[np.arange(states), :, np.minimum(np.arange(states) + 1, states - 1)] = (
        chance,
        chance / 2,
    )
    transitions[:, :, 0] = 1 - transitions.sum(axis=2)
    return MDP.from_arrays(transitions, rewards=np.tile([0.0, 0.25], (states, 1)), horizon=states)


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 1, 4), (1, 3, 1), (1, 3, 3), (3, 1, 4), (3, 2, 1)]
)
def test_one_state_one_action_or_one_stage(shape):
    states, actions, horizon = shape
    dense = random_mdp(5, states=states, actions=actions, horizon=horizon)
    reference, found = Reference(dense), measures(dense.build())
    truths = (
        reference.coverage_family(np.ones(reference.reach.size)) | reference.best_policy_family()
    )
    for name, truth in truths.items():
        assert_exact(found[name], truth)
    assert_exact(found["pedel"], reference.pedel, 3e-5)
    assert {each.status for each in found.values()} <= {"optimal", "not_applicable"}


@pytest.mark.parametrize("first_row", [[0, 0.5, 0.5], [0, 0, 1]])
def test_stages_are_empty_once_all_episodes_have_ended(first_row):
    kernel = np.array([[first_row, [0, 1, 0]], [[0, 0, 1]] * 2, [[0, 0, 1]] * 2], float)
    dense = DenseMDP(
        np.tile(kernel, (5, 1, 1, 1)),
        np.tile([[0.0, 0.7], [0.4, 0.1], [0, 0]], (5, 1, 1)),
        np.ones((5, 3, 2), bool),
        terminal=np.array([False, False, True]),
        initial=np.eye(3)[0],
        stationary=True,
    )
    reference, found = Reference(dense), measures(dense.build())
    truths = reference.coverage_family(np.ones(4)) | reference.best_policy_family()
    for name, truth in truths.items():
        assert_exact(found[name], truth)
    assert_exact(found["pedel"], reference.pedel, 3e-5)


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("epsilon", [5e-324, 1e-170, 1e-100, 1e9, 1e200, sys.float_info.max])
def test_any_epsilon_gives_a_number_or_says_that_it_is_beyond_floating_point(
    epsilon, deterministic
):
    mdp = random_mdp(3, states=3, actions=2, deterministic=deterministic).build()
    found = measures(mdp, epsilon=epsilon)
    for name, each in found.items():
        assert each.lower <= each.upper, name
        assert each.status in ("optimal", "not_applicable") or "floating point" in each.reason
    if epsilon < 1:
        assert (found["principle"].status == "bounded") == (epsilon < 1e-154)
        # Below the least gap, these no longer depend on ε.
        for name in ("moca", "pedel"):
            assert_exact(found[name], measure(mdp, name, epsilon=1e-12).value, 2e-6)


def test_reachability_below_the_smallest_float():
    found = measures(rare_chain(30, 1e-12))
    assert "infinite" not in {each.status for each in found.values()}
    for name in ("coverage_stagewise", "coverage_reachability", "behavior_coverage"):
        assert (found[name].lower > 1e300, found[name].upper) == (True, math.inf)
    # Uniform play gets three quarters of the best chance at each of 29 steps.
    assert_exact(found["behavior_all_policy"], 2 * (4 / 3) ** 29)
    assert {found[name].status for name in ("coverability", "moca", "principle")} == {"optimal"}


def test_an_occupancy_that_underflows_is_not_a_hole():
    mdp = MDP.from_arrays([[[1, 0], [0, 1]]] * 2, terminal_states=[1], horizon=1100)
    tiny = Target(np.full(mdp.live_triples, 2.0**-200))
    found = measures(mdp, ["behavior_coverage", "behavior_all_policy"], target=tiny)
    assert_exact(found["behavior_coverage"], 2.0**900)
    assert found["behavior_all_policy"].status == "bounded"
    assert "too large" in found["behavior_all_policy"].reason


@pytest.mark.parametrize(
    "rewards",
    [[1, -1], [0, 0], [0.1, 0.2, -0.3], [1e17, 1, -1e17], [1e300, 1e-300, -1e300], [-2, -3]],
)
def test_rewards_that_cancel_along_a_path(rewards):
    steps = len(rewards)
    path = np.eye(steps, k=1)[:, None, :]
    path[-1, 0, -1] = 1
    found = measure(
        MDP.from_arrays(path, rewards=np.array(rewards)[:, None], horizon=steps), "optimal_value"
    )
    assert found.status == "optimal"
    assert found.lower <= sum(Fraction(str(reward)) for reward in rewards) <= found.upper


def test_a_fair_game_is_worth_exactly_zero():
    mdp = MDP.from_arrays(
        np.full((3, 2, 3), 1 / 3), rewards=[[0, -1], [1, -1], [-1, -1]], horizon=30
    )
    found = measure(mdp, "optimal_value")
    assert (found.status, found.lower, found.value) == ("optimal", 0, 0)


def test_a_value_that_underflows_is_not_zero():
    states = 30
    transitions = 1e-12 * np.eye(states, k=1)
    transitions[:, 0] = 1 - transitions.sum(axis=1)
    mdp = MDP.from_arrays(transitions[:, None], rewards=np.eye(states)[-1], horizon=states)
    found = measure(mdp, "optimal_value")
    assert (found.status, found.lower, found.upper > 0) == ("bounded", 0, True)


@pytest.mark.parametrize("rewards", [[0.53, 0.5], [0.03, 0.0]])
def test_a_gap_on_a_threshold_counts_whatever_its_rounding(rewards):
    found = measure(
        MDP.from_arrays([[[1], [1]]], rewards=[rewards], horizon=1), "gap_visitation", epsilon=0.01
    )
    assert_exact(found, 2 / 0.03**2 + 2 / 0.01**2)
    assert found.terms["design"].upper == pytest.approx(2 / 0.03**2)
    assert found.terms["near_optimal"].upper == pytest.approx(2 / 0.01**2)


def test_an_empty_target_costs_exactly_nothing():
    mdp = random_mdp(1).build()
    found = measures(mdp, depending_on("target"), target=Target(np.zeros(mdp.live_triples)))
    assert {(each.status, each.value) for each in found.values()} == {("optimal", 0)}


def test_an_unreachable_target_makes_all_that_depend_on_it_infinite():
    witness = Triple(0, 1, 0)
    found = measures(catalogued("river_swim", 3), unreachable_target=witness)
    infinite = {name: each.witness for name, each in found.items() if each.status == "infinite"}
    assert infinite == dict.fromkeys(depending_on("target"), witness)


def test_without_rewards_only_what_needs_them_is_not_applicable():
    found = measures(MDP.from_arrays([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], horizon=3))
    without = [name for name, each in found.items() if "rewards" in (each.reason or "")]
    assert without == depending_on("rewards")
    assert_exact(found["coverage"], 5)


@pytest.mark.parametrize(
    ("mdp", "delta", "cause"),
    [
        ({"transitions": [[[0.5, 0.5]], [[0, 1]]]}, 0.05, "deterministic"),
        ({"transitions": [[[0, 1]], [[0, 1]]], "initial": [0.5, 0.5]}, 0.05, "one start"),
        ({"transitions": [[[0, 1]], [[0, 1]]]}, 0.25, "δ < 1/4"),
    ],
)
def test_the_deterministic_lower_bound_names_the_assumption_that_fails(mdp, delta, cause):
    built = MDP.from_arrays(**mdp, rewards=[[0], [1]], horizon=3)
    found = measure(built, "deterministic_lower_bound", delta=delta)
    assert found.status == "not_applicable"
    assert cause in found.reason
