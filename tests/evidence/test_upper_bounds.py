"""The two upper bounds, as a user asks for them and verifies them."""

import copy
import functools

import numpy as np
import pytest
from scipy import stats

import phistar
from phistar import MDP
from phistar.solvers.evidence.check import CheckPlan, ReachTest, check
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes

UPPER = ["bpi_upper_bound", "noisy_bpi_upper_bound"]
LOWER = ["bpi_lower_bound", "noisy_bpi_lower_bound"]
P = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.5], [0, 1]]])
R = np.array([[0.1, 0], [1, 0.4]])
ENDING = [[0, 0, 0, 0.6], [0, 0, -1, 0.4], [0, 1, 1, 0.5], [0, 1, -1, 0.5], [1, 0, 1, 1]]
FAMILIES = {
    "double_chain": ({"length": 5}, 4),
    "river_swim": ({"states": 3}, 5),
    "combination_lock": ({"length": 3}, 3),
    "deep_sea": ({"size": 3, "windy": True}, 3),
    "gridworld": ({"size": 2}, 4),
    "four_rooms": ({}, 3),
    "frozen_lake": ({"map": ["SF", "HG"]}, 4),
    "garnet": ({"states": 4}, 3),
    "bandit": ({}, 1),
    "contextual_bandit": ({"contexts": 3}, 2),
    "ergodic": ({"states": 4}, 3),
    "tree": ({"depth": 2}, 2),
    "moca_vs_principle": ({"states": 8}, 4),
    "minimax_hard": ({"depth": 2}, 6),
}


def two_states(**fields):
    given = {"transitions": P, "layout": "state_first", "rewards": R, "horizon": 3}
    return MDP.from_fields(**given | fields)


def confirmed_episodes(mdp, **options):
    result = phistar.analyze(mdp, quantities=UPPER + LOWER, **options)
    for upper, lower in zip(UPPER, LOWER, strict=True):
        found = result[upper]
        assert found.status == "estimated", found
        assert found.value == found.upper == round(found.value)
        assert stats.binom.sf(found.passes - 1, found.trials, 0.9) <= 1e-6
        assert found.value >= (result[lower].value or 0)
    return np.array([result[name].value for name in UPPER])


@functools.cache
def plain():
    return confirmed_episodes(two_states())


@functools.cache
def certified(**options):
    result = phistar.analyze(two_states(), quantities=UPPER, include=["certificates"], **options)
    return result.to_dict()


def test_the_default_answer_has_both_and_says_that_they_are_quantiles():
    result = phistar.analyze(two_states())
    assert [result[name].value for name in UPPER] == plain().tolist()
    assert all("quantile" in result[name].note for name in UPPER)


@pytest.mark.parametrize(
    "mdp",
    [
        two_states(discount=0.7),
        two_states(rewards=R - 5),
        two_states(initial=[0.3, 0.7]),
        two_states(terminal_rewards=[0, 2]),
        two_states(transitions=[P, P[::-1], P]),
        two_states(available=[[1, 1], [0, 1]]),
        two_states(terminal_states=[1], initial=[0.6, 0.4], rewards=[[0.1, 0.6], [0, 0]]),
        MDP.from_sparse(ENDING, [[0.3, 0], [1, 0]], horizon=4),
        MDP.from_sparse(ENDING, [[-0.3, -0.5], [-1, 0]], horizon=4),
    ],
    ids=["discount", "costs", "starts", "final", "stages", "mask", "lost", "ends", "ending pays"],
)
def test_every_form_of_mdp_gets_both(mdp):
    assert confirmed_episodes(mdp).min() > 0


@pytest.mark.parametrize("family", FAMILIES)
def test_the_catalogue(family):
    parameters, horizon = FAMILIES[family]
    confirmed_episodes(MDP.from_catalog(family, parameters, horizon=horizon), epsilon=0.2)


