"""Quantities against a swept field: MOCA, PEDEL and PRINCIPLE against ε, if the sweep has them."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phistar.app.render.figures.style import SERIES, literal, log_axis, new_figure, short_unit
from phistar.app.schema.answer import Analysis
from phistar.app.schema.simulate import Simulation
from phistar.app.schema.sweep import Sweep
from phistar.solvers.errors import InputError

_RIVALS = ("moca", "pedel", "principle")
_SYMBOLS = {
    "epsilon": r"accuracy $\varepsilon$",
    "delta": r"risk $\delta$",
    "mdp.horizon": "horizon $H$",
}
_MOST_PANELS = 6
_MOST_CATEGORIES = 30


class _Reading(NamedTuple):
    unit: str
    lower: float | None
    value: float | None
    upper: float | None


_Curves = dict[str, list[tuple[float, _Reading]]]


def draw_sweep(sweep: Sweep) -> Figure:
    """The x axis is ε, or else the longest list of numbers. Other fields get a panel a value."""
    points = [(point.values, _readings(point.result)) for point in sweep.points if point.result]
    units = {name: reading.unit for _, readings in points for name, reading in readings.items()}
    if (
        not units
        or not sweep.grid
        or any(values.keys() != sweep.grid.keys() for values, _ in points)
    ):
        raise InputError("The sweep has no finished point with a number to draw.")
    names = _names_to_draw(units)
    swept = {field: [values[field] for values, _ in points] for field in sweep.grid}
    field = max(swept, key=lambda field: _claim_to_the_axis(field, swept[field]))
    categories = [] if _are_numbers(swept[field]) else list(dict.fromkeys(map(_word, swept[field])))

    panels: dict[str, _Curves] = {}
    for values, readings in points:
        title = ", ".join(f"{_short(key)} = {_word(values[key])}" for key in values if key != field)
        x = categories.index(_word(values[field])) if categories else values[field]
        curves = panels.setdefault(title, {name: [] for name in names})
        for name in readings.keys() & names:
            curves[name].append((float(x), readings[name]))
    if len(panels) > _MOST_PANELS or len(categories) > _MOST_CATEGORIES:
        raise InputError(
            f"A figure shows at most {_MOST_PANELS} combinations of the other swept fields, and "
            f"{_MOST_CATEGORIES} values that are not numbers. Sweep fewer, or plot the CSV."
        )

    figure = new_figure(1.0 + 1.4 * len(panels) + 0.5 * bool(categories))
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (title, curves) in zip(column, panels.items(), strict=True):
        _draw_curves(axes, curves)
        axes.set_title(literal(title, longest=60))
    figure.supylabel(literal(units[names[0]], longest=46), fontsize="medium")
    if categories:
        ticks = [literal(category, longest=20) for category in categories]
        axes.set_xticks(range(len(ticks)), ticks, rotation=30, horizontalalignment="right")
    elif min(swept[field]) > 0 and max(swept[field]) >= 10 * min(swept[field]):
        log_axis(axes.xaxis, swept[field], margins=(0.04, 0.04))
    axes.set_xlabel(_SYMBOLS.get(field, literal(_short(field))))
    across = 3 if max(map(len, names)) < 12 else 2
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=across)
    return figure


def _readings(result: Analysis | Simulation) -> dict[str, _Reading]:
    readings = {}
    if isinstance(result, Simulation):
        low, median, high = map(result.summary.quantiles.get, ("0.1", "0.5", "0.9"))
        readings["median run, 10% to 90%"] = _Reading("episodes", low, median, high)
    quantities = result.bounds if isinstance(result, Simulation) else result.quantities
    return readings | {
        name: _Reading(short_unit(quantity.unit), quantity.lower, quantity.value, quantity.upper)
        for name, quantity in quantities.items()
        if quantity.status in ("optimal", "bounded")
    }


def _names_to_draw(units: dict[str, str]) -> list[str]:
    """Only numbers of one unit share an axis."""
    first_unit = next(iter(units.values()))
    alike = [name for name, unit in units.items() if unit == first_unit]
    return [name for name in _RIVALS if name in units] or alike[: len(SERIES)]


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 1e300 for value in values)


def _claim_to_the_axis(field: str, values: list[Any]) -> tuple[bool, bool, bool, int]:
    distinct = len(set(map(_word, values)))
    return distinct > 1, field == "epsilon", _are_numbers(values), distinct


def _word(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _short(field: str) -> str:
    return field.rpartition(".")[2]


def _draw_curves(axes: Axes, curves: _Curves) -> None:
    ends = [end for curve in curves.values() for _, (_, *ends) in curve for end in ends]
    known = [end for end in ends if end is not None]
    if min(known, default=0) >= 0 and max(known, default=0) > 0:
        bottom, top = log_axis(axes.yaxis, known)
    else:
        low, high = np.clip([min(known, default=0), max(known, default=0)], -1e300, 1e300)
        margin = 0.06 * (high - low or abs(high) or 1)
        bottom, top = axes.set_ylim(low - margin, high + margin)
    axes.grid()
    for look, (name, curve) in zip(SERIES, curves.items(), strict=False):
        table = [(x, *reading[1:]) for x, reading in sorted(curve, key=lambda point: point[0])]
        x, lower, value, upper = np.array(table, float).reshape(-1, 4).T
        # The line runs through the middle of an open bracket, whose unknown end meets the frame.
        middle = (
            np.sqrt(lower.clip(0)) * np.sqrt(upper.clip(0)) if bottom > 0 else lower / 2 + upper / 2
        )
        label = name.upper() if name in _RIVALS else literal(name)
        if np.isnan(value).any():
            label, look = f"{label}, bracket", look | {"markerfacecolor": "white"}
        axes.plot(x, np.where(np.isnan(value), middle, value).clip(bottom), label=label, **look)
        low, high = np.nan_to_num(lower, nan=-math.inf), np.nan_to_num(upper, nan=math.inf)
        low, high = low.clip(bottom, top), high.clip(bottom, top)
        axes.fill_between(x, low, high, color=look["color"], alpha=0.18, linewidth=0)
        axes.vlines(x, low, high, color=look["color"], linewidth=0.8)
