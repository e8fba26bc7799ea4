"""The points of a sweep: their requests, and which of them have the same MDP."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.parsing import validated
from phistar.app.schema.simulate import SimulateRequest, read_simulation
from phistar.app.schema.sweep import SweepRequest
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.description import Description
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP


class Grid:
    """Points are numbered from 0, with the last field varying fastest.

    `made` has the MDPs that exist already: by their names in the grid, or the request's under None.
    """

    def __init__(self, sweep: SweepRequest, made: Mapping[str | None, MDP] | None = None) -> None:
        self.axes = {field: list(axis) for field, axis in sweep.grid.items()}  # values, or names
        self.simulates = "algorithm" in sweep.request or "algorithm" in sweep.grid
        self._sweep = sweep
        self._made = made or {}
        self._places = list(itertools.product(*(range(len(axis)) for axis in self.axes.values())))

    def __len__(self) -> int:
        return len(self._places)

    def values(self, point: int) -> dict[str, Any]:
        place = zip(self.axes, self._places[point], strict=True)
        return {field: self.axes[field][index] for field, index in place}

    def settings(self, point: int) -> dict[str, Any]:
        """As `values`, but with what each name stands for."""
        axes: dict[str, Any] = self._sweep.grid
        return {
            field: axes[field][value] if isinstance(axes[field], dict) else value
            for field, value in self.values(point).items()
        }

    def request(self, point: int) -> AnalyzeRequest | SimulateRequest:
        document = self._sweep.request
        # Sorted, so that "mdp" is set before "mdp.horizon".
        for field, setting in sorted(self.settings(point).items()):
            document = _replaced(document, field.split("."), setting)
        return read_simulation(document) if self.simulates else validated(AnalyzeRequest, document)

    def mdp(self, point: int, request: AnalyzeRequest | SimulateRequest, limits: Limits) -> MDP:
        made = self._made.get(self.values(point).get("mdp")) if self._made else None
        if made is None:
            return request.mdp.build(limits, request.time_limit)
        if not edits_mdp(self.axes):
            return made
        # An MDP's fields say nothing of the catalogue entry that it came from.
        table, origin = Description.of(dict(request.mdp)).read(limits), made.table
        table = table._replace(map=origin.map, catalog=origin.catalog, parameters=origin.parameters)
        return made.from_table(table, limits=limits)

    def groups(self) -> list[list[int]]:
        """Points that can share work. Simulations share none."""
        return self.alike(lambda field: self.simulates or field.split(".")[0] == "mdp")

    def alike(self, matters: Callable[[str], bool]) -> list[list[int]]:
        """The points, parted by their values of the fields that matter."""
        kept = [*map(matters, self.axes)]
        groups: dict[tuple[int, ...], list[int]] = {}
        for point, place in enumerate(self._places):
            groups.setdefault(tuple(itertools.compress(place, kept)), []).append(point)
        return list(groups.values())


def edits_mdp(fields: Iterable[str]) -> bool:
    return any(str(field).startswith("mdp.") for field in fields)


def _replaced(document: dict[str, Any], path: list[str], value: Any) -> dict[str, Any]:
    """Copies only the objects along the path."""
    inner = copy = dict(document)
    for name in path[:-1]:
        found = inner.get(name)
        if not isinstance(found, dict | None):
            raise InputError(f"The grid names {quote('.'.join(path))}, but {name} has no fields.")
        inner[name] = inner = dict(found or {})
    inner[path[-1]] = value
    return copy
