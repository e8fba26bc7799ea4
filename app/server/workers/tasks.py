"""What workers do with a request: read it, solve it against the clock, and write the answer."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from phistar.app.core.analysis import run_analysis, validate
from phistar.app.core.simulation import run_simulation
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Analysis
from phistar.app.schema.parsing import parse
from phistar.app.schema.problem import Problem
from phistar.app.schema.simulate import SimulateRequest, Simulation
from phistar.app.server.workers.messages import Deadline, Progress, Send
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.workspace import Workspace

GRACE_SECONDS = 1.5  # between a request's time limit and the kill
CLERICAL_SECONDS = 120  # for reading a request, or writing an answer

_Request = TypeVar("_Request", AnalyzeRequest, SimulateRequest)
_Answer = TypeVar("_Answer", Analysis, Simulation)


@dataclass(frozen=True)
class Terms:
    """What the server allows a request."""

    limits: Limits
    max_time_limit: float
    threads: int | None = None  # all the cores


class Solve:
    """One request on its way through a worker. `spent` seconds of its time are already gone."""

    def __init__(self, send: Send, terms: Terms, spent: float = 0) -> None:
        self._send = send
        self._terms = terms
        self._started = time.monotonic()
        self._spent = spent

    def analyze(self, request: AnalyzeRequest, workspace: Workspace | None = None) -> Analysis:
        workspace = workspace or Workspace(request.mdp.build(self._terms.limits))
        return self._timed(run_analysis, request, workspace=workspace)

    def simulate(
        self, request: SimulateRequest, share: range | None = None, *, mdp: MDP | None = None
    ) -> Simulation:
        return self._timed(run_simulation, request, share=share, mdp=mdp)

    def _timed(self, run: Callable[..., _Answer], request: _Request, **options: Any) -> _Answer:
        terms = self._terms
        allowed = min(request.time_limit, terms.max_time_limit)
        left = max(0.0, self._started - self._spent + allowed - time.monotonic())
        self._send(Deadline(left + GRACE_SECONDS))
        answer = run(
            request.model_copy(update={"time_limit": left}),
            limits=terms.limits,
            threads=terms.threads,
            progress=lambda so_far: self._send(_progress(so_far)),
            **options,
        )
        self._send(Deadline(CLERICAL_SECONDS))
        seconds = round(time.monotonic() - self._started, 6)
        if allowed < request.time_limit and self._spent + seconds >= allowed:
            answer.warnings.append(f"This server cuts time_limit to {allowed:g} s.")
        return answer.model_copy(update={"seconds": seconds})


def _progress(so_far: Analysis | Simulation) -> Progress:
    if isinstance(so_far, Simulation):
        quantities, done = so_far.bounds, so_far.summary.stopped + so_far.summary.cut_off
    else:
        quantities, done = so_far.quantities, len(so_far.quantities) - len(so_far.unfinished or ())
    brackets = orjson.dumps({name: entry.to_dict() for name, entry in quantities.items()})
    return Progress("solving", so_far.to_json(), done, brackets)


def analyze_body(send: Send, body: bytes, terms: Terms) -> bytes:
    return Solve(send, terms).analyze(parse(AnalyzeRequest, body)).to_json()


def simulate_body(send: Send, body: bytes, terms: Terms) -> bytes:
    return Solve(send, terms).simulate(parse(SimulateRequest, body)).to_json()


def validate_body(send: Send, body: bytes, terms: Terms) -> bytes:
    return validate(parse(AnalyzeRequest, body), terms.limits).to_json()


def call(send: Send, function: Callable[..., bytes], *arguments: Any) -> bytes:
    """For a function that has nothing to report."""
    return function(*arguments)


def cut_short(last: Progress, reason: Problem | str) -> bytes:
    """The answer of a worker that was killed, from the last that it reported."""
    answer = orjson.loads(last.answer)
    answer["warnings"].append(f"{reason} This is the last progress reported, without its arrays.")
    return orjson.dumps(answer)
