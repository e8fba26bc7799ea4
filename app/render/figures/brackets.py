"""Brackets as rows on a log axis: the chains of bounds, and stopping times beside theirs."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phistar.app.render.figures.style import (
    BLUE,
    GREY,
    VERMILION,
    literal,
    log_axis,
    new_figure,
    short_unit,
    typeset,
)
from phistar.app.schema.answer import Analysis, QuantityAnswer
from phistar.app.schema.simulate import Simulation
from phistar.solvers.errors import InputError
from phistar.solvers.learners.table import ALGORITHMS

_ROW_HEIGHT, _AXIS_HEIGHT = 0.24, 0.45  # inches
_MOST_BOUNDS = 12
_LABELS = {
    "coverage_max_stage": r"largest stage, $\mathrm{max}_h\, \Sigma\, c_h$",
    "coverage": r"optimal, $\varphi^{\!\star\!}(c)$",
    "coverage_stagewise": r"by stage, $\Sigma_h\, \varphi^{\!\star\!}(c_h)$",
    "coverage_reachability": r"by triple, $\Sigma\, c/W$",
    "behavior_coverage": "behaviour policy",
    "coverability": "coverability",
    "concentrability": r"concentrability, $\varphi^{\!\star\!}(W)$",
    "behavior_all_policy": "behaviour policy",
    "coverage_episodes_lower": r"lower bound, $(1-\delta)\,\varphi^{\!\star\!}(c)$",
}
_CHAINS = {
    "episodes to cover the target $c$": (
        *("coverage_max_stage", "coverage", "coverage_stagewise"),
        *("coverage_reachability", "behavior_coverage"),
    ),
    "all-policy coefficient": ("coverability", "concentrability", "behavior_all_policy"),
}
_OPTIMA = ("coverage", "concentrability")


def draw_bounds(analysis: Analysis) -> Figure:
    chains = {
        unit: chain
        for unit, names in _CHAINS.items()
        if (chain := {name: analysis[name] for name in names if name in analysis.quantities})
    }
    if not chains:
        raise InputError(
            "The figure of bounds needs coverage, concentrability or one of their bounds. Add "
            "them to quantities."
        )
    rows = [len(chain) for chain in chains.values()]
    figure = new_figure(_ROW_HEIGHT * sum(rows) + (_AXIS_HEIGHT + 0.05) * len(rows))
    panels = figure.subplots(len(rows), squeeze=False, height_ratios=rows)[:, 0]
    for axes, (unit, chain) in zip(panels, chains.items(), strict=True):
        _draw_rows(axes, [_LABELS[name] for name in chain], chain)
        axes.set_xlabel(unit)
    return figure


def draw_stopping_times(simulation: Simulation) -> Figure:
    # A rate is no number of episodes, so it has no place on this axis.
    counts = [
        (name, bound)
        for name, bound in simulation.bounds.items()
        if short_unit(bound.unit) == "episodes" and bound.status != "not_applicable"
    ]
    bounds = dict(counts[:_MOST_BOUNDS])
    labels = [_LABELS.get(name, bound.kind.replace("_", " ")) for name, bound in bounds.items()]
    episodes = np.array([run.episodes for run in simulation.runs], float).clip(1)
    stopped = np.array([run.stopped for run in simulation.runs], bool)

    figure = new_figure(0.34 * (len(bounds) + 1) + _AXIS_HEIGHT + 0.25)
    axes = figure.subplots()
    algorithm = ALGORITHMS.get(simulation.algorithm)
    measured = algorithm.title if algorithm else literal(simulation.algorithm)
    _draw_rows(axes, [measured, *labels], bounds, episodes.tolist())
    spread = np.linspace(-0.28, 0.28, episodes.size + 2)[1:-1]
    for shown, label, look in (
        (stopped, "stopped", {"marker": "o", "color": BLUE, "markeredgewidth": 0, "alpha": 0.7}),
        (~stopped, "cut off", {"marker": ">", "color": VERMILION, "markerfacecolor": "none"}),
    ):
        if shown.any():
            label = f"{shown.sum():,} of {episodes.size:,} runs {label}"
            axes.plot(episodes[shown], spread[shown], linestyle="", label=label, **look)
    if episodes.size:
        figure.legend(loc="outside upper right", ncols=2, handlelength=1)
    if median := simulation.summary.quantiles.get("0.5"):
        _write_over(axes, f"median {typeset(median)}", median, -0.2)
        axes.set_ylim(top=-0.9)
    axes.set_xlabel("episodes")
    return figure


def _draw_rows(
    axes: Axes,
    labels: Sequence[str],
    brackets: Mapping[str, QuantityAnswer],
    other_numbers: Sequence[float] = (),
) -> None:
    """The brackets take the last rows."""
    ends = [end for bracket in brackets.values() for end in (bracket.lower, bracket.upper)]
    left, right = log_axis(axes.xaxis, [*ends, *other_numbers], margins=(0.12, 0.12))
    axes.set_ylim(len(labels) - 0.5, -0.6)
    axes.set_yticks(range(len(labels)), labels)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="y")
    for row, (name, bracket) in enumerate(brackets.items(), len(labels) - len(brackets)):
        colour = VERMILION if name in _OPTIMA else GREY
        low = right if bracket.status == "infinite" else max(bracket.lower or 0, left)
        high = right if bracket.upper is None else max(bracket.upper, left)
        if bracket.status == "bounded":
            axes.plot([low, high], [row, row], color=colour, linewidth=1.6)
        for end in {low, high} if bracket.status == "bounded" else {high}:
            inside = "|" if bracket.status == "bounded" else "D" if name in _OPTIMA else "o"
            marker = {left: "<", right: ">"}.get(end, inside)
            size = 6 if marker == "|" else 4
            axes.plot(end, row, marker=marker, markersize=size, color=colour, clip_on=False)
        _write_over(axes, _caption(bracket), low**0.5 * high**0.5, row)


def _write_over(axes: Axes, text: str, x: float, row: float) -> None:
    """Near an end of the axis, the text is pushed inwards."""
    left, right = np.log(axes.get_xlim())
    place = (np.log(x) - left) / (right - left)
    side = "left" if place < 0.15 else "right" if place > 0.85 else "center"
    axes.annotate(
        text,
        (x, row),
        ({"left": -4, "center": 0, "right": 4}[side], 4),
        textcoords="offset points",
        horizontalalignment=side,
        fontsize=7.5,
        annotation_clip=False,
    )


def _caption(bracket: QuantityAnswer) -> str:
    if bracket.value is not None:
        return typeset(bracket.value)
    if bracket.status == "infinite":
        return r"$\infty$"
    low = "?" if bracket.lower is None else typeset(bracket.lower, ROUND_FLOOR)
    high = "?" if bracket.upper is None else typeset(bracket.upper, ROUND_CEILING)
    return f"{low} to {high}"
