"""Figures of answers, for files, notebooks and the page. matplotlib loads when one is drawn."""

from collections.abc import Callable, Mapping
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
    """Draws an answer of any kind, or the JSON of one, and saves it to `path`.

    For an analysis, `figure` is "bounds" (the default) or "visits".
    """
    from phistar.app.render.figures import assessment, brackets, simulation, style, sweep, visits
    from phistar.app.render.results import Analysis, Assessment, Simulation, Sweep, read_answer

    if path is not None:
        check_plot_path(path)
    result = read_answer(answer)
    if figure and not (figure in FIGURE_NAMES and isinstance(result, Analysis)):
        raise InputError(
            f"An analysis has the figures {' and '.join(FIGURE_NAMES)}. Any other answer has one "
            "figure, which takes no name."
        )
    draw: dict[type, Callable[[Any], Figure]] = {
        Analysis: visits.draw_visits if figure == "visits" else brackets.draw_bounds,
        Simulation: simulation.draw_simulation,
        Sweep: sweep.draw_sweep,
        Assessment: assessment.draw_assessment,
    }
    with style.paper_style():
        drawn = draw[type(result)](result)
    if path is not None:
        style.save(drawn, path)
    return drawn
