"""Makes a sweep's lower bounds monotone, although each point has a search of its own.

An (ε,δ)-PAC learner is also PAC for any larger ε and δ. So a bound that was proved for those holds
here too, with the same certificate, and a point takes it if it is stronger than its own.
"""

from collections.abc import Callable, Iterator

from phistar.app.core.grid import Grid
from phistar.app.schema.answer import Accuracy, Analysis, QuantityAnswer
from phistar.app.schema.simulate import Simulation
from phistar.app.schema.sweep import SweepPoint
from phistar.solvers.measures.registry import QUANTITIES

_ACCURACY = "epsilon", "delta"


def raised_points(
    grid: Grid, load: Callable[[int], SweepPoint]
) -> Iterator[tuple[int, SweepPoint]]:
    """The points that gain from another. Each is loaded at most once, as answers can be large."""

    def looseness(point: int) -> list[float]:
        given = map(grid.settings(point).get, _ACCURACY)
        return [value if isinstance(value, int | float) else 0 for value in given]

    for points in grid.alike(lambda field: field not in _ACCURACY):
        lenders: dict[str, list[QuantityAnswer]] = {}
        for point in sorted(points, key=looseness, reverse=True) if points[1:] else ():
            solved = load(point)
            if solved.result and (result := _raised(solved.result, lenders)):
                yield point, solved.model_copy(update={"result": result})


def _raised(
    result: Analysis | Simulation, lenders: dict[str, list[QuantityAnswer]]
) -> Analysis | Simulation | None:
    """None if it gains nothing. Its own bounds join the `lenders`, which have no smaller ε."""
    field, asked = (
        ("bounds", result) if isinstance(result, Simulation) else ("quantities", result.settings)
    )
    here = Accuracy(epsilon=asked.epsilon, delta=asked.delta)
    bounds: dict[str, QuantityAnswer] = getattr(result, field)
    stronger = {}
    for name, own in bounds.items():
        proved = (own.kind, own.status) == ("lower_bound", "proved")
        if not (proved and QUANTITIES[name].rests_on_guarantee):
            continue
        earlier = lenders.setdefault(name, [])
        valid = (one for one in earlier if one.proved_for and one.proved_for.delta >= here.delta)
        best = max([own, *valid], key=lambda bound: bound.value or 0)
        if best is own:
            earlier.append(own.model_copy(update={"proved_for": here}))
        else:
            stronger[name] = best
    return result.model_copy(update={field: bounds | stronger}) if stronger else None
