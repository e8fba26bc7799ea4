"""The default answer, and with --against, its time and brackets over those of another version."""

import argparse
import json
import os
import subprocess
import sys

from benchmarks.lower_bounds import TAXI, ask, catalogued, made
from benchmarks.timing import best_time

CASES = (
    ("FrozenLake 4x4, H = 20", catalogued("frozen_lake", 20), 0.1),
    ("double chain, H = 20", catalogued("double_chain", 20), 0.1),
    ("FrozenLake 8x8, H = 100", catalogued("frozen_lake", 100, map="8x8"), 0.1),
    ("slippery CliffWalking, H = 60", made("CliffWalking-v1", 60, is_slippery=True), 1.0),
    ("rainy Taxi, H = 30", made("Taxi-v4", 30, is_rainy=True), 0.5),
    ("Taxi, H = 200", TAXI, 0.5),
)


def measured():
    """By case: the seconds, PEDEL's upper end over its lower, and `bpi_lower_bound`."""
    for fields in CASES[0][1], made("Taxi-v4", 3):
        ask(fields, None)  # loads the kernels
    found = []
    for _, fields, epsilon in CASES:
        seconds, result = best_time(lambda f=fields, e=epsilon: ask(f, None, epsilon=e))
        pedel = result["pedel"]
        found.append([seconds, pedel.upper / pedel.lower, result["bpi_lower_bound"].value])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="the src folder of another version")
    other, ours = parser.parse_args().against, measured()
    code = "from benchmarks.default_answer import measured; print(measured())"
    if other:
        command, environment = [sys.executable, "-c", code], os.environ | {"PYTHONPATH": other}
        theirs = json.loads(subprocess.check_output(command, env=environment))
    print("| MDP | ε | seconds | PEDEL upper/lower | `bpi_lower_bound` |\n|---|--:|--:|--:|--:|")
    for i, (title, _, epsilon) in enumerate(CASES):
        cells = [
            f"{value:.3g}" + (f" (×{value / theirs[i][j]:.2f})" if other else "")
            for j, value in enumerate(ours[i])
        ]
        print(f"| {title} | {epsilon} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
