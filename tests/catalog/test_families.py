"""Each family has a property that is known without the catalogue."""

import json
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from phistar import MDP, analyze
from phistar.solvers.inputs.catalog import CATALOG, catalog_table

REAL = {
    case["name"]: case["request"]["mdp"]
    for case in json.loads((Path(__file__).parents[1] / "cases/real.json").read_text())
}


def dense(name, horizon=None, **parameters):
    """`[h][s][a][s']` with the end of the episode as a last state, `[h][s][a]` rewards, start."""
    table = catalog_table(name, parameters, horizon)
    layers = 1 if table.stage is None else table.horizon
    p = np.zeros((layers, table.states, table.actions, table.states + 1))
    r = np.zeros(p.shape[:-1])
    for row, (s, a) in enumerate(zip(table.state, table.action, strict=True)):
        h = 0 if table.stage is None else table.stage[row]
        r[h, s, a] = table.reward[row]
        for k in range(table.first_outcome[row], table.first_outcome[row + 1]):
            p[h, s, a, table.next_state[k]] += table.probability[k]
    return p, r, dict(zip(table.start_state.tolist(), table.start_mass.tolist(), strict=True))


def value(quantity, name, horizon=None, epsilon=0.1, **parameters):
    mdp = MDP.from_table(catalog_table(name, parameters, horizon))
    return analyze(mdp, quantities=[quantity], epsilon=epsilon)[quantity].value


def close(expected):
    return pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("name", CATALOG)
def test_every_entry_answers_with_its_defaults(name):
    result = analyze(MDP.from_table(catalog_table(name)))
    for quantity in ["optimal_value", "coverage", "concentrability", "moca", "principle"]:
        assert result[quantity].status == "optimal"


@pytest.mark.parametrize(
    ("case", "name", "parameters"),
    [
        ("double chain L=31 H=20", "double_chain", {}),
        ("river S=30 H=60", "river_swim", {"states": 30}),
    ],
)
def test_chains_equal_the_known_cases(case, name, parameters):
    p, r, start = dense(name, **parameters)
    expected = np.zeros_like(p[0])
    for s, a, successor, probability in REAL[case]["sparse_transitions"]:
        expected[s, a, successor] += probability
    np.testing.assert_allclose(p[0], expected, atol=1e-15)
    assert r[0].tolist() == REAL[case]["rewards"]
    assert start == {REAL[case]["initial"]: 1}
    assert catalog_table(name, parameters).horizon == REAL[case]["horizon"]


def test_river_swim_has_osbands_banks_on_request():
    right = dense("river_swim", states=3, banks="osband")[0][0, :, 1, :3]
    np.testing.assert_allclose(right, [[0.4, 0.6, 0], [0.05, 0.6, 0.35], [0, 0.4, 0.6]])


def test_uniform_play_opens_the_lock_exponentially_rarely():
    assert value("optimal_value", "combination_lock", length=7, actions=3) == close(1)
    assert value("behavior_single_policy", "combination_lock", length=7, actions=3) == close(3**7)


@pytest.mark.parametrize("seed", range(3))
def test_deep_sea_has_bsuites_optimal_return(seed):
    assert value("optimal_value", "deep_sea", size=8, seed=seed) == close(0.99)
    assert value("behavior_single_policy", "deep_sea", size=8, seed=seed) == close(2**8)
    windy = value("optimal_value", "deep_sea", size=8, windy=True, move_cost=0, seed=seed)
    assert windy == close((7 / 8) ** 7)


@pytest.mark.parametrize("is_slippery", [True, False])
@pytest.mark.parametrize("lake", ["4x4", "8x8", ["SFH", "FSG"]])
def test_frozen_lake_equals_gymnasiums_table(lake, is_slippery):
    layout = {"map_name": lake} if isinstance(lake, str) else {"desc": lake}
    env = gymnasium.make("FrozenLake-v1", is_slippery=is_slippery, **layout).unwrapped
    p, r, start = dense("frozen_lake", map=lake, is_slippery=is_slippery)
    expected_p, expected_r = np.zeros_like(p[0]), np.zeros_like(r[0])
    for s in np.flatnonzero(~np.isin(env.desc.ravel(), [b"H", b"G"])):
        for a, outcomes in env.P[s].items():
            for probability, successor, reward, ends in outcomes:
                expected_p[s, a, -1 if ends else successor] += probability
                expected_r[s, a] += probability * reward
    np.testing.assert_allclose(p[0], expected_p, atol=1e-15)
    np.testing.assert_allclose(r[0], expected_r, atol=1e-15)
    assert start == {s: mass for s, mass in enumerate(env.initial_state_distrib) if mass}


