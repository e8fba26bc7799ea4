"""A sweep: against one swept field, with a panel for each unit and each value of the others."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phistar.app.render import sweep_report
from phistar.app.render.figures import curves, style
from phistar.app.render.figures.curves import Plotted, Series
from phistar.app.render.figures.notes import left_out, point_notes, quantity_notes
from phistar.app.render.figures.simulation import ERRORS, draw_errors, error_readings
from phistar.app.render.figures.style import MEASURED, SERIES
from phistar.app.render.figures.words import add_legend, add_notes, distinct, label_of, literal
from phistar.app.render.heading import heading
from phistar.app.render.quantities import (
    COMPARED,
    counts_episodes,
    declared,
    how_found,
    is_default,
    short_unit,
)
from phistar.app.render.sweep_report import SYMBOLS, field_name, quantities_of
from phistar.app.schema.answer import QuantityAnswer
from phistar.app.schema.simulate import Simulation
from phistar.app.schema.sweep import Sweep, SweepPoint
from phistar.solvers.errors import InputError

_MOST_COMBINATIONS, _MOST_NAMES = 12, 30
_TRUE_ERROR = "true error"
_TALLEST = 8.5  # inches
_LONGEST_NAME, _LONGEST_TITLE = 22, 40

_Panels = dict[str, dict[str, dict[str, Series]]]  # by unit, title and label


def draw_sweep(sweep: Sweep) -> Figure:
    """The axis is ε, or else the longest list of numbers, or else of names."""
    labels = sweep_report.labels(sweep)
    found = [(values, p) for values, p in zip(labels, sweep.points, strict=True) if p.result]
    if not (found and sweep.grid) or any(values.keys() != sweep.grid.keys() for values in labels):
        raise InputError("The sweep has no finished point with a number to draw.")
    learning = {
        _title(values): point.result
        for values, point in found
        if isinstance(point.result, Simulation) and point.result.summary.checkpoints
    }
    if len(learning) == len(found) <= len(SERIES):
        figure, drawn = _learning_curves(learning), list[str]()
        notes = ["Stopping times and bounds are in the table."]
    else:
        figure, drawn, notes = _against_a_field(found)
        notes += ["The errors at the checkpoints are in the table."] * bool(learning)
    said = {
        _title(values): sweep_report.notes_of(point) + quantity_notes(quantities_of(point), drawn)
        for values, point in zip(labels, sweep.points, strict=True)
    }
    shown = ({n: q for n, q in quantities_of(p).items() if n in drawn} for p in sweep.points)
    top = [f"{heading(sweep_report.shared_facts(sweep))}.", *sweep_report.alerts(sweep)]
    add_notes(figure, [*top, *notes, *how_found(shown), *point_notes(said)])
    return figure


def _learning_curves(simulations: dict[str, Simulation]) -> Figure:
    names = distinct([*simulations], _LONGEST_TITLE)
    panels = {
        kind: [
            Series(name, look, readings)
            for name, look, result in zip(names, cycle(SERIES), simulations.values())
            if (readings := [*error_readings(result, kind)])
        ]
        for kind in ERRORS
    }
    kinds = [kind for kind in ERRORS if panels[kind]] or ["error"]
    figure, column = style.stacked([1.4] * len(kinds))
    for axes, kind in zip(column, kinds, strict=True):
        draw_errors(axes, panels[kind], ERRORS[kind])
    add_legend(figure, curves.legend_of(one for kind in kinds for one in panels[kind]))
    return figure


def _against_a_field(
    found: Sequence[tuple[dict[str, Any], SweepPoint]],
) -> tuple[Figure, list[str], list[str]]:
    """Returns the quantities that it drew too, and notes."""
    swept = {field: [values[field] for values, _ in found] for field in found[0][0]}
    field = max(swept, key=lambda field: _claim_to_the_axis(field, swept[field]))
    names = [] if _is_a_scale(field, swept[field]) else [*dict.fromkeys(map(str, swept[field]))]
    asked = {name: q for _, point in found for name, q in quantities_of(point).items()}
    simulated = any(isinstance(point.result, Simulation) for _, point in found)
    chosen = [name for name in asked if _is_drawn(name, asked, field, simulated)]

    others = [key for key in swept if key != field and len(set(swept[key])) > 1]
    panels: _Panels = {}
    for values, point in found:
        title = _title({key: values[key] for key in others})
        position = names.index(str(values[field])) if names else float(values[field])
        for unit, label, look, reading in _readings(point, chosen):
            panel = panels.setdefault(unit, {}).setdefault(title, {})
            panel.setdefault(label, Series(label, look)).readings.append((position, reading))
    errors = [run.error for _, point in found for run in getattr(point.result, "runs", ())]
    if exact := _TRUE_ERROR in panels and len(panels) > 1 and not any(errors):
        del panels[_TRUE_ERROR]
    if not panels:
        raise InputError("The sweep has no finished point with a number to draw.")
    if max(map(len, panels.values())) > _MOST_COMBINATIONS or len(names) > _MOST_NAMES:
        raise InputError(
            f"A figure shows at most {_MOST_COMBINATIONS} combinations of the other swept fields, "
            f"and {_MOST_NAMES} values that are not numbers. Sweep fewer, or plot the CSV."
        )
    figure = _draw_panels(panels, field, swept[field], distinct(names, _LONGEST_NAME))
    notes = ["Every run's true error was 0."] * exact
    return figure, chosen, notes + left_out([name for name in asked if name not in chosen])


def _is_drawn(name: str, asked: dict[str, QuantityAnswer], field: str, simulated: bool) -> bool:
    if simulated:
        return counts_episodes(asked[name])
    varies = field != "epsilon" or field in declared(name).depends_on
    return not is_default(asked) or (name in COMPARED and varies)


def _readings(
    point: SweepPoint, chosen: Sequence[str]
) -> Iterator[tuple[str, str, dict[str, Any], Plotted]]:
    """Each with its unit, and the label and the look of its series."""
    if isinstance(result := point.result, Simulation):
        summary = result.summary
        low, median, high = map(summary.quantiles.get, ("0.1", "0.5", "0.9"))
        if median is not None:
            yield "episodes", "measured: median, 10% to 90%", MEASURED, Plotted(low, median, high)
        elif summary.cut_off and summary.mean_at_least and result.statistic.threshold is not None:
            look = MEASURED | {"markerfacecolor": "white", "linestyle": ""}
            least = summary.mean_at_least
            yield "episodes", "runs cut off: mean, at least", look, Plotted(least, least, least)
        if (mean := summary.mean_error) is not None:
            reading = Plotted(mean, mean, summary.largest_error)
            yield _TRUE_ERROR, "error: mean to largest", MEASURED | {"color": "#777777"}, reading
    for name, quantity in quantities_of(point).items():
        if name in chosen and quantity.status != "not_applicable":
            unit, look = short_unit(quantity.unit), style.look_of(name)
            yield unit, label_of(name), look, Plotted.of(quantity)
            if term := quantity.lower_order:
                look = look | {"linestyle": ":", "alpha": 0.45}
                yield unit, f"{declared(name).label}, lower order", look, Plotted.of(term)


def _draw_panels(panels: _Panels, field: str, values: list[Any], names: list[str]) -> Figure:
    places = [(unit, title) for unit, titled in panels.items() for title in titled]
    titles = [*dict.fromkeys(title for _, title in places)]
    short = dict(zip(titles, distinct(titles, _LONGEST_TITLE), strict=True))

    def height(unit: str, title: str) -> float:
        row = max(0.16, 0.055 * len(panels[unit][title]))
        return (0.45 + row * len(names) if names else 1.7) + 0.15 * bool(title)

    for across in (1, 2) if names else (1, 2, 3):
        rows = [places[first : first + across] for first in range(0, len(places), across)]
        heights = [max(height(*place) for place in row) for row in rows]
        if sum(heights) <= _TALLEST or across >= len(places):
            break
    figure = style.new_figure(sum(heights), style.COLUMN_WIDTH if across == 1 else style.PAGE_WIDTH)
    cells = figure.add_gridspec(len(rows), across, height_ratios=[h - 0.4 for h in heights])
    keyed: list[Series] = []
    for number, (unit, title) in enumerate(places):
        axes = figure.add_subplot(cells[divmod(number, across)])
        alike = [one for panel in panels[unit].values() for one in panel.values()]
        series = [*panels[unit][title].values()]
        if names:
            curves.draw_dots(axes, series, curves.scale(axes.xaxis, alike, most_ticks=3))
            style.name_rows(axes, names)
            axes.set_ylabel(_axis_label(field) * (field_name(field) != "MDP"))
            axes.set_xlabel(literal(unit), loc="right")  # so that it can run on under the names
        else:
            curves.draw_lines(axes, series, curves.scale(axes.yaxis, alike))
            _number_axis(axes, field, values)
            axes.set(xlabel=_axis_label(field), ylabel=literal(unit).replace(" with", "\nwith"))
        axes.set_title(short[title], x=1 if names else 0.5, ha="right" if names else "center")
        if names and len(alike) == 1 and not alike[0].is_open:
            axes.xaxis.label.set_text(f"{alike[0].label} ({literal(unit)})")
        else:
            keyed += series
    keys = curves.legend_of(keyed)
    for key in keys if names else ():
        key.set_linestyle("")
    add_legend(figure, keys)
    return figure


def _number_axis(axes: Axes, field: str, values: list[float]) -> None:
    if min(values) > 0 and (field == "epsilon" or max(values) >= 10 * min(values)):
        style.log_axis(axes.xaxis, values, margins=(0.04, 0.04))
    elif all(type(value) is int for value in values):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def _is_a_scale(field: str, values: list[Any]) -> bool:
    """Whether a line may join the values. MDPs drawn from different seeds are unrelated."""
    numbers = all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
    return numbers and field_name(field) not in ("seed", "initial")


def _claim_to_the_axis(field: str, values: list[Any]) -> tuple[bool, bool, bool, int]:
    count = len(set(values))
    return count > 1, field == "epsilon", _is_a_scale(field, values), count


def _axis_label(field: str) -> str:
    return f"${SYMBOLS[field][1]}$" if field in SYMBOLS else distinct([field_name(field)], 30)[0]


def _title(values: dict[str, Any]) -> str:
    def words(field: str) -> str:
        name = SYMBOLS[field][0] if field in SYMBOLS else field_name(field)
        return str(values[field]) if name in ("MDP", "algorithm") else f"{name} = {values[field]}"

    return ", ".join(map(words, values))
