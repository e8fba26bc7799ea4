"""phistar alone on the instances of the flow benchmark, to compare two versions in a minute.

Run one version with `--save FILE`, and the other with `--against FILE`.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import geometric_mean

import phistar
from benchmarks.flow.instances import TARGETS, instances, target_of
from benchmarks.timing import best_time


def time_phistar(fields, target, **timing):
    def solve():
        mdp = phistar.MDP.from_fields(**fields)
        answer = phistar.analyze(mdp, quantities=["coverage"], target=target, time_limit=600)
        return answer["coverage"]

    solve()  # may compile
    seconds, coverage = best_time(solve, **timing)
    assert coverage.status == "optimal", coverage
    return seconds, coverage.value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="instances whose label holds this text")
    parser.add_argument("--scale", type=float, default=1.0, help="stretch sizes and horizons")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()

    timing = {"clock": time.process_time, "repeat_for": 0.05} if options.cpu else {}
    before = json.loads(options.against.read_text()) if options.against else {}
    seconds = {}
    print("Milliseconds, and (the speed over that of `--against`).\n")
    print(f"| MDP | {' | '.join(TARGETS)} |\n|---|--:|--:|--:|")
    for label, _, make in instances(options.scale, options.seed):
        if options.only not in label:
            continue
        fields, cells = make(), []
        mdp = phistar.MDP.from_fields(**fields)
        for name in TARGETS:
            key, target = f"{label}, {name}", target_of(mdp, name, options.seed)[0]
            own = seconds[key] = time_phistar(fields, target, **timing)[0]
            cells.append(f"{1e3 * own:.2f}" + (f" ({before[key] / own:.2f})" if before else ""))
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
    print(f"\nGeometric mean: {1e3 * geometric_mean(seconds.values()):.2f} ms")
    if before:
        print(f"Speed: {geometric_mean(before[key] / own for key, own in seconds.items()):.1%}")
    if options.save:
        options.save.write_text(json.dumps(seconds))


if __name__ == "__main__":
    main()
