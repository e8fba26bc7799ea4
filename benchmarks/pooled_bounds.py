"""The pooled lower bounds on tiny MDPs, against a dense search that shares no code with them.

That search generates columns for a plain LP by the cross-entropy method, over all stationary rows
or means of both MDPs, and for the reward-free bound over their rewards too.
"""

import numpy as np
from scipy.optimize import linprog
from scipy.special import rel_entr, softmax

from benchmarks.conservation import conservation
from phistar import MDP, analyze

BPI, NOISY, FREE = "bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound"
INSTANCES = (2, 2, 3), (2, 2, 6), (3, 2, 4)  # states, actions, horizon
EPSILON, DELTA = 0.05, 0.05
COLUMNS, GENERATIONS, SAMPLES, ELITE = 12, 30, 160, 16
ORDERS = np.linspace(0.001, 0.999, 41)[:, None]
AFFINITY = (1 - DELTA) ** ORDERS * DELTA ** (1 - ORDERS)
DISTANCE = -np.log(AFFINITY + AFFINITY[::-1])


def conflicts(p, r, mix, horizon):
    """By sample, for `p` and `r` of shape [sample][side][s][a]..., from state 0."""
    value, cost, shared = 0 * r[..., 0], 0 * r[:, 0, :, 0], p.min(axis=1)
    for _ in range(horizon):
        q = r + np.einsum("nisat,nit->nisa", p, value)
        value = q.max(axis=-1)
        gaps = np.einsum("ni,nisa->nsa", np.c_[1 - mix, mix], value[..., None] - q)
        cost = (gaps + np.einsum("nsat,nt->nsa", shared, cost)).min(axis=-1)
    return cost[:, 0]


def rows_of(name, p, r, horizon, drawn):
    """[order][sample][pair]: k for each direction, at its least scale that confuses."""
    count, pairs = len(drawn), r.size
    mix, step = 1 / (1 + np.exp(-drawn[:, 0])), drawn[:, 1 + pairs :].reshape(count, 2, *p.shape)
    if name == FREE:
        r = np.clip(0.5 + drawn[:, 1 : 1 + pairs], 0, 1).reshape(count, 1, *r.shape)

    def changed(scale):
        moved = scale[:, None, None, None, None] * step
        means = r + moved[..., 0] * (name == NOISY)
        return softmax(np.log(p) + moved * (name != NOISY), axis=-1), means

    low, high = np.full(count, -6.0), np.full(count, 2.0)
    for _ in range(11):
        middle = (low + high) / 2
        enough = conflicts(*changed(np.exp(middle)), mix, horizon) > EPSILON
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    rows, means = changed(np.exp(high))
    k = (rel_entr(p, rows).sum(axis=-1) + (means - r) ** 2 / 2).reshape(count, 2, pairs)
    k[high == 2.0] = 1e9
    return (ORDERS[..., None] * k[:, 0] + (1 - ORDERS[..., None]) * k[:, 1]) / DISTANCE[..., None]


def cheapest_row(name, p, r, horizon, visits, random):
    mean, deviation, best = np.zeros(1 + r.size + 2 * p.size), 1.0, np.full(r.size, 1e9)
    for _ in range(GENERATIONS):
        drawn = mean + deviation * random.normal(size=(SAMPLES, mean.size))
        rows = rows_of(name, p, r, horizon, drawn)
        rows = rows[(rows @ visits).argmin(axis=0), np.arange(SAMPLES)]
        elite = np.argsort(rows @ visits)[:ELITE]
        deviation = np.sqrt(0.5 * deviation**2 + 0.5 * np.mean((drawn[elite] - mean) ** 2, axis=0))
        mean, best = drawn[elite].mean(axis=0), min(best, rows[elite[0]], key=visits.dot)
    return best


def dense_search(name, p, r, mdp):
    flow, start = conservation(mdp)
    pair, random = mdp.triple_state * mdp.actions + mdp.triple_action, np.random.default_rng(0)
    equal, cost = np.c_[flow.toarray(), -start], np.append(np.zeros(pair.size), 1)
    rows, visits = [], np.full(r.size, 1 / r.size)
    for _ in range(COLUMNS):
        rows.append(np.append(cheapest_row(name, p, r, mdp.horizon, visits, random)[pair], 0))
        found = linprog(cost, -np.array(rows), -np.ones(len(rows)), equal, 0 * start)
        visits = (visits + np.bincount(pair, found.x[:-1]) / found.x[:-1].sum()) / 2
    return found.fun


def main():
    print("| states, actions, horizon | bound | phistar | dense search | ratio |")
    print("|---|---|--:|--:|--:|")
    for seed, (states, actions, horizon) in enumerate(INSTANCES):
        random = np.random.default_rng(seed)
        p, r = (
            random.dirichlet(np.ones(states), (states, actions)),
            random.random((states, actions)),
        )
        mdp = MDP.from_arrays(p, r, horizon=horizon, layout="state_first", initial=0)
        options = {"epsilon": EPSILON, "delta": DELTA, "pooled_counts": True}
        for name in BPI, NOISY, FREE:
            ours = analyze(mdp, quantities=name, **options)[name].value
            dense = dense_search(name, p, r, mdp)
            shape, ratio = f"{states}, {actions}, {horizon}", ours / dense
            print(f"| {shape} | `{name}` | {ours:.3g} | {dense:.3g} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
