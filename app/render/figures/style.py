"""One look for every figure: a column wide, in a Times-like face, safe for colour-blind readers."""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullFormatter

from phistar.app.render.figures.words import typeset
from phistar.app.render.quantities import LEADING, declared
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.digits import show

COLUMN_WIDTH, PAGE_WIDTH, _AXIS_HEIGHT = 3.25, 6.75, 0.5  # inches
# Okabe and Ito's colours. Marker and line differ too, so a grey print loses nothing.
BLUE, VERMILION, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#555555"
SERIES: list[dict[str, Any]] = [
    {"color": BLUE, "marker": "o", "linestyle": "-"},
    {"color": VERMILION, "marker": "s", "linestyle": "--"},
    {"color": GREEN, "marker": "^", "linestyle": "-."},
    {"color": "#CC79A7", "marker": "D", "linestyle": ":"},
    {"color": "#E69F00", "marker": "v", "linestyle": (0, (5, 1))},
    {"color": "#000000", "marker": "x", "linestyle": (0, (3, 1, 1, 1, 1, 1))},
]

# Black circles are for measurements, and arrowheads for what lies off an axis.
MEASURED: dict[str, Any] = {"color": "#000000", "marker": "o", "linestyle": "-"}
_COLOURS = BLUE, VERMILION, GREEN, "#CC79A7", "#E69F00", "#56B4E9", GREY
_MARKERS = "sDPX*dph"
_STYLE = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "figure.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.6,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 0.9,
    "legend.handletextpad": 0.4,
    **{f"{axis}tick.labelsize": 8 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.minor.width": 0.4 for axis in "xy"},
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # conferences refuse Type 3 fonts
    "svg.hashsalt": "phistar",  # the same answer gives the same file
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def paper_style() -> AbstractContextManager[None]:
    return matplotlib.style.context(_STYLE, after_reset=True)


class _PaperFigure(Figure):
    """Ticks and fonts are settled when a figure is saved, so it carries its style along."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with paper_style():
            super().savefig(*args, **options)

    def _repr_svg_(self) -> str:
        return render(self, "svg").decode()


def new_figure(height: float, width: float = COLUMN_WIDTH) -> Figure:
    return _PaperFigure(figsize=(width, height), layout="constrained")


def stacked(heights: Sequence[float]) -> tuple[Figure, Any]:
    """A figure and its column of panels, whose frames have about these heights."""
    figure = new_figure(sum(heights) + _AXIS_HEIGHT * len(heights))
    return figure, figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Position n becomes the n-th row from the top. Every other row is shaded."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0, zorder=0)


def render(figure: Figure, file_format: str) -> bytes:
    drawn = io.BytesIO()
    figure.savefig(drawn, format=file_format, metadata=_UNDATED.get(file_format))
    return drawn.getvalue()


def save(figure: Figure, path: str | Path) -> None:
    Path(path).write_bytes(render(figure, Path(path).suffix[1:].lower()))


def look_of(name: str) -> dict[str, Any]:
    """A quantity's own colour and marker. Only a bound has a broken line."""
    quantities = sorted(QUANTITIES.values(), key=lambda q: (not q.rival, q.name not in LEADING))
    place = next((n for n, q in enumerate(quantities) if q.name == name), len(quantities))
    kind = declared(name).kind
    return {
        "color": _COLOURS[place % len(_COLOURS)],
        "marker": _MARKERS[place % len(_MARKERS)],
        "linestyle": "--" if "lower" in kind else "-." if "upper" in kind else "-",
    }


def log_axis(
    axis: Axis,
    numbers: Iterable[float | None],
    margins: tuple[float, float] = (0.06, 0.06),
    most_ticks: int = 6,
) -> tuple[float, float]:
    """Makes `axis` logarithmic around the positive numbers, and returns its ends.

    Margins are shares of the numbers' span. matplotlib's own ticks overflow at large values.
    """
    logs = [math.log10(number) for number in numbers if number and number > 0] or [0]
    low, high = min(logs), max(logs)
    padding = max(0, 0.5 - (high - low) / 2)
    span = high - low + 2 * padding
    low = min(max(low - padding - margins[0] * span, -307), 307)
    high = max(min(high + padding + margins[1] * span, 308), low + 1)
    ends = 10.0**low, 10.0**high
    name = "x" if axis is axis.axes.xaxis else "y"
    axis.axes.set(**{f"{name}lim": ends})
    axis.axes.set(**{f"{name}scale": "log"})

    def within(multiples: Iterable[int], stride: int = 1) -> FixedLocator:
        powers = range(math.ceil(low) - stride, math.ceil(high) + 1, stride)
        ticks = (multiple * 10.0**power for power in powers for multiple in multiples)
        return FixedLocator([tick for tick in ticks if ends[0] <= tick <= ends[1]])

    narrow = high - low < 1.9
    multiples = (1, 2, 5) if high - low < 0.3 * most_ticks else (1, 3) if narrow else (1,)
    axis.set_major_locator(within(multiples, 1 + (math.floor(high) - math.ceil(low)) // most_ticks))
    axis.set_minor_locator(within(range(2, 10) if high - low <= 6 else ()))
    axis.set_minor_formatter(NullFormatter())
    in_full = narrow or (low > -4 and high < 4.9)
    axis.set_major_formatter(
        FuncFormatter(
            lambda tick, _: typeset(show(tick) if in_full else f"1e{round(math.log10(tick)):+}")
        )
    )
    return ends
