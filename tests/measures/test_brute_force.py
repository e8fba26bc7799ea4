from dataclasses import replace

import numpy as np
import pytest

from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.methods.pedel import enumeration
from tests.measures.reference import Reference
from tests.measures.support import assert_exact, assert_holds, measure, measures, tiny_mdp

EPSILONS = 0.0031, 0.047, 0.21, 1.3
CONIC = 3e-5


def case(seed, **options):
    dense, epsilon = tiny_mdp(seed, **options), EPSILONS[seed // 5 % 4]
    return dense.build(), Reference(dense, epsilon), epsilon


def behavior_policy(dense, rng, holes):
    weights = (rng.random(dense.shape) + 0.05) * dense.available
    weights[(rng.random(dense.shape) < holes) & (weights < weights.max(2, keepdims=True))] = 0
    return weights / weights.sum(axis=2, keepdims=True)


@pytest.mark.parametrize("seed", range(40))
def test_quantities_match_their_definitions_with_time_and_hold_them_without(seed):
    mdp, reference, epsilon = case(seed)
    rng = np.random.default_rng(seed)
    weights = rng.integers(4, size=mdp.live_triples) ** 2.0
    target = Target(weights, proportional=seed % 2 == 0)
    visits = weights * reference.reach if target.proportional else weights
    policy = behavior_policy(reference.dense, rng, holes=0.3 * (seed % 4 == 3))
    inputs = Inputs(target, epsilon=epsilon, behavior_policy=policy[reference.live])
    truths = reference.coverage_family(visits) | reference.behavior_family(policy, visits)
    truths |= reference.best_policy_family() | {"pedel": reference.pedel}

    hurried = evaluate(mdp, truths, inputs, time_limit=1e-9).measures
    patient = evaluate(mdp, truths, inputs, time_limit=900).measures
    for name, truth in truths.items():
        slack = CONIC if name == "pedel" else 1e-7
        assert_exact(patient[name], truth, slack)
        if truth < np.inf:
            assert hurried[name].upper < np.inf, name
            assert_holds(hurried[name], truth, slack)
    assert truths["pedel"] <= mdp.horizon**2 * truths["principle"] * (1 + CONIC)


@pytest.mark.parametrize("seed", range(40, 70))
def test_pedel_is_bracketed_without_enumeration_and_closed_by_branching(seed, monkeypatch):
    mdp, reference, epsilon = case(seed)
    monkeypatch.setattr(enumeration, "_MOST_ENTRIES", 0)
    bracket = measure(mdp, "pedel", epsilon=epsilon)
    assert_holds(bracket, reference.pedel, CONIC)
    assert bracket.upper <= 2 * bracket.lower
    assert_exact(measure(mdp, "pedel", epsilon=epsilon, exhaustive=True), reference.pedel, CONIC)


@pytest.mark.parametrize("seed", range(30))
def test_deterministic_mdps(seed):
    dense, epsilon = tiny_mdp(seed, deterministic=True), EPSILONS[seed % 4]
    dense = replace(dense, initial=np.eye(dense.shape[1])[0])
    reference = Reference(dense, epsilon)
    found = measures(dense.build(), epsilon=epsilon, sigma=0.5)
    assert_exact(found["deterministic_lower_bound"], reference.deterministic_lower_bound(0.5))
    assert_exact(found["pedel"], reference.pedel, CONIC)
    for name, truth in reference.best_policy_family().items():
        assert_exact(found[name], truth)


@pytest.mark.parametrize("seed", range(30))
def test_single_policy_concentrability_among_many_optimal_policies(seed):
    dense = tiny_mdp(seed)
    rng = np.random.default_rng(seed)
    dense = replace(dense, rewards=-1.0 * (rng.random(dense.shape) < 0.2), stationary=False)
    dense.rewards[1:] *= seed % 2
    reference, policy = Reference(dense), behavior_policy(dense, rng, holes=0.2)
    truth = reference.behavior_family(policy, reference.reach)["behavior_single_policy"]
    found = measure(dense.build(), "behavior_single_policy", behavior_policy=policy[reference.live])
    assert_exact(found, truth)
