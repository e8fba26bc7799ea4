"""The three lower bounds, their values, times and steadiness; and pooled coverage."""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial

import gymnasium
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.conservation import conservation
from benchmarks.timing import best_time
from phistar import MDP, analyze
from phistar.solvers.inputs.sparse_form import sparse_fields

BOUNDS = ["bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound"]
README = {
    "transitions": [
        [[1, 0, 0], [0.2, 0.8, 0]],
        [[1, 0, 0], [0, 0.4, 0.6]],
        [[0, 1, 0], [0, 0, 1]],
    ],
    "rewards": [[0, 0], [0, 0], [0, 1]],
    "horizon": 3,
}


def catalogued(name, horizon, **parameters):
    return {"catalog": name, "horizon": horizon, "parameters": parameters}


def made(name, horizon, **options):
    return sparse_fields(MDP.from_gymnasium(gymnasium.make(name, **options), horizon=horizon).table)


TAXI = made("Taxi-v4", 200)
GARNET = catalogued("garnet", 8, states=200)
SMALL = (
    ("the README's example", README, 0.1),
    ("RiverSwim, H = 20", catalogued("river_swim", 20), 0.1),
    ("double chain, H = 20", catalogued("double_chain", 20), 0.1),
    ("FrozenLake 4x4, H = 20", catalogued("frozen_lake", 20), 0.05),
    ("Garnet, 30 states, H = 15", catalogued("garnet", 15, states=30), 0.05),
)
LARGE = (
    ("FrozenLake 8x8, H = 100", catalogued("frozen_lake", 100, map="8x8"), 0.05),
    ("Taxi, H = 200", TAXI, 0.5),
    ("rainy Taxi, H = 30", made("Taxi-v4", 30, is_rainy=True), 0.5),
    ("Garnet, 200 states, H = 8", GARNET, 0.1),
)
POOLED = (
    ("FrozenLake 8x8, H = 100", catalogued("frozen_lake", 100, map="8x8")),
    ("Taxi, H = 200", TAXI),
)
PEER_SECONDS = 10


def ask(fields, names, **options):
    return analyze(MDP.from_fields(**fields), quantities=names, **options)


def pooled_by_highs(mdp):
    """Seconds for the plain LP, or None if it is not solved in time."""
    matrix, start = conservation(mdp)
    pair = np.unique(mdp.triple_state * mdp.actions + mdp.triple_action, return_inverse=True)[1]
    shape = pair.max() + 1, pair.size + 1
    rows = sparse.csr_array((-np.ones(pair.size), (pair, np.arange(pair.size))), shape)
    cost = np.append(np.zeros(pair.size), 1)
    equal, began = sparse.hstack([matrix, -start[:, None]]), time.perf_counter()
    options = {"time_limit": PEER_SECONDS}
    found = linprog(
        cost, rows, -np.ones(shape[0]), equal, 0 * start, method="highs-ipm", options=options
    )
    return time.perf_counter() - began if found.status == 0 else None


def measured():
    """By instance: the three bounds, and the seconds that they take together."""
    ask(SMALL[1][1], BOUNDS, time_limit=1e3)  # loads the kernels
    found = []
    for _, fields, epsilon in SMALL + LARGE:
        seconds, result = best_time(partial(ask, fields, BOUNDS, epsilon=epsilon, time_limit=1e3))
        found.append([*(result[name].value for name in BOUNDS), seconds])
    return found


def compare(other):
    """`other` is the `src` folder of another version, which is measured in a process of its own."""
    ours = np.array(measured())
    code = "from benchmarks.lower_bounds import measured; print(measured())"
    run = partial(subprocess.check_output, env=os.environ | {"PYTHONPATH": str(other)})
    ratios = ours / (json.loads(run([sys.executable, "-c", code])) if other else ours)
    print(f"| MDP | ε | {' | '.join(f'`{name}`' for name in BOUNDS)} | seconds |")
    print("|---|--:|--:|--:|--:|--:|")
    for (title, _, epsilon), row, times in zip(SMALL + LARGE, ours, ratios, strict=True):
        cells = [f"{int(value):,}" for value in row[:3]] + [f"{row[3]:.2g}"]
        cells = [f"{c} (×{t:.3g})" if other else c for c, t in zip(cells, times, strict=True)]
        print(f"| {title} | {epsilon} | {' | '.join(cells)} |")
    if other:
        large = ratios[len(SMALL) :, ::2]
        print(f"\nThe least ratio on the small MDPs is {ratios[: len(SMALL), :3].min():.2f}.")
        print(f"On the large, without the noisy bound, it is {large.min():.2f}, ", end="")
        print(f"and their geometric mean is {np.exp(np.log(large).mean()):.2f}.")


def steadiness():
    table = MDP.from_fields(**GARNET).table
    rows = np.c_[table.by_outcome(table.state), table.by_outcome(table.action), table.next_state]

    def bounds(new, epsilon=0.1):
        mdp = MDP.from_sparse(
            np.c_[new[rows[:, 0]], rows[:, 1], new[rows[:, 2]], table.probability],
            sparse_rewards=np.c_[new[table.state], table.action, table.reward],
            initial=table.start_distribution()[np.argsort(new)],
            horizon=table.horizon,
        )
        result = analyze(mdp, quantities=BOUNDS, epsilon=epsilon, time_limit=1e3)
        return np.array([result[name].value for name in BOUNDS])

    plain = bounds(same := np.arange(table.states))
    nudged, shuffled = bounds(same, 0.1 + 1e-9), bounds(np.random.default_rng(0).permutation(same))
    print(
        f"\nOn that Garnet, 1e-9 in ε moves a bound by {abs(nudged / plain - 1).max():.1%}, ",
        end="",
    )
    print(f"and renumbering its states by {abs(shuffled / plain - 1).max():.1%}.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="the src folder of another version")
    compare(parser.parse_args().against)
    steadiness()
    print("| MDP | `coverage_pooled` | status | seconds | HiGHS, plain LP |\n|---|--:|---|--:|--:|")
    for title, fields in POOLED:
        seconds, result = best_time(partial(ask, fields, "coverage_pooled"))
        found, peer = result["coverage_pooled"], pooled_by_highs(MDP.from_fields(**fields))
        against = f"{peer:.2g}" if peer else f"unsolved after {PEER_SECONDS}"
        print(
            f"| {title} | {found.upper:.7g} | {found.status} | {seconds:.2g} | {against} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
