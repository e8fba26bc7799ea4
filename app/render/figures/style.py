"""One look for every figure: a column wide, in a Times-like face, safe for colour-blind readers."""

import io
import math
from collections.abc import Iterable
from contextlib import AbstractContextManager
from decimal import ROUND_HALF_EVEN, Context, Decimal
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullFormatter

COLUMN_WIDTH = 3.25  # inches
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

_LONGEST_LABEL = 24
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
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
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


def render(figure: Figure, file_format: str) -> bytes:
    drawn = io.BytesIO()
    figure.savefig(drawn, format=file_format, metadata=_UNDATED.get(file_format))
    return drawn.getvalue()


def save(figure: Figure, path: str | Path) -> None:
    Path(path).write_bytes(render(figure, Path(path).suffix[1:].lower()))


def literal(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, short and on one line, which matplotlib will not read as mathematics."""
    short = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(c if c.isprintable() else " " for c in short).replace("$", r"\$")


def short_unit(unit: str) -> str:
    """A quantity's unit without the caution that follows it."""
    return unit.partition(",")[0]


def typeset(number: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """Three significant digits, or a whole number of up to five."""
    exact = Decimal(str(number))
    rounded = Context(3, rounding).normalize(exact)
    power = rounded.adjusted()
    if 2 <= power < 5:
        return f"{exact.to_integral_value(rounding):,f}"
    if -4 <= power < 2:
        return f"{rounded:f}"
    return rf"${rounded.scaleb(-power):f}{{\times}}10^{{{power}}}$".replace(r"$1{\times}", "$")


def log_axis(
    axis: Axis, numbers: Iterable[float | None], margins: tuple[float, float] = (0.06, 0.06)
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
        powers = range(math.floor(low / stride) * stride, math.ceil(high) + 1, stride)
        ticks = (multiple * 10.0**power for power in powers for multiple in multiples)
        return FixedLocator([tick for tick in ticks if ends[0] <= tick <= ends[1]])

    narrow = high - low < 1.9
    multiples = (1, 2, 5) if high - low < 1.4 else (1, 3) if narrow else (1,)
    axis.set_major_locator(within(multiples, math.ceil((high - low) / 6)))
    axis.set_minor_locator(within(range(2, 10) if high - low <= 6 else ()))
    axis.set_minor_formatter(NullFormatter())
    in_full = narrow or (low > -4 and high < 4.9)
    axis.set_major_formatter(
        FuncFormatter(
            lambda tick, _: typeset(tick) if in_full else f"$10^{{{round(math.log10(tick))}}}$"
        )
    )
    return ends
