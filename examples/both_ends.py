"""Both bounds and two learners against ε, on RiverSwim: python examples/both_ends.py [FILE]"""

import sys

import phistar
from phistar.app.render.figures import check_plot_path, style

BOUNDS = {"bpi_upper_bound": "upper bound (0.9 quantile)", "bpi_lower_bound": "lower bound (mean)"}
LEARNERS = {"bpi_ucrl": ("BPI-UCRL", 1), "plan_and_check": ("plan and check", 8)}


def main(path="both_ends.png", epsilons=(0.3, 0.2, 0.1, 0.05), horizon=10):
    check_plot_path(path)
    mdp, series = phistar.MDP.from_catalog("river_swim", horizon=horizon), {}
    for name, (title, runs) in LEARNERS.items():
        options = {"runs": runs, "max_episodes": 10**9, "time_limit": 3600, "bounds": False}
        series[title] = [
            phistar.simulate(mdp, name, epsilon=e, **options).summary.mean for e in epsilons
        ]
    answers = [phistar.analyze(mdp, quantities=list(BOUNDS), epsilon=e) for e in epsilons]
    for name, title in BOUNDS.items():
        series[title] = [answer[name].value for answer in answers]
    with style.paper_style():
        figure = style.new_figure(3.2, width=6.5)
        axes = figure.subplots()
        for (title, episodes), look in zip(series.items(), style.SERIES, strict=False):
            print(title, *map("{}: {:.3g}".format, epsilons, episodes), sep="; ")
            dashes = "--" if title in BOUNDS.values() else "-"
            axes.plot(epsilons, episodes, label=title, **look | {"linestyle": dashes})
        axes.set(xscale="log", yscale="log", xlabel=r"$\varepsilon$", ylabel="episodes")
        axes.set_title(f"RiverSwim, H = {horizon}, δ = 0.05")
        axes.set_xticks(epsilons, map(str, epsilons))
        axes.set_xticks([], minor=True)
        axes.grid()
        figure.legend(loc="outside right center")
    style.save(figure, path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
