"""Checking an answer against solving it, and the size of its certificates."""

import time

import gymnasium

import phistar
from phistar.app.core.verification import read_result
from phistar.app.core.warmup import warm_up
from phistar.app.schema.parsing import load_json

STAGE_SUMS = ["coverage_stagewise", "moca"]
CASES = [
    ("FrozenLake-v1", 20, 0.1, None),
    ("FrozenLake8x8-v1", 100, 0.1, None),
    ("FrozenLake8x8-v1", 100, 0.1, STAGE_SUMS),
    (next(name for name in gymnasium.registry if name.startswith("Taxi")), 200, 0.5, STAGE_SUMS),
]


def timed(action, *arguments, **options):
    began = time.perf_counter()
    return action(*arguments, **options), time.perf_counter() - began


def row(name, horizon, epsilon, quantities):
    def fresh():
        """So that checking finds no reachability left over from solving."""
        return phistar.MDP.from_gymnasium(gymnasium.make(name), horizon=horizon)

    options = {"quantities": quantities, "epsilon": epsilon, "include": "certificates"}
    result, solving = timed(phistar.analyze, fresh(), **options)
    saved = result.to_json()
    answer, reading = timed(lambda: read_result(load_json(saved)))
    verification, checking = timed(phistar.verify, fresh(), answer)
    assert verification.passed, verification
    assert not verification.subjects("solved again")
    asked = ", ".join(quantities or ["the default"])
    cells = f"{solving:.2f} | {reading:.2f} | {checking:.2f} | {len(saved) / 1e6:.1f}"
    return f"| {name}, H = {horizon} | {asked} | {cells} |"


if __name__ == "__main__":
    warm_up()
    print("| MDP | quantities | solving, s | reading the JSON, s | checking, s | answer, MB |")
    print("|---|---|--:|--:|--:|--:|")
    for case in CASES:
        print(row(*case), flush=True)
