"""The workers' side of a job: dividing it into pieces, solving some, and joining them.

A simulation's pieces are shares of its runs, and a sweep's are its points. Other jobs have one.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import orjson

from phistar.app.core.assessment_inputs import read_study
from phistar.app.core.grid import Grid
from phistar.app.core.monotone import raised_points
from phistar.app.core.simulation_summary import merge
from phistar.app.core.sweeps import check_grid, check_request, solve_group
from phistar.app.render.results import Sweep
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.jobs import JobRequest, Kind
from phistar.app.schema.parsing import parse
from phistar.app.schema.problem import Problem
from phistar.app.schema.simulate import Simulation
from phistar.app.schema.sweep import Format, SweepPoint
from phistar.app.server.workers.messages import CLERICAL_SECONDS, Piece, Progress, Send
from phistar.app.server.workers.spool import Payload
from phistar.app.server.workers.tasks import Caps, Solve
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES

_SHARES_A_WORKER = 4  # runs differ in length, and small shares even that out


@dataclass(frozen=True)
class JobPlan:
    """It is stored, as JSON."""

    kind: Kind
    total: int  # quantities, runs or points
    groups: list[list[int]]  # the pieces of a group go to one worker, in order

    @classmethod
    def load(cls, stored: bytes) -> Self:
        return cls(**orjson.loads(stored))

    @property
    def pieces(self) -> int:
        return sum(map(len, self.groups))


def plan_job(send: Send, body: bytes, caps: Caps, spread: int) -> bytes:
    """Refuses a bad job, and one whose MDP cannot be read within its time limit.

    `spread` is 1 on one machine, where a solve's threads use the cores.
    """
    reading = Solve(send, replace(caps, max_time_limit=min(caps.max_time_limit, CLERICAL_SECONDS)))
    job = parse(JobRequest, body)
    if job.sweep:
        grid = Grid(job.sweep)
        check_grid(grid, caps.limits)
        return plan_sweep(grid, spread)
    if logged := job.assess:
        mdp = logged.mdp.build(caps.limits, logged.time_limit) if logged.mdp else None
        read_study(logged.log, mdp, logged, caps.limits)
        return orjson.dumps(JobPlan("assess", 1, [[0]]))
    request = job.analyze or job.simulate
    assert request
    reading.be_strict(request)
    check_request(caps.cut(request), caps.limits)
    if isinstance(request, AnalyzeRequest):
        names = request.quantities or DEFAULT_QUANTITIES
        return orjson.dumps(JobPlan("analyze", len(names), [[0]]))
    shares = 1 if spread == 1 else min(request.runs, _SHARES_A_WORKER * spread)
    return orjson.dumps(JobPlan("simulate", request.runs, [[share] for share in range(shares)]))


def plan_sweep(grid: Grid, spread: int) -> bytes:
    """Points that share an MDP are parted only to use workers that would be idle."""
    groups = grid.groups()
    parts = max(1, spread // len(groups))
    split = [group[part::parts] for group in groups for part in range(min(parts, len(group)))]
    return orjson.dumps(JobPlan("sweep", len(grid), split))


def solve_pieces(
    send: Send, body: bytes, pieces: list[int], of: int, caps: Caps, spent: float
) -> bytes:
    send(Progress("reading"))
    solve = Solve(send, caps, spent)
    job = parse(JobRequest, body)
    if job.analyze:
        send(Piece(0, solve.analyze(job.analyze).to_json()))
    elif job.assess:
        send(Piece(0, solve.assess(job.assess).to_json()))
    elif job.simulate:
        (share,), runs = pieces, job.simulate.runs
        played = solve.simulate(job.simulate, range(share * runs // of, (share + 1) * runs // of))
        send(Piece(share, played.to_json()))
    elif job.sweep:
        points = solve_group(Grid(job.sweep), pieces, caps.limits, lambda: Solve(send, caps).timed)
        for point, solved in points:
            send(Piece(point, solved.to_json()))
    return b""


def outcome(result: bytes | None, error: Problem | None = None) -> bytes:
    """The piece for a sweep's point that did not end by itself."""
    return orjson.dumps(
        {"result": result and orjson.Fragment(result), "error": error and error.to_dict()}
    )


def join_pieces(body: bytes, lines: Payload) -> bytes:
    """Each line is a piece's number, a space and its JSON."""
    job = parse(JobRequest, body)
    numbered = (line.split(b" ", 1) for line in bytes(lines).splitlines())
    pieces = {int(number): data for number, data in numbered}
    if not job.sweep:
        return merge([Simulation.model_validate_json(pieces[n]) for n in sorted(pieces)]).to_json()
    grid = Grid(job.sweep)

    def fields(point: int) -> dict[str, Any]:
        return {"values": grid.values(point), **orjson.loads(pieces.get(point, outcome(None)))}

    raised = raised_points(grid, lambda point: SweepPoint.model_validate(fields(point)))
    changed = {number: point.to_json() for number, point in raised}
    points = [orjson.Fragment(changed.get(n) or orjson.dumps(fields(n))) for n in range(len(grid))]
    return orjson.dumps({"grid": grid.axes, "points": points})


def render_sweep(result: Payload, form: Format, digits: int | None, full: bool) -> bytes:
    return Sweep.model_validate(orjson.loads(bytes(result))).render(form, digits, full)
