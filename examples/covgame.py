"""CovGame, the indicator baseline and uniform play beside φ*: python examples/covgame.py [FILE]"""

import sys

import phistar
from phistar.app.render.figures import check_plot_path, style

PLAYERS = {
    "CovGame": {"algorithm": "covgame"},
    "indicator baseline": {"algorithm": "indicator"},
    "uniform play": {"algorithm": "policy", "policy": "uniform"},
    "CovGame, known transitions": {"algorithm": "covgame", "known_transitions": True},
}


def ratio_to_phi_star(mdp, visits, player):
    runs = max(4, min(100, 10_000 // visits))  # long runs vary little
    result = phistar.simulate(
        mdp, target=visits, runs=runs, max_episodes=10**9, time_limit=86_400, **player
    )
    return result.summary.mean / result.bounds["coverage"].value


def main(path="covgame.png", targets=(1, 10, 100, 300, 1000, 3000, 10_000, 100_000)):
    check_plot_path(path)
    mdp = phistar.MDP.from_catalog("double_chain", {"length": 7}, horizon=6)
    with style.paper_style():
        figure = style.new_figure(2.6, width=5.2)
        axes = figure.subplots()
        for (label, player), look in zip(PLAYERS.items(), style.SERIES, strict=False):
            ratios = [ratio_to_phi_star(mdp, visits, player) for visits in targets]
            print(label, *map("{}: {:.2f}".format, targets, ratios), sep="; ")
            axes.plot(targets, ratios, label=label, **look)
        axes.axhline(1, color=style.GREY, linewidth=0.7, zorder=1, label=r"$\varphi^*(c)$")
        axes.set(xscale="log", xlabel="visits asked of every live triple", ylim=(0, None))
        axes.set_ylabel(r"mean episodes / $\varphi^*(c)$")
        axes.grid()
        figure.legend(loc="outside right center")
    style.save(figure, path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
