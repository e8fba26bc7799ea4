"""Each compiled, incremental update against the paper's recursion, done in full in NumPy."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from tests.learners.support import DELTA, Data, played
from tests.support.random_mdps import random_mdp

E = np.e
SEEDS = range(12)
# Few episodes leave actions untried; many get below the clip with the papers' own constants.
REGIMES = [(7, {}), (150, {"bonus_scale": 0.002}), (7, {"clip": False}), (60_000, {})]


def cases(regimes=REGIMES):
    return pytest.mark.parametrize(("episodes", "options"), regimes)


def runs_on_random_mdps(name, episodes, options, **more):
    for seed in SEEDS:
        dense = random_mdp(seed, states=4, actions=2, horizon=3)
        mdp = dense.build()
        for pooled in {False, dense.stationary}:
            run = played(mdp, name, episodes, seed=seed, pooled_counts=pooled, **options, **more)
            assert run.episodes == episodes
            yield dense, run, Data.of(run, dense)


def per_visit(beta, data, options):
    """β(n)/n. Unclipped, an untried action counts as tried once."""
    n = data.n if options.get("clip", True) else np.maximum(data.n, 1)
    return np.where(n > 0, beta(n) / np.maximum(n, 1), 1e200)


def ceiling(value, options):
    return value if options.get("clip", True) else np.inf


def assert_agree(run, field, expected, data, tolerance=1e-9):
    found = run.learner.cells[field]
    assert found[data.available] == pytest.approx(expected[data.available], rel=tolerance, abs=1e-9)


def at_start(dense, values):
    return (dense.initial * ~dense.terminal) @ values[:-1]


def kl_threshold(data):
    S, A, H = data.sizes
    return lambda n: np.log(2 * S * A * H / DELTA) + (S - 1) * np.log(E * (1 + n / (S - 1)))


def bernstein_threshold(data, union, slope=None):
    S, A, H = data.sizes
    return lambda n: np.log(union * S * A * H / DELTA) + (slope or S) * np.log(8 * E * (n + 1))


def variance(p, values):
    return (p * (values - (p @ values)[..., None]) ** 2).sum(axis=-1)


@cases()
def test_rf_ucrl(episodes, options):
    for dense, run, data in runs_on_random_mdps("rf_ucrl", episodes, options):
        H, states, _ = dense.shape
        rate, scale = per_visit(kl_threshold(data), data, options), options.get("bonus_scale", 1)
        error, later = np.zeros(dense.shape), np.zeros(states + 1)
        for h in range(H, 0, -1):
            bound = scale * (H - h) * np.sqrt(2 * rate[h - 1]) + data.estimate(h - 1) @ later
            error[h - 1] = np.minimum(ceiling(H - h, options), bound)
            later = data.best(h - 1, error[h - 1])
        assert_agree(run, "upper", error, data)
        assert run.trace().statistic[-1] == pytest.approx(2 * at_start(dense, later))


@cases()
def test_rf_express(episodes, options):
    for dense, run, data in runs_on_random_mdps("rf_express", episodes, options):
        H, states, _ = dense.shape
        rate = per_visit(bernstein_threshold(data, 3), data, options)
        W, later = np.zeros(dense.shape), np.zeros(states + 1)
        for h in reversed(range(H)):
            bonus = options.get("bonus_scale", 1) * 15 * H**2 * rate[h]
            W[h] = np.minimum(ceiling(H, options), bonus + (1 + 1 / H) * data.estimate(h) @ later)
            later = data.best(h, W[h])
        assert_agree(run, "upper", W, data)
        w = at_start(dense, later)
        assert run.trace().statistic[-1] == pytest.approx(2 * (3 * E * np.sqrt(w) + w))


@cases()
def test_bpi_ucbvi(episodes, options):
    for dense, run, data in runs_on_random_mdps("bpi_ucbvi", episodes, options):
        H, states, _ = dense.shape
        rate = per_visit(bernstein_threshold(data, 3), data, options)
        fine_rate = per_visit(bernstein_threshold(data, 3, slope=1), data, options)
        scale, top = options.get("bonus_scale", 1), ceiling(H, options)
        upper, lower, G = np.zeros((3, *dense.shape))
        high, low, gap = np.zeros((3, states + 1))
        for h in reversed(range(H)):
            p, r = data.estimate(h), dense.rewards[h]
            spread = scale * np.sqrt(variance(p, high) * (data.n[h] > 0) * fine_rate[h])
            bonus = 3 * spread + scale * 14 * H**2 * rate[h] + p @ (high - low) / H
            upper[h] = np.minimum(top, r + bonus + p @ high)
            lower[h] = np.maximum(0 if top == H else -np.inf, r - bonus + p @ low)
            G[h] = np.minimum(top, 6 * spread + scale * 36 * H**2 * rate[h] + (1 + 3 / H) * p @ gap)
            high, low = data.best(h, upper[h]), data.best(h, lower[h])
            chosen = np.arange(states), run.learner.nodes["choice"][h, :states]
            acting = data.available[h].any(axis=1)
            assert upper[h][chosen][acting] == pytest.approx(high[:-1][acting])
            gap = np.append(G[h][chosen] * acting, 0)
        assert_agree(run, "upper", upper, data)
        assert_agree(run, "lower", lower, data)
        assert_agree(run, "width", G, data)
        assert run.trace().statistic[-1] == pytest.approx(at_start(dense, gap))


def best_in_ball(p, values, possible, radius):
    """The dual of max q·values over KL(p, q) ≤ radius, by a general scalar minimiser."""
    top = values[possible | (p > 0)].max()

    def dual(log_excess):
        level = top + np.exp(log_excess)
        return level - np.exp(p[p > 0] @ np.log(level - values[p > 0]) - radius)

    return minimize_scalar(dual, bounds=(-30, 12), method="bounded", options={"xatol": 1e-9}).fun


@cases([(5, {}), (3000, {}), (100, {"bonus_scale": 0.3})])
def test_bpi_ucrl(episodes, options):
    for dense, run, data in runs_on_random_mdps("bpi_ucrl", episodes, options):
        H, states, actions = dense.shape
        radius = per_visit(kl_threshold(data), data, {}) * options.get("bonus_scale", 1) ** 2
        upper, lower = np.zeros((2, *dense.shape))
        high, low = np.zeros((2, states + 1))
        for h in reversed(range(H)):
            p, possible = data.estimate(h), data.possible(h + 1)
            for s, a in np.ndindex(states, actions):
                ball = possible, radius[h, s, a]
                upper[h, s, a] = dense.rewards[h, s, a] + best_in_ball(p[s, a], high, *ball)
                lower[h, s, a] = dense.rewards[h, s, a] - best_in_ball(p[s, a], -low, *ball)
            high, low = data.best(h, upper[h]), data.best(h, lower[h])
            recommended = lower[h][np.arange(states), run.algorithm.recommend()[h]]
            acting = data.available[h].any(axis=1)
            assert recommended[acting] == pytest.approx(low[:-1][acting], abs=1e-6)
        assert_agree(run, "upper", upper, data, 1e-6)
        assert_agree(run, "lower", lower, data, 1e-6)
        assert run.trace().statistic[-1] == pytest.approx(at_start(dense, high - low), abs=1e-6)


@cases()
@pytest.mark.parametrize("name", ["covgame", "indicator"])
def test_ucbvi_with_changing_rewards(name, episodes, options):
    for dense, run, data in runs_on_random_mdps(name, episodes, options, target=episodes * 2):
        H, states, _ = dense.shape
        rate = per_visit(bernstein_threshold(data, 4), data, options)  # the risk is δ/2
        reward = run.learner.cells["reward"]
        Q, later = np.zeros(dense.shape), np.zeros(states + 1)
        for h in reversed(range(H)):
            p = data.estimate(h)
            spread = variance(p, later) * (data.n[h] > 0)
            bonus = np.maximum(np.sqrt(8 * spread * rate[h]), 8 * rate[h]) * (h < H - 1)
            bound = reward[h] + p @ later + options.get("bonus_scale", 1) * bonus
            Q[h] = np.minimum(bound, ceiling(1, options))
            later = data.best(h, Q[h])
        assert_agree(run, "upper", Q, data)


@pytest.mark.parametrize("name", ["covgame", "indicator"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_best_response_is_optimal_for_its_reward(name, seed):
    dense = random_mdp(seed)
    run = played(dense.build(), name, 25, target=3, known_transitions=True)
    cells, choice = run.learner.cells, run.learner.nodes["choice"][:-1, :-2]
    if name == "indicator":
        assert (cells["reward"] == (dense.live() & (cells["visits"] < 3)) / 4).all()
    earned = (dense.occupancy(np.eye(3)[choice]) * cells["reward"]).sum()
    assert earned == pytest.approx(dense.optimal_value(cells["reward"]))


@pytest.mark.parametrize("seed", range(4))
def test_weighted_majority_and_its_restarts(seed):
    dense = random_mdp(seed, states=3, actions=2, horizon=3)
    mdp, live = dense.build(), dense.live()
    c = np.random.default_rng(seed).choice([0, 0.5, 2, 3, 9, 20], live.sum())
    groups = [c > 0] + [c > max(c[c > 0].min(), 1) * 2**k for k in range(1, 6)]
    k, at_restart, before, summed_variance = 0, 0, 0, 0.0
    weights, restarts = groups[0] / groups[0].sum(), 0
    for episodes in range(1, 120):
        run = played(mdp, "covgame", episodes, target=c, known_transitions=True)
        n = run.learner.cells["visits"][live]
        assert run.stopped == (n >= c).all()
        if run.stopped:
            break
        covered = max(j for j, group in enumerate(groups) if (n >= c)[~group].all())
        if covered != k:
            k, at_restart, summed_variance, restarts = covered, n, 0.0, restarts + 1
        else:
            loss = n - before
            summed_variance += weights @ loss**2 - (weights @ loss) ** 2
        rate = min(1, 1.07394 * np.sqrt(np.log(groups[k].sum()) / max(summed_variance, 1e-99)))
        weights = groups[k] * np.exp(-rate * (n - at_restart))
        weights, before = weights / weights.sum(), n
        assert run.learner.cells["reward"][live] == pytest.approx(weights, rel=1e-3)
    assert restarts >= 1


def paths(dense, state, h=0):
    if h == dense.shape[0] or dense.terminal[state]:
        yield ()
        return
    for a in np.flatnonzero(dense.available[h, state]):
        for rest in paths(dense, dense.transitions[h, state, a].argmax(), h + 1):
            yield ((h, state, a), *rest)


@pytest.mark.parametrize("sampling", ["max_diameter", "max_coverage"])
@pytest.mark.parametrize("seed", SEEDS)
def test_eprl_against_a_list_of_all_paths(seed, sampling):
    dense = random_mdp(seed, states=3, actions=2, horizon=3, deterministic=True)
    mdp, active, sigma = dense.build(), dense.live(), 0.05
    starts = np.flatnonzero(dense.initial * ~dense.terminal)

    def total(array, path):
        return sum(array[arc] for arc in path)

    def active_paths(start):
        return [path for path in paths(dense, start) if all(active[arc] for arc in path)]

    for episodes in range(1, 40):
        run = played(mdp, "eprl", episodes, sigma=sigma, sampling=sampling, seed=seed)
        n, mean = run.learner.cells["visits"], run.learner.cells["reward"]
        beta = 2 * sigma**2 * np.log(4 * np.maximum(n, 1) ** 2 * mdp.live_triples / DELTA)
        bonus = np.where(n > 0, np.sqrt(beta / np.maximum(n, 1)), 1e100)
        kept = np.zeros_like(active)
        for start in starts:
            best_lower = max(total(mean - bonus, path) for path in active_paths(start))
            good = (path for path in active_paths(start) if total(mean + bonus, path) >= best_lower)
            for arc in itertools.chain(*good):
                kept[arc] = True
        active = kept
        assert (run.learner.cells["available"] == active).all()
        covers = sampling == "max_coverage" and run.episodes % 2 == 0
        index = 1.0 * (n == n[active].min()) if covers else 2 * bonus
        width = 0.0
        for start in starts:
            left = active_paths(start)
            largest = max(total(index, path) for path in left)
            (next_path,) = (p for p in left if all(run.learner.choices[h, s] == a for h, s, a in p))
            assert total(index, next_path) == pytest.approx(largest)
            width += dense.initial[start] * (len(left) > 1) * max(total(2 * bonus, p) for p in left)
        assert run.learner.state["statistic"] == pytest.approx(width)
        if run.stopped:
            break
