"""How the flow solve's time and memory grow at ten times the horizon."""

import tracemalloc
from functools import partial

import numpy as np

from benchmarks.flow.instances import catalogued, taxi
from benchmarks.timing import best_time
from phistar import MDP, analyze
from phistar.app.core.warmup import warm_up

CASES = (
    ("FrozenLake 8x8", 100, lambda h: catalogued("frozen_lake", h, map="8x8")),
    ("slippery grid 10x10", 100, lambda h: catalogued("gridworld", h, size=10, slip=0.2)),
    ("Garnet S=50", 50, lambda h: catalogued("garnet", h, states=50)),
    ("Taxi", 100, lambda h: taxi(h, rainy=False)),
)


def solve(fields, name):
    assert analyze(MDP.from_fields(**fields), quantities=[name])[name].status == "optimal"


def cost(fields, name):
    """Seconds, and the peak of allocated bytes."""
    seconds = min(best_time(partial(solve, fields, name))[0] for _ in range(3))
    tracemalloc.start()
    solve(fields, name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([seconds, peak])


def main():
    warm_up()
    print("Growth of time / memory.\n\n| MDP | H | `coverage` | `concentrability` |")
    print("|---|--:|--:|--:|")
    for label, horizon, make in CASES:
        short, long = make(horizon), make(10 * horizon)
        growth = (cost(long, name) / cost(short, name) for name in ("coverage", "concentrability"))
        cells = " | ".join(f"{time:.1f} / {memory:.1f}" for time, memory in growth)
        print(f"| {label} | {horizon} to {10 * horizon} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
