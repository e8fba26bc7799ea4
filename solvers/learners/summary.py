"""Statistics of stopping times, some of which are only known to exceed a cut-off."""

import numpy as np

from phistar.solvers.numerics.arrays import Bools, Ints


def quantile(episodes: Ints, stopped: Bools, level: float) -> int | None:
    """The least t with P(τ ≤ t) ≥ level by the Kaplan–Meier estimate, or None if there is none.

    With no run cut off this is an order statistic. A run that was cut off counts only as one
    that had not stopped by then.
    """
    order = np.lexsort((~stopped, episodes))
    going = np.cumprod(1 - stopped[order] / np.arange(order.size, 0, -1))
    reached = going <= 1 - level + 1e-12
    return int(episodes[order][np.argmax(reached)]) if reached.any() else None
