"""Where the exploration policy goes, by stage and state, and where it is hardest to get."""

import math
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from phistar.app.render.figures.notes import about_any_of
from phistar.app.render.figures.style import COLUMN_WIDTH, VERMILION, log_axis, new_figure
from phistar.app.render.figures.words import add_legend, add_notes, can_draw, distinct, typeset
from phistar.app.render.heading import facts, heading
from phistar.app.render.quantities import bottlenecks_of, written
from phistar.app.schema.answer import Analysis
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.catalog.grids import map_cells
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.digits import UP, show

_MAP_PANELS, _BOTTLENECK_PANELS = 6, 3
_MOST_NAMED_STATES, _LONGEST_NAME, _MOST_ROWS = 30, 22, 500
_LARGEST_NUMBERED_MAP = 24  # cells a side, beyond which only the ringed states get their numbers
_UNVISITED, _WALL = "#f3f3f3", "#9a9a9a"
_HALO = [withStroke(linewidth=2.2, foreground="white")]
_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 5,
    "linestyle": "",
    "color": VERMILION,
    "markerfacecolor": "none",
    "path_effects": _HALO,
}


class _Spot(NamedTuple):
    """As arrays count them, from 0."""

    stage: int
    state: int


def draw_visits(analysis: Analysis) -> Figure:
    coverage = analysis.quantities.get("coverage")
    if analysis.visits is None or coverage is None or coverage.upper is None:
        raise InputError(
            'The figure of visits needs "visits" in include, and a finite coverage among the '
            "quantities."
        )
    mdp = analysis.mdp
    if analysis.visits.shape != (mdp.horizon, mdp.states, mdp.actions) or not analysis.visits.size:
        raise InputError("visits must be [h][s][a], with the sizes that the answer's mdp gives.")
    visits = analysis.visits.clip(max=1e300).sum(axis=2)
    base = mdp.index_base
    bottlenecks = [_Spot(b.stage - base, b.state - base) for b in bottlenecks_of(coverage)]
    if not all(0 <= b.stage < mdp.horizon and 0 <= b.state < mdp.states for b in bottlenecks):
        raise InputError("A bottleneck of coverage is outside the answer's mdp.")

    positive = visits[visits > 0]
    extremes = [positive.min(), positive.max()] if positive.size else [1.0, 1.0]
    keys = [Patch(facecolor=_UNVISITED, edgecolor=_WALL, linewidth=0.4, label="not visited")]
    if analysis.map:
        figure, images = _on_map(visits, analysis.map, bottlenecks, base)
        keys += [Patch(color=_WALL, label="wall")] * any("#" in row for row in analysis.map)
    else:
        figure, images = _by_state(visits, mdp.state_names, bottlenecks, base)
    rings = [Line2D([], [], label="bottleneck", **_RING)] * bool(bottlenecks)
    add_legend(figure, [*rings, *keys])

    bar_axes = [image.axes for image in images]
    norm = LogNorm(max(extremes[0], 1e-300), max(extremes[1], 10 * extremes[0], 1e-299))
    for image in images:
        image.set_norm(norm)
    bar = figure.colorbar(images[0], ax=bar_axes, location="bottom", aspect=35, pad=0.03)
    log_axis(bar.ax.xaxis, [norm.vmin, norm.vmax], margins=(0, 0))
    episodes = written(coverage, 3) if coverage.value is not None else show(coverage.upper, UP, 3)
    bar.set_label(f"expected visits in {typeset(episodes)} episode{'s' * (episodes != '1')}")
    tied = coverage.tied_bottlenecks
    ringed = "Some are" if coverage.tied_examples else "None is"
    notes = [f"{tied:,} bottlenecks tie. {ringed} ringed."] if tied else []
    notes += about_any_of(["coverage"], analysis.quantities, analysis.warnings)
    add_notes(figure, [f"{heading(facts(analysis))}.", *notes])
    return figure


def _shade(axes: Axes, visits: Floats, **options: Any) -> AxesImage:
    colours = matplotlib.colormaps["viridis"].with_extremes(bad=_UNVISITED)
    return axes.imshow(np.ma.masked_less_equal(visits, 0), colours, interpolation="none", **options)


