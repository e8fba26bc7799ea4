"""What four explorers learn of DoubleChain: python examples/estimation_error.py [FILE]

Redraws Figure 2(a, b) of Kaufmann et al., "Adaptive Reward-Free Exploration" (ALT 2021), with the
settings of the authors' code.
"""

import sys

import numpy as np

import phistar
from phistar.app.render.figures import check_plot_path, style

LENGTH, HORIZON, SLIP, DELTA = 31, 20, 0.05, 0.1
EPISODES = [round(10**power / HORIZON) for power in (2, 2.5, 3, 3.5, 4, 4.5)]
VISITS_AFTER = 5000 // HORIZON
FIRST_THRESHOLD = np.log(2 * LENGTH * 2 * HORIZON / DELTA) + LENGTH - 1  # the paper's β(0)
EXPLORERS = {
    "uniform play": {"algorithm": "random"},
    "generative model": {"algorithm": "generative"},
    "RF-UCRL": {"algorithm": "rf_ucrl", "clip": False, "bonus_scale": 0.5**0.5},
    "BPI-UCRL, β ≈ 1": {"algorithm": "bpi_ucrl", "bonus_scale": FIRST_THRESHOLD**-0.5},
    "BPI-UCRL, the paper's β": {"algorithm": "bpi_ucrl"},
}
# Read off the figure.
PUBLISHED = {
    "random": [2.43, 2.53, 2.53, 2.40, 2.17, 2.00],
    "generative": [0.887, 0.475, 0.243, 0.165, 0.090, 0.052],
    "rf_ucrl": [2.41, 2.37, 0.332, 0.147, 0.080, 0.045],
    "bpi_ucrl": [2.46, 2.40, 0.248, 0.103, 0.045, 0.023],
}


def double_chain():
    rewards = np.zeros((LENGTH, 2))
    rewards[-1] = SLIP, 1 - SLIP  # for staying in the last state
    parameters = {"length": LENGTH, "slip": SLIP}
    return phistar.MDP.from_catalog(
        "double_chain", parameters, horizon=HORIZON, rewards=rewards, discount=0.99
    )


def measure(explorer, runs):
    """The mean |V̂* − V*| at each checkpoint, and the mean visits by state."""
    mdp = double_chain()
    shared = explorer | {"pooled_counts": True, "epsilon": 1e-9, "delta": DELTA, "runs": runs}
    shared |= {"bounds": False, "time_limit": 86_400}
    long = phistar.simulate(mdp, checkpoints=EPISODES, max_episodes=EPISODES[-1], **shared)
    short = phistar.simulate(mdp, include="counts", max_episodes=VISITS_AFTER, **shared)
    visits = np.mean([run.counts for run in short.runs], axis=0).sum(axis=(0, 2))
    return np.array([point.value_error for point in long.summary.checkpoints]), visits


def main(path="estimation_error.png", runs=48):
    check_plot_path(path)
    transitions = HORIZON * np.array(EPISODES)
    with style.paper_style():
        figure = style.new_figure(3.0, width=6.5)
        left, right = figure.subplots(1, 2)
        for (label, explorer), look in zip(EXPLORERS.items(), style.SERIES, strict=False):
            errors, visits = measure(explorer, runs)
            published = PUBLISHED[explorer["algorithm"]]
            points = transitions, errors, errors / published
            print(label, *map("{}: {:.3g} ({:.2f} of the published)".format, *points), sep="; ")
            left.plot(transitions, errors, label=label, **look)
            right.plot(np.where(visits > 0, visits, np.nan), **look | {"markersize": 2.5})
        for published, look in zip(PUBLISHED.values(), style.SERIES, strict=False):
            left.plot(transitions, published, "x", ms=5, color=look["color"])
        left.plot([], [], "x", ms=5, color=style.GREY, label="published")
        left.set(xscale="log", yscale="log", xlabel="transitions", ylabel=r"$|\hat V^* - V^*|$")
        right.set(
            yscale="log", xlabel="state", ylabel=f"visits in {VISITS_AFTER * HORIZON:,} transitions"
        )
        left.grid()
        right.grid()
        figure.legend(loc="outside upper center", ncols=3)
    style.save(figure, path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