def test_gridworld_slips_and_is_blocked_by_walls():
    p, r, _ = dense("gridworld", map=["S#G", "..H"], slip=0.3)
    start, goal, below, middle = range(4)
    np.testing.assert_allclose(p[0, start, 1], [0.3, 0, 0.7, 0, 0, 0])
    np.testing.assert_allclose(p[0, middle, 2], [0, 0, 0.1, 0.2, 0, 0.7])
    assert r[0, goal].tolist() == [1] * 4
    assert not r[0, [start, below, middle]].any()


def test_the_open_grid_is_crossed_from_corner_to_corner():
    assert value("optimal_value", "gridworld", horizon=13, size=6, slip=0) == close(13 - 10)
    assert value("optimal_value", "gridworld", size=6, slip=0, goal_ends=True) == close(1)


def test_four_rooms_has_104_cells_and_a_goal_14_steps_away():
    assert catalog_table("four_rooms").states == 104
    assert value("optimal_value", "four_rooms", horizon=13, slip=0) == 0
    assert value("optimal_value", "four_rooms", horizon=14, slip=0) == close(1)


@pytest.mark.parametrize(("states", "branching"), [(8, 2), (5, 3), (4, 4)])
def test_garnet_draws_successors_uniformly_and_without_repeats(states, branching):
    p = dense("garnet", states=states, actions=1000, branching=branching)[0].reshape(-1, states + 1)
    np.testing.assert_allclose(p.sum(axis=1), 1)
    assert ((p > 0).sum(axis=1) == branching).all()
    counts = np.array(list(Counter(map(bytes, p > 0)).values()))
    assert np.abs(counts - counts.mean()).max() < 4.5 * np.sqrt(counts.mean())


@pytest.mark.parametrize("name", [name for name in CATALOG if "seed" in CATALOG[name].parameters])
def test_the_seed_decides_the_draw(name):
    first, again, other = (np.append(*dense(name, seed=seed)[:2]) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_bandit_is_covered_by_one_pull_of_each_arm():
    assert value("coverage", "bandit", arms=7) == close(7)
    assert value("min_policy_gap", "bandit", means=[0.2, 0.9, 0.6]) == close(0.3)


def test_a_contextual_bandits_concentrability_is_its_number_of_actions():
    assert value("concentrability", "contextual_bandit", contexts=9, actions=5) == close(5)


@pytest.mark.parametrize("alpha", [0, 0.3, 0.8])
def test_ergodic_mdps_are_in_their_class_and_obey_lemma_38(alpha):
    size = {"states": 40, "actions": 3, "alpha": alpha}
    p = dense("ergodic", **size)[0][..., :-1]
    assert p.max() == close(40 ** (alpha - 1))
    assert p.min() == close((1 - 40 ** (alpha - 1)) / 39)
    assert value("concentrability", "ergodic", horizon=3, **size) <= 40**alpha * 3 * 3


def test_a_tree_needs_one_episode_for_each_path():
    assert value("coverage", "tree", depth=5, actions=3) == close(3**5)
    assert value("coverage_max_stage", "tree", depth=5, actions=3) == close(3**5)


def test_lemma_50s_mdp_has_a_small_part_and_a_large_unrewarded_one():
    p, r, _ = dense("moca_vs_principle", states=32, actions=8, gap=0.5)
    enters = p[0].any(axis=1)
    small, large = slice(1, 6), slice(6, 32)
    assert p[0, 0, 0, small].sum() == p[0, 0, 1, large].sum() == 1
    assert not enters[small, large].any()
    assert not enters[large, small].any()
    assert p[0].sum(axis=(1, 2)).tolist() == [2] + [3] * 5 + [8] * 26
    assert r[0, 0, 0] == r.sum() == 0.5


@pytest.mark.parametrize("stage", [3, 4, 6])
def test_the_minimax_family_hides_one_better_action(stage):
    parameters = {"depth": 3, "actions": 3, "advantage": 0.2, "stage": stage, "leaf": 5}
    p, _, _ = dense("minimax_hard", 12, **parameters)
    assert p.shape[1] == 3 + (3**3 - 1) // 2
    assert np.argwhere(p == 0.7).tolist() == [[stage, 5 + 5, 0, 14]]
    paid_stages = 12 - 4 - 3
    assert value("optimal_value", "minimax_hard", 12, **parameters) == close(paid_stages * 0.7)
