"""Covering with confidence, the Collector against `indicator`, and the measures of hardness."""

import time
from functools import partial

import gymnasium
import numpy as np

from benchmarks.flow.instances import catalogued, taxi
from benchmarks.timing import best_time
from phistar import MDP, Collector, analyze, simulate
from phistar.app.core.warmup import warm_up

LAKE = "FrozenLake 4x4, H = 20", catalogued("frozen_lake", 20)
TAXI = "Taxi, H = 200", taxi(200, rainy=False)
CONFIDENT = (
    (*LAKE, 1),
    (*LAKE, 100),
    ("FrozenLake 8x8, H = 100", catalogued("frozen_lake", 100, map="8x8"), 1),
    (*TAXI, 1),
    (*TAXI, 100),
    ("rainy Taxi, H = 200", taxi(200, rainy=True), 1),
)
COLLECTING = (
    (*LAKE, False, 200),
    (*LAKE, True, 200),
    ("double chain, H = 20", catalogued("double_chain", 20), False, 50),
)
HARDNESS = (
    "lookahead",
    "planning_window",
    "effective_horizon",
    "gap_sum",
    "environmental_norm",
    "bpi_ucrl_instance",
)


def value(fields, name, **options):
    return analyze(MDP.from_fields(**fields), quantities=name, **options)[name].value


def collect(mdp, pooled, seed):
    """The episodes, and the seconds spent inside the collector. The MDP starts in one state."""
    collector, random = Collector(mdp, pooled=pooled, seed=seed), np.random.default_rng(seed)
    below = mdp.to_arrays()[0].cumsum(axis=2)
    ended = mdp.table.terminal if mdp.table.terminal is not None else np.zeros(mdp.states, bool)
    began, playing = time.perf_counter(), 0.0
    while not collector.done:
        policy, state, steps = collector.policy(), mdp.table.start_state[0], []
        playing -= time.perf_counter()
        while len(steps) < mdp.horizon and not ended[state]:
            steps.append((state, policy[len(steps), state].argmax()))
            state = below[steps[-1]].searchsorted(random.random(), "right")
        playing += time.perf_counter()
        collector.record(steps)
    return collector.episodes, time.perf_counter() - began - playing


def mean(episodes):
    return f"{np.mean(episodes):.1f} ± {np.std(episodes, ddof=1) / np.sqrt(len(episodes)):.1f}"


def main():
    warm_up()
    print("| MDP | target | `coverage` | `coverage_confident` | seconds |\n|---|--:|--:|--:|--:|")
    for label, fields, target in CONFIDENT:
        seconds, episodes = best_time(partial(value, fields, "coverage_confident", target=target))
        expected = value(fields, "coverage", target=target)
        print(f"| {label} | {target} | {expected:,.0f} | {episodes:,.0f} | {seconds:.2f} |")

    print("\nMean episodes for a target of 1, with their standard errors.\n")
    print("| MDP | runs | fewest possible | `Collector` | `indicator` | ms an episode |")
    print("|---|--:|--:|--:|--:|--:|")
    for label, fields, pooled, runs in COLLECTING:
        mdp = MDP.from_fields(**fields)
        episodes, seconds = np.transpose([collect(mdp, pooled, seed) for seed in range(runs)])
        rival = simulate(mdp, "indicator", known_transitions=True, runs=runs).runs
        print(
            f"| {label}{', pooled' * pooled} | {runs} "
            f"| {value(fields, 'coverage_pooled' if pooled else 'coverage'):.1f} "
            f"| {mean(episodes)} | {'' if pooled else mean([run.episodes for run in rival])} "
            f"| {1000 * seconds.sum() / episodes.sum():.2f} |"
        )

    print(f"\n| {TAXI[0]} | value | seconds |\n|---|--:|--:|")
    rewarded = MDP.from_gymnasium(gymnasium.make("Taxi-v4"), horizon=200)
    for name in HARDNESS:
        seconds, answer = best_time(partial(analyze, rewarded, quantities=name))
        print(f"| `{name}` | {answer[name].value:.6g} | {seconds:.2f} |")


if __name__ == "__main__":
    main()
