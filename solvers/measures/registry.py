"""Every quantity by name, in the order in which answers list them."""

from collections.abc import Iterable
from types import ModuleType

from phistar.solvers.measures.evaluation.plan import Quantity
from phistar.solvers.measures.quantities import (
    behavior,
    closed_forms,
    confident,
    coverage,
    hardness,
    lower_bounds,
    moca,
    pedel,
    policy_gaps,
    pooled,
    principle,
    upper_bounds,
    value,
)


def declared_in(families: Iterable[ModuleType]) -> dict[str, Quantity]:
    quantities: dict[str, Quantity] = {}
    for family in families:
        for found in vars(family).values():
            if (
                isinstance(found, Quantity)
                and quantities.setdefault(found.name, found) is not found
            ):
                raise ValueError(f"Two quantities are named {found.name}.")
    return quantities


QUANTITIES = declared_in(
    [
        value,
        coverage,
        confident,
        pooled,
        behavior,
        lower_bounds,
        upper_bounds,
        moca,
        pedel,
        principle,
        policy_gaps,
        closed_forms,
        hardness,
    ]
)