def test_knowing_more_takes_no_more_episodes():
    """But for the planner's luck."""
    for options in {"pooled_counts": True}, {"known_support": True}:
        assert (confirmed_episodes(two_states(), **options) < 1.2 * plain()).all()
    both = {"pooled_counts": True, "known_support": True}
    assert confirmed_episodes(MDP.from_sparse(ENDING, [[0.3, 0], [1, 0]], horizon=4), **both).all()
    lock = MDP.from_catalog("combination_lock", {"length": 3})
    assert confirmed_episodes(lock, known_support=True)[0] == 0 < confirmed_episodes(lock)[0]


def test_a_stricter_demand_takes_more_episodes():
    for options in {"epsilon": 0.01}, {"delta": 1e-9}:
        assert (confirmed_episodes(two_states(), **options) > plain()).all()
    assert confirmed_episodes(two_states(), sigma=3)[1] / plain()[1] == pytest.approx(9, rel=0.4)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_of_the_rewards_does_not_matter(unit):
    found = confirmed_episodes(two_states(rewards=unit * R), epsilon=0.1 * unit, sigma=unit)
    assert found == pytest.approx(plain(), rel=0.3)


@pytest.mark.parametrize("offset", [1e4, 1e6])
def test_a_constant_added_to_the_rewards_costs_little(offset):
    assert (confirmed_episodes(two_states(rewards=R + offset)) < 5 * plain()).all()


def test_rewards_out_of_range_get_a_reason():
    result = phistar.analyze(two_states(rewards=1e200 * R), quantities=UPPER)
    assert all(result[name].status == "not_applicable" and result[name].reason for name in UPPER)


def test_names_change_nothing():
    named = two_states(states=["low", "high"], actions=["wait", "go"], initial="low", index_base=1)
    result = phistar.analyze(named, quantities=UPPER, include=["certificates"])
    assert [result[name].value for name in UPPER] == plain().tolist()
    assert phistar.verify(named, result.to_json())


def test_no_episodes_are_needed_with_nothing_to_choose_or_to_lose():
    assert not confirmed_episodes(two_states(transitions=P[:, :1], rewards=R[:, :1])).any()
    assert confirmed_episodes(two_states(), epsilon=10)[0] == 0


def test_a_large_mdp_gets_a_reason_by_default():
    result = phistar.analyze(MDP.from_catalog("bandit", {"arms": 40_000}), epsilon=2)
    for name in UPPER:
        assert result[name].value is None and "Name it" in result[name].reason


def verdicts(answer):
    return {each.subject: each.verdict for each in phistar.verify(two_states(), answer).checks}


@pytest.mark.parametrize("options", [{}, {"pooled_counts": True, "known_support": True}])
def test_verify_repeats_the_trials(options):
    assert all(verdicts(certified(**options))[name] == "trials repeated" for name in UPPER)


@pytest.mark.parametrize("name", UPPER)
def test_verify_needs_no_certificate(name):
    answer = phistar.analyze(two_states(), quantities=[name]).to_dict()
    assert phistar.verify(two_states(), answer)
    entry = answer["quantities"][name]
    entry["value"] = entry["upper"] = entry["value"] // 3
    assert not phistar.verify(two_states(), answer)