def _coarse(visits: Floats) -> Floats:
    """Rows too thin to print show the largest of their neighbours, so that none drops out."""
    first = np.linspace(0, len(visits), min(len(visits), _MOST_ROWS), endpoint=False)
    return np.maximum.reduceat(visits, first.round().astype(int))


def _by_state(
    visits: Floats, names: tuple[str, ...] | None, bottlenecks: list[_Spot], base: int
) -> tuple[Figure, list[AxesImage]]:
    stages, states = visits.shape
    named = names and len(names) == states <= _MOST_NAMED_STATES and can_draw("".join(names))
    labels = distinct(names or (), _LONGEST_NAME) if named else []
    figure = new_figure(max(min(3.0, 1.3 + 0.12 * states), 1.1 + 0.135 * len(labels)))
    axes = figure.subplots()
    extent = base - 0.5, base + stages - 0.5, base - 0.5, base + states - 0.5
    image = _shade(axes, _coarse(_coarse(visits).T), origin="lower", aspect="auto", extent=extent)
    axes.plot(*np.reshape(bottlenecks, (-1, 2)).T + base, **_RING)
    axes.set(xlabel="stage", ylabel="state")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    if labels:
        axes.set_yticks(range(base, base + states), labels)
    return figure, [image]


def _on_map(
    visits: Floats, rows: tuple[str, ...], bottlenecks: list[_Spot], base: int
) -> tuple[Figure, list[AxesImage]]:
    floor = sum(len(row) - row.count("#") for row in rows)
    if len(set(map(len, rows))) > 1 or floor != visits.shape[1]:
        raise InputError("The answer's map must be rectangular, with one open cell for each state.")
    cells = map_cells(rows)
    row, column = np.nonzero(cells != "#")
    stages = _stages_to_show(visits, bottlenecks)
    shape = min(max(len(rows) / len(rows[0]), 0.1), 2)
    across = min(len(stages), 3 if shape > 0.5 else 2)
    down = math.ceil(len(stages) / across)
    side = max(cells.shape)
    cell = min(0.2, 3 / side)  # inches, in the map that numbers the states
    heights = [0.17 + cell * len(rows), *[0.17 + shape * COLUMN_WIDTH / max(across, 2)] * down]
    figure = new_figure(0.6 + sum(heights))
    grid = figure.add_gridspec(1 + down, across, height_ratios=heights)

    def panel(place: SubplotSpec, title: str, shaded: Floats, ringed: list[int]) -> AxesImage:
        axes, on_map = figure.add_subplot(place), np.zeros(cells.shape)
        on_map[row, column] = shaded
        image = _shade(axes, on_map)
        walls = np.ma.masked_equal(cells == "#", False)
        axes.imshow(walls, ListedColormap([_WALL]), interpolation="none")
        axes.plot(column[ringed], row[ringed], **_RING)
        axes.set_title(title, pad=3)
        axes.set_axis_off()
        return image

    images = []
    for number, stage in enumerate(stages, across):
        ringed = [b.state for b in bottlenecks if b.stage == stage]
        images.append(panel(grid[number], f"stage {stage + base}", visits[stage], ringed))
    key = panel(grid[0, :], "states", np.zeros(floor), []).axes
    for state in range(floor) if side <= _LARGEST_NUMBERED_MAP else {b.state for b in bottlenecks}:
        y, x = row[state], column[state]
        text = f"{cells[y, x]}\n" * (cells[y, x] in "SGH") + str(state + base)
        key.text(x, y, text, ha="center", va="center", size=max(32 * cell, 4), linespacing=0.8)
    return figure, images


def _stages_to_show(visits: Floats, bottlenecks: list[_Spot]) -> list[int]:
    """Those with the heaviest bottlenecks, and then each time the farthest from any so far."""
    heaviest = list(dict.fromkeys(b.stage for b in bottlenecks))[:_BOTTLENECK_PANELS]
    last = int(np.flatnonzero(visits.any(axis=1)).max(initial=0))
    stages = {*heaviest, last}
    while len(stages) < min(_MAP_PANELS, last + 1):
        stages.add(int(np.abs(np.arange(last + 1)[:, None] - [-1, *stages]).min(axis=1).argmax()))
    return sorted(stages)
