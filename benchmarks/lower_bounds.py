"""The three lower bounds, their values and what they add to a request; and pooled coverage."""

import resource
import time
from functools import partial

import gymnasium
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.conservation import conservation
from benchmarks.timing import best_time
from phistar import MDP, analyze
from phistar.app.core.warmup import warm_up
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.measures.registry import QUANTITIES

BOUNDS = ["bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound"]
OTHERS = [name for name, declared in QUANTITIES.items() if declared.default and name not in BOUNDS]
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


TAXI = sparse_fields(MDP.from_gymnasium(gymnasium.make("Taxi-v4"), horizon=200).table)
INSTANCES = (
    ("the README's example", README, 0.1),
    ("RiverSwim, H = 20", catalogued("river_swim", 20), 0.1),
    ("double chain, H = 20", catalogued("double_chain", 20), 0.1),
    ("FrozenLake 4x4, H = 20", catalogued("frozen_lake", 20), 0.05),
    ("Garnet, 30 states, H = 15", catalogued("garnet", 15, states=30), 0.05),
    ("FrozenLake 8x8, H = 100", catalogued("frozen_lake", 100, map="8x8"), 0.05),
    ("Taxi, H = 200", TAXI, 0.5),
)
POOLED = (
    ("FrozenLake 8x8, H = 100", catalogued("frozen_lake", 100, map="8x8")),
    ("Taxi, H = 200", TAXI),
)
PEER_SECONDS = 30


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


def main():
    warm_up()
    print(f"| MDP | ε | {' | '.join(f'`{name}`' for name in BOUNDS)} | seconds | MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for title, fields, epsilon in INSTANCES:
        seconds, result = best_time(partial(ask, fields, BOUNDS, epsilon=epsilon))
        values = " | ".join(f"{int(result[name].value):,}" for name in BOUNDS)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # the most so far
        print(f"| {title} | {epsilon} | {values} | {seconds:.2g} | {megabytes:.0f} |", flush=True)
    added = best_time(partial(ask, README, None))[0] - best_time(partial(ask, README, OTHERS))[0]
    print(f"\nThey add {1e3 * added:.0f} ms to the default answer for the README's example.\n")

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