def fewer(plan):
    return {"episodes": plan["episodes"] // 3, "quota": np.array(plan["quota"]) // 3}


FORGERIES = {
    "fewer episodes": lambda plan: {"episodes": plan["episodes"] // 3},
    "fewer episodes and quotas": fewer,
    "half an episode": lambda plan: {"episodes": plan["episodes"] - 0.5},
    "a worse policy": lambda plan: {"recommended": 1 - np.array(plan["recommended"])},
    "no such action": lambda plan: {"recommended": np.full((3, 2), 2)},
    "shares above 1": lambda plan: fewer(plan) | {"shares": np.ones((3, 2, 2))},
    "a smaller w": lambda plan: {"tests": [[2, 1, 0.05, 1e3]]},
    "a w of 0": lambda plan: {"tests": [[2, 1, 0, 1e3]]},
    "a test past the horizon": lambda plan: {"tests": [[3, 1, 0.5, 1e3]]},
    "a test before the start": lambda plan: {"tests": [[-1, 1, 0.5, 1e3]]},
    "a huge θ": lambda plan: fewer(plan) | {"theta": 1e100},
    "a negative θ": lambda plan: {"theta": -plan["theta"]},
    "negative credit": lambda plan: {"credit": np.full((3, 2, 2), -0.5)},
    "huge credit": lambda plan: fewer(plan) | {"credit": np.full((3, 2, 2), 1e50)},
    "quotas for two stages": lambda plan: {"quota": plan["quota"][:2]},
    "flat shares": lambda plan: {"shares": np.ravel(plan["shares"])},
    "short tests": lambda plan: {"tests": [[1, 1, 0.5]]},
}


@pytest.mark.parametrize("name", UPPER)
@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_plan_is_refused(name, forgery):
    answer = copy.deepcopy(certified())
    entry = answer["quantities"][name]
    plan = entry["proofs"][0]["arrays"]
    plan.update({key: np.array(new).tolist() for key, new in FORGERIES[forgery](plan).items()})
    entry["value"] = entry["upper"] = plan["episodes"]
    assert verdicts(answer)[name] == "FAILED"


@pytest.mark.parametrize("array", ["recommended", "shares"])
def test_a_plan_that_takes_an_unavailable_action_is_refused(array):
    mdp = two_states(available=[[1, 1], [0, 1]])
    answer = phistar.analyze(mdp, quantities=UPPER[:1], include=["certificates"]).to_dict()
    plan = answer["quantities"][UPPER[0]]["proofs"][0]["arrays"]
    plan[array][2][1] = {"recommended": 0, "shares": [0.5, 0.5]}[array]
    assert "available" in phistar.verify(mdp, answer).checks[0].detail


def played_one_by_one(plan, pooled, runs, random):
    """[run][h][s][a][s']: how many, and their noisy rewards' sum. All runs step together."""
    shares, run = np.array(plan["shares"]), np.arange(runs)
    room, taken = np.tile(plan["quota"], (runs, 1, 1, 1)), np.zeros((runs, *shares.shape))
    counts, earned = np.zeros((2, *taken.shape, 2))
    for _ in range(plan["episodes"]):
        s = np.zeros(runs, int)
        for h in range(3):
            a = (shares[h, s] / (taken[run, h, s] + 1)).argmax(axis=1)
            taken[run, h, s, a] += 1
            stage = (room[run, :, s, a] > 0).argmax(axis=1) if pooled else h
            after, counted = (random.random(runs) < P[s, a, 1]) * 1, room[run, stage, s, a] > 0
            room[run, stage, s, a] -= counted
            counts[run, stage, s, a, after] += counted
            earned[run, stage, s, a, after] += counted * random.normal(R[s, a])
            s = after
    return counts, earned


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("name", UPPER)
def test_a_certificate_passes_nine_times_in_ten_when_really_played(name, pooled):
    epsilon = 0.1 if name == "bpi_upper_bound" else 0.3
    entry = certified(pooled_counts=pooled, epsilon=epsilon)["quantities"][name]
    written = entry["proofs"][0]["arrays"]
    assert written["episodes"] == entry["value"]
    tests = tuple(ReachTest(int(h), int(s), *rest) for h, s, *rest in written["tests"])
    policy, credit = np.array(written["recommended"]), np.array(written["credit"])
    plan = CheckPlan(policy, np.append(written["quota"], 0.0), written["theta"], credit, tests)
    knowledge = Knowledge.of(two_states(), pooled, sigma=float(name != "bpi_upper_bound"))
    counts, earned = played_one_by_one(written, pooled, 300, np.random.default_rng(0))
    first, state = np.append(np.arange(0, 25, 2), 24), np.arange(24) % 2
    bounds = [
        check(knowledge, plan, Outcomes(first, state, (r / n.clip(1)).ravel(), n.ravel()), 0.05)
        for n, r in zip(counts, earned, strict=True)
    ]
    assert np.mean(np.array(bounds) <= epsilon) >= 0.9
