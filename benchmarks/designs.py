"""Processor time and bracket of each quantity that rests on a design or on a sum over stages."""

import time

import gymnasium

import phistar
from phistar import MDP

NAMES = "pedel", "principle", "asymptotic_lower_bound", "moca"
CASES = (
    ("FrozenLake-v1", 20, {}),
    ("FrozenLake8x8-v1", 100, {}),
    ("CliffWalking-v1", 60, {"is_slippery": True}),
    ("Taxi-v4", 30, {"is_rainy": True}),
    ("Taxi-v4", 200, {}),
)


def timed(name, environment, horizon, options):
    mdp = MDP.from_gymnasium(gymnasium.make(environment, **options), horizon=horizon)
    began = time.process_time()
    found = phistar.analyze(mdp, quantities=name)[name]
    return time.process_time() - began, found


def main():
    for name in NAMES:  # loads the kernels
        timed(name, *CASES[0])
        timed(name, "Taxi-v4", 2, {})
    print("| MDP | H | quantity | CPU s | lower | upper |\n|---|--:|---|--:|--:|--:|")
    for environment, horizon, options in CASES:
        for name in NAMES:
            seconds, found = timed(name, environment, horizon, options)
            upper = f"{found.upper:.4g}" if found.upper else ""
            row = f"{horizon} | `{name}` | {seconds:.2f} | {found.lower:.4g} | {upper}"
            print(f"| {' '.join((environment, *options))} | {row} |", flush=True)


if __name__ == "__main__":
    main()
