from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.target import Target
from tests.measures.support import (
    BRACKETED,
    assert_exact,
    assert_overlap,
    catalogued,
    measure,
    measures,
)
from tests.support.random_mdps import DenseMDP, random_mdp

CHAIN = "coverage_max_stage", "coverage", "coverage_stagewise", "coverage_reachability"
IN_REWARD_UNITS = "optimal_value", "min_policy_gap"
REWARD_FREE = [name for name in BRACKETED if "rf" in name] + ["reward_free", "pce"]


def rare_mdp(seed):
    return random_mdp(seed, states=5, actions=2, horizon=4, smallest=1e-12 if seed % 2 else None)


def assert_same(first, second, names):
    for name in names:
        assert first[name].status == second[name].status, name
        if first[name].status != "not_applicable":
            assert_overlap(first[name], second[name])


@pytest.mark.parametrize("seed", range(24))
def test_known_inequalities_hold_between_quantities_computed_apart(seed):
    mdp = rare_mdp(seed).build()
    target = Target(np.random.default_rng(seed).lognormal(0, 2, mdp.live_triples))
    for chain in (
        CHAIN,
        ("coverage", "behavior_coverage"),
        ("coverability", "concentrability", "behavior_all_policy"),
        ("behavior_single_policy", "behavior_all_policy"),
    ):
        found = [measure(mdp, name, target=target) for name in chain]
        assert {each.status for each in found} == {"optimal"}
        assert all(small.lower <= large.upper for small, large in pairwise(found))
    assert measure(mdp, "pedel").lower <= mdp.horizon**2 * measure(mdp, "principle").upper


@pytest.mark.parametrize("seed", range(12))
def test_the_chain_of_bounds_is_homogeneous(seed):
    mdp = rare_mdp(seed).build()
    weights = np.random.default_rng(seed).random(mdp.live_triples) if seed % 3 else 1.0
    factor = 10.0 ** (40 * seed - 220)
    plain, scaled = (
        measures(mdp, CHAIN, target=Target(np.full(mdp.live_triples, size) * weights))
        for size in (1.0, factor)
    )
    for name in CHAIN:
        assert scaled[name].value == pytest.approx(factor * plain[name].value, rel=2e-6, abs=0)


@pytest.mark.parametrize("seed", range(16))
def test_relabelling_states_and_actions_changes_nothing(seed):
    dense, rng = rare_mdp(seed), np.random.default_rng(seed)
    s, a = rng.permutation(5), rng.permutation(2)
    relabelled = DenseMDP(
        dense.transitions[:, s][:, :, a][..., s],
        dense.rewards[:, s][:, :, a],
        dense.available[:, s][:, :, a],
        dense.terminal[s],
        dense.initial[s],
        dense.stationary,
    )
    assert_same(measures(dense.build()), measures(relabelled.build()), BRACKETED)


@pytest.mark.parametrize("seed", range(12))
def test_shifting_rewards_changes_only_the_value_where_no_episode_ends_early(seed):
    dense = replace(rare_mdp(seed), terminal=np.zeros(5, bool))
    dense.rewards = np.round(dense.rewards * 1024) / 1024
    shift = (-3.0, 1e9)[seed % 3 == 0]
    plain = measures(dense.build())
    shifted = measures(replace(dense, rewards=dense.rewards + shift).build())
    assert_same(plain, shifted, set(BRACKETED) - {"optimal_value"})
    assert_exact(shifted["optimal_value"], plain["optimal_value"].value + 4 * shift)


@pytest.mark.parametrize("factor", [10.0, 1e150])
@pytest.mark.parametrize("seed", range(4))
def test_scaling_rewards_with_epsilon_and_sigma_changes_only_the_units(seed, factor):
    dense = random_mdp(seed, deterministic=seed > 1)
    dense.rewards *= 5
    plain = measures(dense.build(), epsilon=0.3)
    large = replace(dense, rewards=dense.rewards * factor).build()
    scaled = measures(large, epsilon=0.3 * factor, sigma=factor)
    assert_same(plain, scaled, set(BRACKETED) - {*IN_REWARD_UNITS, *REWARD_FREE})
    for name in IN_REWARD_UNITS:
        assert_exact(scaled[name], plain[name].value * factor)


@pytest.mark.parametrize("seed", range(3))
def test_reward_free_quantities_never_depend_on_the_rewards(seed):
    arguments = random_mdp(seed).arguments()
    large = MDP.from_arrays(**arguments | {"rewards": 100 * arguments["rewards"]})
    none = MDP.from_arrays(**arguments | {"rewards": None, "reward_axes": None})
    assert_same(measures(large, REWARD_FREE), measures(none, REWARD_FREE), REWARD_FREE)


def test_moca_falls_behind_principle_as_epsilon_falls_on_the_mdp_of_lemma_50():
    mdp = catalogued("moca_vs_principle")
    ratios = []
    for epsilon in (0.3, 0.1, 0.03, 0.01):
        found = measures(mdp, ["moca", "principle"], epsilon=epsilon)
        ratios.append(found["moca"].value / found["principle"].value)
    assert all(later > 1.1 * earlier for earlier, later in pairwise(ratios))
    assert ratios[-1] > 5 * ratios[0] > 5


@pytest.mark.parametrize(
    ("name", "parameters", "epsilon"),
    [
        ("double_chain", {"length": 31, "slip": 0.1}, 0.1013),
        ("frozen_lake", {"map": "4x4"}, 0.01013),
    ],
)
def test_pedel_is_within_a_factor_of_two_on_published_mdps(name, parameters, epsilon):
    found = measure(catalogued(name, 20, **parameters), "pedel", epsilon=epsilon)
    assert found.status == "bounded"
    assert "exhaustive" in found.reason
    assert found.upper <= 2 * found.lower


@pytest.mark.parametrize(("contexts", "actions"), [(2, 25), (4, 10), (13, 2)])
@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_pedel_is_exact_up_to_ten_thousand_policies(contexts, actions, spread):
    rng = np.random.default_rng(contexts)
    mdp = MDP.from_arrays(
        np.full((contexts, actions, contexts), 1 / contexts),
        rewards=spread * rng.random((contexts, actions)),
        initial=rng.dirichlet(np.ones(contexts)),
        horizon=1,
    )
    found = measure(mdp, "pedel", epsilon=0.01)
    assert found.status == "optimal"
    if spread == 0:  # every policy is optimal, and uniform play is the best design
        assert_exact(found, actions / 0.01**2)
