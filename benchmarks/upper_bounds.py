"""The upper bounds beside the lower ones, and the learner `plan_and_check`.

BPI-UCRL needs minutes to stop on most of these MDPs. Where it is cut off, a ratio is only "over".
"""

import argparse
import time
from functools import partial
from statistics import geometric_mean

import phistar
from phistar import MDP
from phistar.app.core.warmup import warm_up

EPSILON, DELTA = 0.1, 0.05
ACCURACY = {"epsilon": EPSILON, "delta": DELTA}
LOWER = ["bpi_lower_bound", "noisy_bpi_lower_bound"]
UPPER = ["bpi_upper_bound", "noisy_bpi_upper_bound"]
GROUPS = {
    "the first five": [
        ("double chain, length 7", "double_chain", {"length": 7}, 6),
        ("RiverSwim", "river_swim", {}, 10),
        ("Garnet", "garnet", {}, 8),
        ("FrozenLake 4x4", "frozen_lake", {}, 20),
        ("double chain", "double_chain", {}, 20),
    ],
    "the other five": [
        ("gridworld 4x4", "gridworld", {"size": 4}, 10),
        ("windy DeepSea 6", "deep_sea", {"size": 6, "windy": True}, 6),
        ("ergodic", "ergodic", {}, 6),
        ("Garnet, 10 states, 5 actions", "garnet", {"states": 10, "actions": 5, "seed": 7}, 5),
        ("Domingues et al.'s tree", "minimax_hard", {}, 9),
    ],
}
LARGE = "FrozenLake 8x8", "frozen_lake", {"map": "8x8"}, 100
LEARNER_RUNS, FAILURE_RUNS = 8, 1000
JUMP = 0.01  # the chance of the hidden jump


def show(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*titles):
    print()
    show(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def timed(action, *given, **options):
    began = time.perf_counter()
    result = action(*given, **ACCURACY, **options)
    return result, time.perf_counter() - began


def bounds_row(title, family, parameters, horizon):
    """Prints it, and returns both ratios."""
    mdp = MDP.from_catalog(family, parameters, horizon=horizon)
    upper, seconds = timed(phistar.analyze, mdp, quantities=UPPER)
    lower, cells, ratios = phistar.analyze(mdp, quantities=LOWER, **ACCURACY), [], []
    for low, high in zip(LOWER, UPPER, strict=True):
        least, most = lower[low].value, upper[high].value
        ratios.append(most / least)
        cells += [f"{least:,.1f}", f"{most:,.0f}", f"{ratios[-1]:,.1f}"]
    show(title, str(horizon), *cells, f"{seconds:.2f}")
    return ratios


def bounds():
    header("MDP", "H", "lower", "upper", "ratio", "noisy: lower", "upper", "ratio", "seconds")
    for group, instances in GROUPS.items():
        ratios = [bounds_row(*instance) for instance in instances]
        plain, noisy = (f"**{geometric_mean(each):.1f}**" for each in zip(*ratios, strict=True))
        show(f"geometric mean of {group}", "", "", "", plain, "", "", noisy, "")
    bounds_row(*LARGE)


def learner_row(peer_seconds, title, family, parameters, horizon):
    """Prints it, and returns the ratio and whether BPI-UCRL stopped."""
    mdp = MDP.from_catalog(family, parameters, horizon=horizon)
    options = {"threads": 1, "bounds": False, "max_episodes": 10**9}
    ours, seconds = timed(
        phistar.simulate, mdp, "plan_and_check", runs=LEARNER_RUNS, time_limit=600, **options
    )
    peer, _ = timed(phistar.simulate, mdp, "bpi_ucrl", runs=1, time_limit=peer_seconds, **options)
    mean, (run,) = ours.summary.mean, peer.runs
    over, ratio = "" if run.stopped else "over ", run.episodes / mean
    cells = f"{mean:,.0f}", f"{seconds / LEARNER_RUNS:.2f}", f"{over}{run.episodes:,}"
    show(title, str(horizon), *cells, f"{over}{ratio:,.1f}")
    return ratio, run.stopped


def learner(peer_seconds):
    header("MDP", "H", "`plan_and_check`", "seconds a run", "`bpi_ucrl`", "ratio")
    for group, instances in GROUPS.items():
        rows = [learner_row(peer_seconds, *instance) for instance in instances]
        ratios, stopped = zip(*rows, strict=True)
        mean = f"{'' if all(stopped) else 'over '}**{geometric_mean(ratios):.0f}**"
        show(f"geometric mean of {group}", "", "", "", "", mean)


def hidden_jump(chance):
    """Action 0 pays a sure ε. Action 1 pays only after a jump to state 2.

    With a chance of JUMP, action 0 loses 1.01·ε. A rare start keeps state 2 live at any chance.
    """
    rows = [[0, 0, 1, 1], [0, 1, 1, 1 - chance], [0, 1, 2, chance], [1, 0, 1, 1], [2, 0, 2, 1]]
    rewards = [[0, 0, EPSILON], [2, 0, 2.01 * EPSILON / JUMP]]
    start = [1 - 1e-9, 0, 1e-9]
    return MDP.from_sparse(rows, sparse_rewards=rewards, horizon=2, initial=start)


def failures():
    header("guess", "runs", "stopped", "failures", "mean episodes")
    options = {"runs": FAILURE_RUNS, "threads": 1, "bounds": False, "time_limit": 600, **ACCURACY}
    for title, guess in ("none", None), ("without the jump", hidden_jump(0)):
        found = phistar.simulate(
            hidden_jump(JUMP), "plan_and_check", guess=guess, **options
        ).summary
        counts = found.runs, found.stopped, found.failures, found.mean_at_least
        show(title, *(f"{count:,.0f}" for count in counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["bounds", "learner", "failures"])
    parser.add_argument("--peer-seconds", type=float, default=4, help="for each run of BPI-UCRL")
    asked = parser.parse_args()
    warm_up()
    parts = {
        "bounds": bounds,
        "learner": partial(learner, asked.peer_seconds),
        "failures": failures,
    }
    for name in [asked.part] if asked.part else parts:
        parts[name]()


if __name__ == "__main__":
    main()
