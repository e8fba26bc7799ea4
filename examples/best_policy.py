"""Four best-policy algorithms above the lower bound: python examples/best_policy.py [FILE]"""

import sys

import phistar
from phistar.app.render.figures import check_plot_path, style

# The first action decides the chance of the state that pays more.
MDP = phistar.MDP.from_arrays(
    [[[0.55, 0.45], [0.45, 0.55]], [[0.5, 0.5], [0.5, 0.5]]],
    [[0.05, 0], [1, 0.5]],
    horizon=2,
    layout="state_first",
)
DELTA = 0.1
TITLES = {"principle": "PRINCIPLE", "pedel": "PEDEL", "moca": "MOCA", "bpi_ucrl": "BPI-UCRL"}
BOUND = "bpi_lower_bound"


def measure(algorithm, epsilon, bonus_scale):
    """The mean stopping time, and whether the lower bound binds these runs."""
    slow = algorithm in ("principle", "pedel") and bonus_scale == 1  # and their runs vary little
    result = phistar.simulate(
        MDP,
        algorithm,
        epsilon=epsilon,
        delta=DELTA,
        bonus_scale=bonus_scale,
        runs=1 if slow else 10,
        max_episodes=10**10,
        time_limit=86_400,
    )
    binds = BOUND in result.bounds and result.bounds[BOUND].status != "not_applicable"
    return result.summary.mean, binds


def main(path="best_policy.png", epsilons=(0.45, 0.33, 0.24), scales=(1, 0.1)):
    check_plot_path(path)
    answers = (phistar.analyze(MDP, quantities=BOUND, epsilon=e, delta=DELTA) for e in epsilons)
    bounds = [answer[BOUND].value for answer in answers]
    print(BOUND, *map("{}: {:.3g}".format, epsilons, bounds), sep="; ")
    with style.paper_style():
        figure = style.new_figure(3.2, width=6.5)
        panels = figure.subplots(1, len(scales), sharey=True, squeeze=False)[0]
        for axes, scale in zip(panels, scales, strict=True):
            for (algorithm, title), look in zip(TITLES.items(), style.SERIES, strict=False):
                times, binds = zip(*(measure(algorithm, e, scale) for e in epsilons), strict=True)
                heading = f"{title}, bonus_scale {scale}, {'bound' if all(binds) else 'not bound'}"
                print(heading, *map("{}: {:.3g}".format, epsilons, times), sep="; ", flush=True)
                look = look | {"linestyle": "-", "mfc": None if all(binds) else "w"}
                axes.plot(epsilons, times, label=title, **look)
            axes.plot(epsilons, bounds, "k--", label="lower bound")
            axes.set(xscale="log", yscale="log", xlabel=r"$\varepsilon$")
            axes.set_title("the papers' constants" if scale == 1 else f"bonuses times {scale}")
            axes.set_xticks(epsilons, map(str, epsilons))
            axes.set_xticks([], minor=True)
            axes.grid()
        first = panels[0]
        first.set_ylabel("episodes to stop")
        first.plot([], [], "o", color=style.GREY, label="filled: the bound binds")
        first.plot([], [], "o", color=style.GREY, mfc="w", label="hollow: it does not")
        figure.legend(*first.get_legend_handles_labels(), loc="outside right center")
    style.save(figure, path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
