"""A simulation: its stopping times beside their bounds, and its errors against the episodes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from phistar.app.render.figures.brackets import draw_rows, write_over
from phistar.app.render.figures.curves import Plotted, Series, draw_lines, legend_of, scale
from phistar.app.render.figures.notes import left_out, quantity_notes
from phistar.app.render.figures.style import GREY, MEASURED, log_axis, stacked
from phistar.app.render.figures.words import add_legend, add_notes, distinct, typeset
from phistar.app.render.heading import facts, heading
from phistar.app.render.quantities import counts_episodes, how_found, warnings_of
from phistar.app.schema.answer import QuantityAnswer
from phistar.app.schema.simulate import Simulation
from phistar.solvers.errors import InputError
from phistar.solvers.learners.registry import ALGORITHMS

ERRORS = {"error": "mean true error", "value_error": r"mean $|\hat V^\star - V^\star|$"}
_MOST_BOUNDS = 12
_ROW_HEIGHT, _CURVES_HEIGHT = 0.34, 1.2  # inches


def draw_simulation(simulation: Simulation) -> Figure:
    if not any(run.began for run in simulation.runs):
        raise InputError("No run began, so there is nothing to draw. Raise time_limit.")
    stops = simulation.statistic.threshold is not None
    names = [name for name, bound in simulation.bounds.items() if stops and counts_episodes(bound)]
    names = names[:_MOST_BOUNDS]
    bounds = {n: b for n in names if (b := simulation.bounds[n]).status != "not_applicable"}
    looks = MEASURED, MEASURED | {"color": GREY, "markerfacecolor": "white"}
    errors = [
        Series(ERRORS[kind], look, readings)
        for kind, look in zip(ERRORS, looks, strict=True)
        if (not stops or simulation.summary.checkpoints)
        and (readings := [*error_readings(simulation, kind)])
    ]
    heights = [_ROW_HEIGHT * (len(bounds) + 1)] * stops
    figure, panels = stacked(heights + [_CURVES_HEIGHT] * (bool(errors) or not stops))
    keys = _draw_stopping_times(panels[0], simulation, bounds) if stops else []
    if errors:
        draw_errors(panels[-1], errors, "error")
    add_legend(figure, keys + legend_of(errors))
    notes = [f"{heading(facts(simulation))}.", *warnings_of(simulation)]
    notes += [f"The true error is the {simulation.error_name}."] * bool(errors)
    notes += left_out([name for name in simulation.bounds if name not in names])
    add_notes(figure, notes + how_found([bounds]) + quantity_notes(simulation.bounds, names))
    return figure


def error_readings(simulation: Simulation, kind: str) -> Iterator[tuple[float, Plotted]]:
    """Means over the runs at each checkpoint, or without any, at the end of the budget."""
    summary = simulation.summary
    for checkpoint in summary.checkpoints or ():
        if (error := getattr(checkpoint, kind)) is not None and checkpoint.episodes:
            yield checkpoint.episodes, Plotted.exactly(error)
    if kind == "error" and not summary.checkpoints and summary.mean_error is not None:
        episodes = max(run.episodes for run in simulation.runs)
        yield max(episodes, 1), Plotted.exactly(summary.mean_error)


def draw_errors(axes: Axes, series: list[Series], what: str) -> None:
    log_axis(axes.xaxis, [episodes for one in series for episodes, _ in one.readings])
    draw_lines(axes, series, scale(axes.yaxis, series))
    axes.set(xlabel="episodes", ylabel=what)


def _draw_stopping_times(
    axes: Axes, simulation: Simulation, bounds: Mapping[str, QuantityAnswer]
) -> list[Line2D]:
    runs = [run for run in simulation.runs if run.began]
    episodes = np.array([run.episodes for run in runs], float)
    stopped = np.array([run.stopped for run in runs], bool)
    algorithm = ALGORITHMS.get(simulation.algorithm)
    (title,) = distinct([algorithm.title if algorithm else simulation.algorithm], 22)
    draw_rows(axes, bounds, f"{title}, measured", episodes.tolist())
    left = axes.get_xlim()[0]
    spread = np.linspace(-0.28, 0.28, episodes.size + 2)[1:-1]
    kinds: dict[str, tuple[Any, dict[str, Any]]] = {
        "stopped": (stopped & (episodes > 0), {"markeredgewidth": 0, "alpha": 0.6}),
        "stopped at once": (stopped & (episodes == 0), {"marker": "<", "clip_on": False}),
        "cut off": (~stopped, {"marker": ">", "markerfacecolor": "none"}),
    }
    keys = []
    for words, (shown, look) in kinds.items():
        if shown.any():
            look = MEASURED | look | {"linestyle": ""}
            label = f"{shown.sum():,} of {episodes.size:,} runs {words}"
            keys += axes.plot(episodes[shown].clip(left), spread[shown], label=label, **look)
    if median := simulation.summary.quantiles.get("0.5"):
        write_over(axes, f"median {typeset(str(median))}", median, -0.2)
        axes.set_ylim(top=-0.9)
    axes.set_xlabel("episodes")
    return keys
