"""A sweep's points as a job's pieces, and its answer from those."""

from collections.abc import Iterable, Mapping

import orjson

from phistar.app.core.grid import Grid
from phistar.app.core.sweeps import solve_group
from phistar.app.schema.problem import Problem
from phistar.app.server.workers.messages import Piece, Send
from phistar.app.server.workers.tasks import Solve, Terms


def solve_points(send: Send, grid: Grid, points: Iterable[int], terms: Terms) -> None:
    """The points are of one group. Each outcome is sent as soon as it is known."""
    for point, solved in solve_group(grid, points, terms.limits, lambda: Solve(send, terms)):
        send(Piece(point, solved.to_json()))


def outcome(result: bytes | None, error: Problem | None = None) -> bytes:
    return orjson.dumps(
        {"result": result and orjson.Fragment(result), "error": error and error.to_dict()}
    )


def join_points(grid: Grid, outcomes: Mapping[int, bytes]) -> bytes:
    def entry(point: int) -> orjson.Fragment:
        fields = {"values": grid.values(point), **orjson.loads(outcomes.get(point, outcome(None)))}
        return orjson.Fragment(orjson.dumps(fields))

    return orjson.dumps({"grid": grid.axes, "points": list(map(entry, range(len(grid))))})
