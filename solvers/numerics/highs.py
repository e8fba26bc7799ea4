"""HiGHS, set up for programs whose entries span many orders of magnitude."""

from typing import Any

import numpy as np

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.columns import Columns

ACCURACY = 1e-10
_OPTIONS = {
    "output_flag": False,
    "primal_feasibility_tolerance": ACCURACY,
    "dual_feasibility_tolerance": ACCURACY,
    "ipm_optimality_tolerance": ACCURACY,
    "small_matrix_value": 1e-12,
    "run_crossover": "off",
}


def highs_model(columns: Columns, rhs: Floats, cost: Floats, most: Floats, **options: Any) -> Any:
    """Minimises cost·x, with columns·x = rhs and 0 ≤ x ≤ most."""
    import highspy

    model = highspy.Highs()
    for option, setting in (_OPTIONS | options).items():
        model.setOptionValue(option, setting)
    first, row, value = columns
    model.addRows(rhs.size, rhs, rhs, 0, [], [], [])
    model.addCols(cost.size, cost, np.zeros(cost.size), most, value.size, first[:-1], row, value)
    return model


def highs_solution(model: Any) -> tuple[Floats, Floats] | None:
    """The variables and their reduced costs, whatever the status, if the last run left any."""
    solution = model.getSolution()
    values, costs = np.array(solution.col_value), np.array(solution.col_dual)
    return (values, costs) if values.size == costs.size == model.getNumCol() else None
