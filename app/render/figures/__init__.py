"""Figures of answers, for files, notebooks and the page. matplotlib loads when one is drawn."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phistar.solvers.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from phistar.app.schema.answer import Answer

FIGURE_NAMES = ("bounds", "visits")  # of an analysis; other answers have one figure each
MEDIA_TYPES = {"pdf": "application/pdf", "svg": "image/svg+xml", "png": "image/png"}


def check_plot_path(path: str | Path) -> None:
    """To call before a long solve."""
    file = Path(path)
    if file.suffix[1:].lower() not in MEDIA_TYPES:
        raise InputError(f"A figure's file must end in .pdf, .svg or .png, unlike {file.name!r}.")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {str(file.parent)!r} for the figure. Make it first.")


def plot(
    answer: "Answer | Mapping[str, Any]", path: str | Path | None = None, figure: str | None = None
) -> "Figure":
    """Draws an analysis, a sweep or a simulation, or the JSON of one, and saves it to `path`.

    For an analysis, `figure` is "bounds" (the default) or "visits".
    """
    from phistar.app.render.figures import brackets, simulation, style, sweep, visits
    from phistar.app.render.results import Simulation, Sweep, read_answer

    if path is not None:
        check_plot_path(path)
    result = read_answer(answer)
    if figure not in (None, *FIGURE_NAMES) or (figure and isinstance(result, Sweep | Simulation)):
        raise InputError(
            f"An analysis has the figures {' and '.join(FIGURE_NAMES)}. A sweep or a simulation "
            "has one figure, which takes no name."
        )
    with style.paper_style():
        if isinstance(result, Sweep):
            drawn = sweep.draw_sweep(result)
        elif isinstance(result, Simulation):
            drawn = simulation.draw_simulation(result)
        else:
            drawn = (
                visits.draw_visits(result) if figure == "visits" else brackets.draw_bounds(result)
            )
    if path is not None:
        style.save(drawn, path)
    return drawn
