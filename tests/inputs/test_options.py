"""The options that are read against the MDP: a target of policies, counts, and stationarity."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import phistar
from phistar import MDP, InputError
from tests.support.requests import TWO_STATES, answer

RNG = np.random.default_rng(0)
H, S, A = 3, 3, 2
P = RNG.multinomial(64, np.ones(S) / S, (S, A)) / 64
POLICIES = {"rule": RNG.dirichlet(np.ones(A), S), "other": RNG.dirichlet(np.ones(A), (H, S))}


def occupancy(policy, number=float):
    exact = np.vectorize(number, otypes=[object])
    policy, mass = exact(np.broadcast_to(policy, (H, S, A))), exact(np.eye(S)[0])
    visits = []
    for layer in policy / policy.sum(axis=2, keepdims=True):
        visits.append(mass[:, None] * layer)
        mass = np.tensordot(visits[-1], exact(P))
    return np.array(visits)


def test_policies_ask_for_the_largest_of_their_occupancies():
    mdp, names = MDP.from_arrays(P, horizon=H), ["coverage", "behavior_coverage", "coverage_pooled"]
    found = phistar.analyze(
        mdp, target={"policies": POLICIES}, quantities=names, include="certificates"
    )
    needed = np.maximum(*(occupancy(policy, Fraction) for policy in POLICIES.values()))
    uniform = occupancy(np.ones(A), Fraction)
    ratio = max(c / mu for c, mu in zip(needed.flat, uniform.flat, strict=True) if c)
    assert found["behavior_coverage"].lower <= ratio <= found["behavior_coverage"].upper
    leaving = np.kron(np.eye(H * S), np.ones(A))
    balance = (leaving - np.kron(np.eye(H, k=-1), P.reshape(-1, S).T))[1:]
    bounds = [(float(c), None) for c in needed.flat]
    flow = linprog(leaving[0], A_eq=balance, b_eq=np.zeros(len(balance)), bounds=bounds)
    assert found["coverage"].value == pytest.approx(flow.fun, rel=2e-6)
    assert found["coverage_pooled"].status == "not_applicable"
    assert phistar.verify(mdp, found.to_dict()).passed
    forged = found.to_dict()
    forged["settings"]["target"]["policies"].pop("rule")
    assert not phistar.verify(mdp, forged).passed


@pytest.mark.parametrize("policy", [POLICIES["other"].tolist(), [1, 0, 1], [[0, 1, 1]] * H])
def test_one_policy_costs_one_episode_whatever_the_rounding(policy):
    request = {
        "mdp": {"transitions": P.tolist(), "horizon": H},
        "target": {"policies": {"a": policy}},
    }
    found = answer(request)["quantities"]
    for name in "coverage", "coverage_max_stage":
        assert found[name]["status"] == "optimal"
        assert found[name]["lower"] <= 1 <= found[name]["upper"]


def test_a_sweep_takes_policies_as_one_value():
    target = {"policies": {"rule": POLICIES["rule"]}}
    found = phistar.sweep(
        MDP.from_arrays(P, horizon=H),
        target=target,
        grid={"delta": [0.1, 0.2]},
        quantities="coverage",
    )
    assert [point.result["coverage"].value for point in found.points] == pytest.approx([1, 1])


def test_the_answer_says_what_it_made_of_collected():
    counts = np.ones((H, S, A))
    found = phistar.analyze(
        MDP.from_arrays(P, horizon=H), collected=counts, quantities="behavior_all_policy"
    )
    left_out, unused = found.warnings
    assert "4 of the 18 visits" in left_out
    assert "uniform play" in unused
    assert found["behavior_all_policy"].assumes == "uniform play"


@pytest.mark.parametrize(
    ("fields", "options", "words"),
    [
        ({}, {"target_policy": [[1, 0]] * 2}, r'\{"policies".*behavior_policy'),
        ({}, {"target": {"rule": [[1, 0]] * 2}}, r'must be \{"policies"'),
        ({}, {"target": {"policies": {"rule": [[1, 1]] * 2}}}, "policy 'rule' sums to 2"),
        (
            {},
            {"target": {"policies": {"a": [0, 0]}}, "collected": np.full((3, 2, 2), 0.5)},
            "whole",
        ),
        ({"horizon": 1000}, {"target": {"policies": {"a": [[0.5, 0.5]] * 2}}}, "below 1e-280"),
        ({"discount": 0.9}, {"pooled_counts": True}, "stationary.*discount"),
        ({"terminal_rewards": [0, 1]}, {"pooled_counts": True}, "terminal_rewards"),
        ({"rewards": np.arange(12).reshape(3, 2, 2)}, {"pooled_counts": True}, "rewards are given"),
        ({"available": [np.ones((2, 2))] * 2 + [np.eye(2)]}, {"pooled_counts": True}, "by stage"),
    ],
)
def test_what_cannot_be_meant_is_refused(fields, options, words):
    with pytest.raises(InputError, match=words):
        phistar.analyze(MDP.from_fields(**TWO_STATES | fields), quantities="coverage", **options)
