"""HiGHS, set up for programs whose entries span many orders of magnitude."""

import atexit
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from phistar.solvers.errors import InternalError
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.columns import Columns

ACCURACY = 1e-10
_SLICE = 0.05  # seconds between pauses
_OPTIONS = {
    "output_flag": False,
    "primal_feasibility_tolerance": ACCURACY,
    "dual_feasibility_tolerance": ACCURACY,
    "ipm_optimality_tolerance": ACCURACY,
    "small_matrix_value": 1e-12,
    "large_matrix_value": np.inf,
    "run_crossover": "off",
}


def highs_model(columns: Columns, rhs: Floats, cost: Floats, most: Floats, **options: Any) -> Any:
    """Minimises cost·x, with columns·x = rhs and 0 ≤ x ≤ most."""
    import highspy

    model, (first, row, value) = highspy.Highs(), columns
    statuses = {name: model.setOptionValue(name, own) for name, own in (_OPTIONS | options).items()}
    statuses["rows"] = model.addRows(rhs.size, rhs, rhs, 0, [], [], [])
    statuses["columns"] = model.addCols(
        cost.size, cost, np.zeros(cost.size), most, value.size, first[:-1], row, value
    )
    # A warning means that it dropped entries below `small_matrix_value`.
    if refused := [name for name, own in statuses.items() if own == highspy.HighsStatus.kError]:
        raise InternalError(f"HiGHS refused the {' and '.join(refused)} of a linear program.")
    return model


def highs_run(model: Any) -> Iterator[None]:
    """Run it in short steps. HiGHS stands still between them, and stops if they are given up."""
    turn, given_up = threading.Event(), threading.Event()

    def between_iterations(event: Any) -> None:
        turn.wait()
        event.interrupt(given_up.is_set())

    def run() -> None:
        model.run()
        atexit.unregister(stop)

    def stop(wait: float | None = None) -> None:
        given_up.set()
        turn.set()
        running.join(wait)

    for callback in model.cbSimplexInterrupt, model.cbIpmInterrupt:
        callback.clear()
        callback.subscribe(between_iterations)
    running = threading.Thread(target=run, daemon=True)
    atexit.register(stop)  # Python aborts if it ends while HiGHS runs
    running.start()
    try:
        while True:
            turn.set()
            running.join(_SLICE)
            if not running.is_alive():
                return
            turn.clear()
            yield
    finally:
        stop(wait=0)


def highs_solution(model: Any) -> tuple[Floats, Floats] | None:
    """The variables and their reduced costs, whatever the status, if the last run left any."""
    solution = model.getSolution()
    values, costs = np.array(solution.col_value), np.array(solution.col_dual)
    return (values, costs) if values.size == costs.size == model.getNumCol() else None
