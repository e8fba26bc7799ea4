"""Time per episode of the learners, through `phistar.simulate` on one thread.

"As in the authors' code" are the settings of the RF-UCRL paper's published code: slip 0.05, counts
pooled over stages, no clipping and no √2 in the bonus. Every episode is then a full backward pass.
"""

import time

import numpy as np

import phistar

REPEATS = 2
UNREACHED = {"epsilon": 1e-6, "delta": 0.1, "runs": 1, "threads": 1, "time_limit": 600}
UNREACHED |= {"bounds": False}
AUTHORS = "as in the authors' code"


def cases():
    """(MDP, its name, algorithm, name of the settings, options, episodes)."""
    chain, their_chain = (
        phistar.MDP.from_catalog("double_chain", {"length": 31, "slip": slip}, horizon=20)
        for slip in (0.1, 0.05)
    )
    name = "DoubleChain, L=31, H=20"
    pooled = {"pooled_counts": True}
    unclipped = pooled | {"clip": False, "bonus_scale": 0.5**0.5}
    yield their_chain, name, "rf_ucrl", AUTHORS, unclipped, 200_000
    yield their_chain, name, "bpi_ucrl", AUTHORS, pooled, 10_000
    # Past its first 500,000 episodes, RF-UCRL's bounds are below the clip and move.
    yield chain, name, "rf_ucrl", "defaults", {}, 2_000_000
    yield chain, name, "bpi_ucrl", "defaults", {}, 50_000
    for algorithm in ("rf_express", "bpi_ucbvi", "ucbvi"):
        yield chain, name, algorithm, "defaults", {}, 500_000
    yield chain, name, "pce", "exact reachability", {"exact_reachability": True}, 50_000
    for algorithm, episodes in (("covgame", 50_000), ("indicator", 500_000), ("policy", 2_000_000)):
        yield chain, name, algorithm, "defaults", {"target": 1e9}, episodes
    yield phistar.MDP.from_catalog("deep_sea"), "deep_sea", "eprl", "defaults", {}, 100_000
    for algorithm in ("principle", "moca", "rf_rl_explore"):
        yield chain, name, algorithm, "defaults", {}, 50_000
    for algorithm in ("random", "generative"):
        yield chain, name, algorithm, "defaults", {}, 500_000
    # PEDEL cannot list DoubleChain's policies. These have 32 and 8,192, and all of them tie.
    for horizon in (3, 7):
        mixing = [[[0.8, 0.2], [0.3, 0.7]], [[0.5, 0.5], [0.4, 0.6]]]
        small = phistar.MDP.from_arrays(mixing, np.full((2, 2), 0.5), horizon=horizon)
        name = f"S=A=2, H={horizon}"
        yield small, name, "covgame", "defaults", {"target": 1e9}, 1_000_000
        for algorithm in ("principle", "moca", "pedel", "rf_rl_explore"):
            yield small, name, algorithm, "defaults", {}, 1_000_000
    name = "DoubleChain, L=31, H=20"
    yield chain, name, Idle, "actions; all of it is overhead", {}, 50_000
    yield chain, name, IdleAtRandom, "probabilities; all of it is overhead", {}, 50_000


class Idle:
    """A user's learner with no code of its own to speak of."""

    def __init__(self, told):
        self.played = np.ones((told.horizon, told.states), int)

    def policy(self):
        return self.played

    def record(self, steps):
        pass

    recommend = policy


class IdleAtRandom(Idle):
    def __init__(self, told):
        self.played = np.full(told.available.shape, 1 / told.actions)


def microseconds(mdp, algorithm, options, episodes):
    """The best of a few whole calls, with their set-up and scoring."""
    phistar.simulate(mdp, algorithm, max_episodes=1, **UNREACHED, **options)
    best = float("inf")
    for _ in range(REPEATS):
        began = time.perf_counter()
        result = phistar.simulate(mdp, algorithm, max_episodes=episodes, **UNREACHED, **options)
        best = min(best, time.perf_counter() - began)
    played = result.runs[0].episodes
    return played, best / played * 1e6


def main():
    print("| MDP | algorithm | settings | episodes | µs an episode |")
    print("|---|---|---|---:|---:|")
    for mdp, name, algorithm, settings, options, episodes in cases():
        played, each = microseconds(mdp, algorithm, options, episodes)
        shown = f"`{algorithm}`" if isinstance(algorithm, str) else "the user's own"
        print(f"| {name} | {shown} | {settings} | {played:,} | {each:.3g} |", flush=True)


if __name__ == "__main__":
    main()
