"""φ* by phistar, beside the fastest general solver that is right on the same instance.

phistar is timed from the input arrays to the library's answer: reading, reachability, the
certificate and the dense exploration policy are included. A peer is handed the finished LP.
"""

import argparse
import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import phistar
from benchmarks.conservation import conservation
from benchmarks.flow.alone import time_phistar
from benchmarks.flow.instances import TARGETS, instances, target_of
from benchmarks.flow.peers import PEERS, run_peer
from benchmarks.timing import REPEAT_FOR
from phistar.app.core.warmup import warm_up
from phistar.solvers.flow.certificate import upper_bound
from phistar.solvers.flow.target import Target

RIGHT = 1e-5
BAD_POLICY = 1.01  # needs this many times the optimal episodes
SLOW_PEER = 0.02  # seconds
REMATCHES = 2
VERDICTS = ("right", "bad policy", "wrong value", "false infeasible", "no answer", "capped")


class Row(NamedTuple):
    label: str
    target: str
    triples: int
    ours: float
    peer: str | None
    theirs: float


def judge(outcome, mdp, visits, value):
    """A right value counts for the ratio even if its policy is bad, or its status is unsure."""
    if outcome is None:
        return "capped"
    if outcome.x is not None and abs(outcome.x[-1] - value) <= RIGHT * value:
        needs = upper_bound(mdp, Target(visits), outcome.x[:-1])
        return "right" if needs <= BAD_POLICY * value else "bad policy"
    status = outcome.status.lower()
    if "infeasible" in status:
        return "false infeasible"
    return "wrong value" if "solved" in status or "optimal" in status else "no answer"


def measure(options, tally):
    order = {name: list(PEERS) for name in TARGETS}
    for label, small, make in instances(options.scale, options.seed):
        if (options.quick and not small) or options.only not in label:
            continue
        fields = make()
        mdp = phistar.MDP.from_fields(**fields)
        flows, start = conservation(mdp)
        for name in TARGETS:
            target, visits = target_of(mdp, name, options.seed)
            ours, value = time_phistar(fields, target)
            best, winner = math.inf, None
            for peer in order[name]:
                # Past the best time so far, a peer can only add to the tally of its faults.
                cap = min(options.cap, max(1.0, 1.2 * best))
                outcome = run_peer(peer, flows, start, visits, options.threads, cap)
                verdict = judge(outcome, mdp, visits, value)
                tally[peer][verdict] += 1
                if verdict in ("right", "bad policy") and outcome.seconds < best:
                    best, winner = outcome.seconds, peer
            # A shared machine's speed drifts, so a quick pair is timed again, in turn.
            for _ in range(REMATCHES if best < REPEAT_FOR else 0):
                ours = min(ours, time_phistar(fields, target)[0])
                outcome = run_peer(winner, flows, start, visits, options.threads, options.cap)
                best = min(best, outcome.seconds)
            order[name].sort(key=lambda peer: peer != winner)
            yield Row(label, name, mdp.live_triples, ours, winner, best)


def _cell(row):
    if row.peer is None:
        return f"{1e3 * row.ours:.1f} / none right"
    ratio = row.theirs / row.ours
    peer = row.peer.removeprefix("HiGHS ")
    return f"{1e3 * row.ours:.1f} / {1e3 * row.theirs:.0f} {peer}: **{ratio:.1f}**"


def _mean(rows):
    return math.exp(np.mean([math.log(row.theirs / row.ours) for row in rows]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the small size of each family")
    parser.add_argument("--only", default="", help="instances whose label holds this text")
    parser.add_argument("--scale", type=float, default=1.0, help="stretch sizes and horizons")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cap", type=float, default=15.0, help="seconds for one peer")
    parser.add_argument("--figure", help="also draw the result to this file")
    options = parser.parse_args()

    warm_up()
    tally, rows = defaultdict(Counter), []
    print("Milliseconds, as phistar / the fastest right peer: **ratio**.\n")
    print(f"| MDP | live triples | {' | '.join(TARGETS)} |\n|---|--:|---|---|---|")
    with threadpool_limits(options.threads):
        for row in measure(options, tally):
            rows.append(row)
            if row.target == TARGETS[-1]:
                cells = " | ".join(map(_cell, rows[-len(TARGETS) :]))
                print(f"| {row.label} | {row.triples:,} | {cells} |", flush=True)

    print(f"\n| peer | {' | '.join(VERDICTS)} |\n|---|{'--:|' * len(VERDICTS)}")
    for peer in PEERS:
        print(f"| {peer} | {' | '.join(str(tally[peer][verdict]) for verdict in VERDICTS)} |")
    compared = [row for row in rows if row.peer]
    print(f"\nGeometric mean over {len(compared)} of {len(rows)} instances: {_mean(compared):.1f}")
    for name in TARGETS:
        print(f"  {name}: {_mean([row for row in compared if row.target == name]):.1f}")
    if slow := [row for row in compared if row.theirs > SLOW_PEER]:
        row = min(slow, key=lambda row: row.theirs / row.ours)
        print(f"Least where the peer takes over 20 ms: {row.label}, {row.target}: {_cell(row)}")
    for row in compared:
        if row.ours > row.theirs:
            print(f"Slower: {row.label}, {row.target}: {_cell(row)}")
    if options.figure:
        from benchmarks.flow.figure import draw

        draw(compared, options.figure)


if __name__ == "__main__":
    main()
