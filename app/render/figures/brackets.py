"""Brackets as rows on a log axis, with a panel for each unit."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phistar.app.render.figures.curves import Plotted, Series, draw_dots
from phistar.app.render.figures.notes import about_any_of, left_out, quantity_notes
from phistar.app.render.figures.style import log_axis, look_of, name_rows, stacked
from phistar.app.render.figures.words import add_notes, label_of, literal, typeset
from phistar.app.render.heading import facts, heading
from phistar.app.render.quantities import (
    LOWER_ORDER,
    declared,
    how_found,
    is_default,
    short_unit,
    warnings_of,
    written,
)
from phistar.app.render.report import cut_short
from phistar.app.schema.answer import Analysis, QuantityAnswer
from phistar.solvers.errors import InputError
from phistar.solvers.measures.registry import QUANTITIES

_ROW_HEIGHT = 0.28  # inches
CAPTION_DIGITS = 3


def draw_bounds(analysis: Analysis) -> Figure:
    """The quantities that were named, or else those that bound one another."""
    asked = analysis.quantities
    chosen = [name for name in asked if _is_in_a_chain(name) or not is_default(asked)]
    panels: dict[str, dict[str, QuantityAnswer]] = {}
    for name in chosen:
        if asked[name].status != "not_applicable":
            panels.setdefault(short_unit(asked[name].unit), {})[name] = asked[name]
    if not panels:
        raise InputError("The answer has no number to draw. Add some to quantities.")
    figure, column = stacked([_ROW_HEIGHT * len(panel) for panel in panels.values()])
    for axes, (unit, panel) in zip(column, panels.items(), strict=True):
        draw_rows(axes, {name: panel[name] for name in sorted(panel, key=_height_in_its_chain)})
        axes.set_xlabel(literal(unit), loc="right")
    terms = (
        f"{declared(name).label} has a {LOWER_ORDER} of {written(term, CAPTION_DIGITS)} to add."
        for name in chosen
        if (term := asked[name].lower_order)
    )
    notes = [f"{heading(facts(analysis))}.", *cut_short(analysis), *terms]
    notes += left_out([name for name in asked if name not in chosen])
    notes += how_found(panels.values()) + quantity_notes(asked, chosen)
    add_notes(figure, notes + about_any_of(chosen, asked, warnings_of(analysis)))
    return figure


def draw_rows(
    axes: Axes,
    brackets: Mapping[str, QuantityAnswer],
    first_label: str | None = None,
    first_numbers: Sequence[float] = (),
) -> None:
    """With a `first_label`, the first row is left to the caller."""
    labels = [*filter(None, [first_label]), *map(label_of, brackets)]
    ends = [end for bracket in brackets.values() for end in (bracket.lower, bracket.upper)]
    left, right = log_axis(axes.xaxis, [*ends, *first_numbers], margins=(0.12, 0.12), most_ticks=4)
    name_rows(axes, labels)
    axes.set_ylim(top=-0.7)
    for row, (name, bracket) in enumerate(brackets.items(), len(labels) - len(brackets)):
        reading = Plotted.of(bracket)
        draw_dots(axes, [Series(name, look_of(name), [(row, reading)])], (left, right))
        upper = right if reading.upper is None else reading.upper
        middle = np.sqrt(np.clip([reading.lower or 0, upper], left, right)).prod()
        write_over(axes, typeset(written(bracket, CAPTION_DIGITS)), middle, row)


def write_over(axes: Axes, text: str, x: float, row: float) -> None:
    """The nearer an end of the axis, the further the text is pushed inwards."""
    left, right = np.log(axes.get_xlim())
    place = (np.log(x) - left) / (right - left)
    side = "left" if place < 0.3 else "right" if place > 0.7 else "center"
    axes.annotate(
        text,
        (x, row),
        ({"left": -4, "center": 0, "right": 4}[side], 4),
        textcoords="offset points",
        horizontalalignment=side,
        fontsize=7.5,
        annotation_clip=False,
    )


def _smaller(name: str) -> list[str]:
    return [other.name for other in QUANTITIES.values() if other.at_most.get(name) == 0]


def _is_in_a_chain(name: str) -> bool:
    return bool(_smaller(name)) or 0 in declared(name).at_most.values()


def _height_in_its_chain(name: str) -> int:
    return 1 + max(map(_height_in_its_chain, _smaller(name)), default=0)
