"""An assessment: its intervals, and the counts that hold it back against what is needed."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phistar.app.render.assessment_report import guarantee, row_name, title
from phistar.app.render.figures.style import BLUE, GREY, VERMILION, name_rows, stacked
from phistar.app.render.figures.words import add_legend, add_notes, distinct
from phistar.app.schema.assess import Assessment

_MOST_POLICIES, _MOST_ROWS, _LONGEST_NAME = 12, 8, 28
_ROW_HEIGHT = 0.21  # inches


def draw_assessment(result: Assessment) -> Figure:
    names = list(result.policies)[:_MOST_POLICIES]
    sizes = filter(None, (len(names) + 1, min(len(result.bottlenecks), _MOST_ROWS)))
    figure, panels = stacked([_ROW_HEIGHT * size for size in sizes])
    _draw_intervals(panels[0], result, names)
    if result.bottlenecks:
        _draw_counts(panels[1], result)
    add_legend(figure, [key for axes in panels for key in axes.get_legend_handles_labels()[0]])
    notes = [f"{title(result)}.", guarantee(result), *result.warnings]
    notes += ["Estimates and needed counts come from the estimated model, with no guarantee."]
    notes += ["The table has more policies."] * (len(result.policies) > len(names))
    add_notes(figure, notes)
    return figure


def _draw_intervals(axes: Axes, result: Assessment, names: list[str]) -> None:
    intervals = [result.optimal_value, *(result.policies[name] for name in names)]
    for place, one in enumerate(intervals):
        label = None if place else "interval"
        axes.plot([one.lower, one.upper], [place] * 2, "|-", color=BLUE, label=label)
    if estimates := [result.policies[name].estimate for name in names]:
        axes.plot(estimates, range(1, len(intervals)), "o", color=GREY, mfc="w", label="estimate")
    name_rows(axes, [r"$V^{\!\star}$", *distinct(names, _LONGEST_NAME)])
    axes.set_xlabel("value")


def _draw_counts(axes: Axes, result: Assessment) -> None:
    rows = result.bottlenecks[:_MOST_ROWS]
    axes.barh(range(len(rows)), [row.count for row in rows], 0.6, color=GREY, label="in the log")
    if result.next:
        needed = [row.needed or 0 for row in rows]
        axes.plot(needed, range(len(rows)), "D", color=VERMILION, label="needed")
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)  # so that a count of 0 has a place
    axes.set_xlim(0, 3 * max(1, *(row.needed or row.count for row in rows)))
    axes.locator_params(axis="x", numticks=6)
    name_rows(axes, distinct([row_name(row) for row in rows], _LONGEST_NAME))
    axes.set_xlabel("samples")
