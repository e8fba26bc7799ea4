"""Series of brackets along an axis of numbers, or beside a list of names."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from phistar.app.render.figures.style import log_axis
from phistar.app.schema.answer import QuantityAnswer, Term

_DODGE = 0.66  # of a name's row, over which its series are spread


class Plotted(NamedTuple):
    """An unknown end is None. An open bracket has no value, and an infinite one inf."""

    lower: float | None
    value: float | None
    upper: float | None

    @classmethod
    def exactly(cls, value: float) -> "Plotted":
        return cls(value, value, value)

    @classmethod
    def of(cls, entry: QuantityAnswer | Term) -> "Plotted":
        value = math.inf if getattr(entry, "status", "") == "infinite" else entry.value
        return cls(entry.lower, None, entry.upper) if value is None else cls.exactly(value)


@dataclass
class Series:
    label: str
    look: dict[str, Any]
    readings: list[tuple[float, Plotted]] = field(default_factory=list)  # by position

    @property
    def is_open(self) -> bool:
        return any(reading.value is None for _, reading in self.readings)


def legend_of(series: Iterable[Series]) -> list[Line2D]:
    keys: dict[str, Line2D] = {}
    for one in series:
        keys.setdefault(one.label, Line2D([], [], label=one.label, **one.look))
        if one.is_open:
            keys[one.label].set_label(f"{one.label}, bracket")
    return [*keys.values()]


def scale(axis: Axis, series: Iterable[Series], most_ticks: int = 5) -> tuple[float, float]:
    """Logarithmic unless a number is negative, or none is positive. Returns the ends."""
    numbers = (number for one in series for _, reading in one.readings for number in reading)
    known = [number for number in numbers if number is not None and number < math.inf] or [0]
    if min(known) >= 0 and max(known) > 0:
        return log_axis(axis, known, most_ticks=most_ticks)
    low, high = np.clip([min(known), max(known)], -1e300, 1e300)
    margin = 0.06 * (high - low or abs(high) or 1)
    axis.axes.set(**{"xlim" if axis is axis.axes.xaxis else "ylim": (low - margin, high + margin)})
    return low - margin, high + margin


def draw_lines(axes: Axes, series: Sequence[Series], ends: tuple[float, float]) -> None:
    """A line runs through the middle of an open bracket, whose unknown end meets the frame."""
    axes.grid()
    for one in series:
        at, low, middle, high = _numbers(one, ends)
        line: dict[str, Any] = one.look | {"label": one.label, "marker": ""}
        axes.plot(at, middle, **line)
        axes.fill_between(at, low, high, color=one.look["color"], alpha=0.18, linewidth=0)
        axes.vlines(at, low, high, color=one.look["color"], linewidth=0.8)
        for which, look in _marks(one, middle, ends, "v^"):
            axes.plot(at[which], middle[which], **look)


def draw_dots(axes: Axes, series: Sequence[Series], ends: tuple[float, float]) -> None:
    """Positions are rows. No line joins them, as they have no order."""
    for number, one in enumerate(series):
        at, low, middle, high = _numbers(one, ends)
        at = at + _DODGE * ((number + 0.5) / len(series) - 0.5)
        axes.hlines(at, low, high, color=one.look["color"], linewidth=1.1)
        for which, look in _marks(one, middle, ends, "<>"):
            axes.plot(middle[which], at[which], **look)


def _numbers(series: Series, ends: tuple[float, float]) -> tuple[Any, ...]:
    """Positions, then lower ends, middles and upper ends within the frame."""
    series.readings.sort(key=lambda found: found[0])
    table = np.array([(at, *reading) for at, reading in series.readings], float)
    at, lower, value, upper = table.reshape(-1, 4).T
    low = np.nan_to_num(lower, nan=-math.inf).clip(*ends)
    high = np.nan_to_num(upper, nan=math.inf).clip(*ends)
    middle = np.sqrt(low) * np.sqrt(high) if ends[0] > 0 else low / 2 + high / 2
    # A mark in the middle of a bracket with one end would stand for nothing that is known.
    middle = np.where(high == ends[1], low, np.where(low == ends[0], high, middle))
    return at, low, np.where(np.isnan(value), middle, value.clip(*ends)), high


def _marks(
    series: Series, middles: Iterable[float], ends: tuple[float, float], arrows: str
) -> Iterator[tuple[list[int], dict[str, Any]]]:
    """Which readings share each look. An open bracket is hollow, and the frame has `arrows`."""
    alike: dict[tuple[str, bool], list[int]] = {}
    for number, ((_, reading), middle) in enumerate(zip(series.readings, middles, strict=True)):
        marker = dict(zip(ends, arrows, strict=True)).get(middle, series.look["marker"])
        alike.setdefault((marker, reading.value is None), []).append(number)
    for (marker, hollow), which in alike.items():
        look = series.look | {"marker": marker, "linestyle": "", "clip_on": False}
        yield which, look | ({"markerfacecolor": "white"} if hollow else {})
