"""RF-UCRL against BPI-UCRL on DoubleChain: python examples/double_chain.py [FILE]

Redraws Figure 2(c, d) of Kaufmann et al., "Adaptive Reward-Free Exploration" (ALT 2021).
"""

import sys

import numpy as np

import phistar
from phistar.app.render.figures import check_plot_path, style

# Values of ε/H, and some of the published bars, read off the figure.
LEVELS = {"rf_ucrl": np.linspace(0.45, 0.95, 6), "bpi_ucrl": np.geomspace(0.1, 0.8, 7)}
PUBLISHED = {"rf_ucrl": {0.45: 1.4e6, 0.95: 2.6e5}, "bpi_ucrl": {0.15: 250, 0.45: 50}}
TITLES = {"rf_ucrl": "RF-UCRL", "bpi_ucrl": "BPI-UCRL"}
# The slip and options of the paper's text, and of the authors' code, whose bonus has no √2.
VARIANTS = [
    ("rf_ucrl", "as in the text", 0.1, {}),
    (
        "rf_ucrl",
        "as in the code",
        0.05,
        {"pooled_counts": True, "clip": False, "bonus_scale": 0.5**0.5},
    ),
    ("bpi_ucrl", "as in the text", 0.1, {}),
    ("bpi_ucrl", "as in the code", 0.05, {"pooled_counts": True}),
]


def stopping_times(mdp, algorithm, options, runs):
    """Neither algorithm's play depends on ε, so a run's trace gives its time for every larger ε."""
    accuracies = LEVELS[algorithm] * mdp.horizon
    result = phistar.simulate(
        mdp,
        algorithm,
        epsilon=accuracies[0],
        delta=0.1,
        runs=runs,
        max_episodes=10**9,
        time_limit=86_400,
        bounds=False,
        **options,
    )
    times = []
    for run in result.runs:
        reached = np.minimum.accumulate(run.trace.statistic)
        logs = np.interp(-np.log(accuracies), -np.log(reached), np.log1p(run.trace.episodes))
        times.append(np.expm1(logs))
    return np.mean(times, axis=0)


def main(path="double_chain.png", length=31, horizon=20, runs=3):
    check_plot_path(path)
    with style.paper_style():
        figure = style.new_figure(3.0, width=5.2)
        axes = figure.subplots()
        for algorithm, variant, slip, options in VARIANTS:
            parameters = {"length": length, "slip": slip}
            mdp = phistar.MDP.from_catalog("double_chain", parameters, horizon=horizon)
            times = stopping_times(mdp, algorithm, options, runs)
            label = f"{TITLES[algorithm]}, {variant}"
            print(label, *map("{:.2f}: {:.3g}".format, LEVELS[algorithm], times), sep="; ")
            look = style.SERIES[algorithm == "bpi_ucrl"] | {"linestyle": "--" if options else "-"}
            axes.plot(LEVELS[algorithm], times, label=label, mfc="w" if options else None, **look)
        for (algorithm, bars), look in zip(PUBLISHED.items(), style.SERIES, strict=False):
            label = f"{TITLES[algorithm]}, published"
            marker = "x" if algorithm == "rf_ucrl" else "+"
            axes.plot(bars.keys(), bars.values(), marker, ms=7, color=look["color"], label=label)
        axes.plot(
            [0.1, 0.4], [1e7, 1e7 / 16], ":", color=style.GREY, label=r"slope of $1/\varepsilon^2$"
        )
        axes.set(xscale="log", yscale="log", xlabel=r"$\varepsilon/H$", ylabel="episodes to stop")
        ticks = [0.1, 0.2, 0.3, 0.5, 0.7, 1]
        axes.set_xticks(ticks, map(str, ticks))
        axes.set_xticks([], minor=True)
        axes.grid()
        figure.legend(loc="outside right center")
    style.save(figure, path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
