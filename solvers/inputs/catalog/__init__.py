"""The field's standard MDPs, as parametrised families."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.catalog import chains, constructions, drawn, grids
from phistar.solvers.inputs.catalog.entry import Builder, Entry
from phistar.solvers.inputs.reading import Reading
from phistar.solvers.inputs.values import unboxed
from phistar.solvers.inputs.words import quote, unknown
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.table import Table

CATALOG = {
    name: entry
    for module in (chains, grids, drawn, constructions)
    for name, entry in vars(module).items()
    if isinstance(entry, Entry)
}


def find_entry(name: str) -> Entry:
    if name not in CATALOG:
        raise InputError(unknown("catalogue entry", name, CATALOG))
    return CATALOG[name]


def read_catalog(name: Any, reading: Reading) -> Table:
    name, parameters = unboxed(name), reading.companion
    if not isinstance(parameters, Mapping | None):
        raise InputError(f"parameters is {quote(parameters)}, but must be an object.")
    if not isinstance(name, str):
        raise InputError(f"catalog is {quote(name)}, but must be an entry's name.")
    return catalog_table(
        name, parameters, reading.given_horizon, reading.limits, reading.time_limit
    )


def catalog_table(
    name: str,
    parameters: Mapping[str, Any] | None = None,
    horizon: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    time_limit: float = math.inf,
) -> Table:
    """Parameters that are missing or None take their defaults, and so does the horizon."""
    entry = find_entry(name)
    values = entry.defaults
    for key, value in (parameters or {}).items():
        if key == "horizon":
            raise InputError("horizon is no parameter: give it beside `catalog` and `parameters`.")
        if key not in entry.parameters:
            raise InputError(unknown(f"{name} parameter", key, entry.parameters))
        values[key] = entry.parameters[key].read(value, f"{name}'s {key}")
    builder = Builder(name, horizon or entry.horizon(values), limits, time_limit)
    plain = {key: np.asarray(value).tolist() for key, value in values.items()}
    return entry.build(builder, **values)._replace(catalog=name, parameters=plain)
