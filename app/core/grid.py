"""The points of a sweep: their requests, and which of them have the same MDP."""

import itertools
from typing import Any

from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.parsing import validated
from phistar.app.schema.simulate import SimulateRequest
from phistar.app.schema.sweep import SweepRequest
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.words import quote


class Grid:
    """Points are numbered from 0, with the last field varying fastest."""

    def __init__(self, sweep: SweepRequest) -> None:
        self.axes = sweep.grid
        self.simulates = "algorithm" in sweep.request or "algorithm" in sweep.grid
        self._base = sweep.request
        self._places = list(itertools.product(*(range(len(axis)) for axis in self.axes.values())))

    def __len__(self) -> int:
        return len(self._places)

    def values(self, point: int) -> dict[str, Any]:
        place = zip(self.axes, self._places[point], strict=True)
        return {field: self.axes[field][index] for field, index in place}

    def request(self, point: int) -> AnalyzeRequest | SimulateRequest:
        document = self._base
        # Sorted, so that "mdp" is set before "mdp.horizon".
        for field, value in sorted(self.values(point).items()):
            document = _replaced(document, field.split("."), value)
        if self.simulates:
            return validated(SimulateRequest, document)
        return validated(AnalyzeRequest, document)

    def groups(self) -> list[list[int]]:
        """Points that can share work. Simulations share none."""
        shapes_mdp = [self.simulates or field.split(".")[0] == "mdp" for field in self.axes]
        groups: dict[tuple[int, ...], list[int]] = {}
        for point, place in enumerate(self._places):
            groups.setdefault(tuple(itertools.compress(place, shapes_mdp)), []).append(point)
        return list(groups.values())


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
