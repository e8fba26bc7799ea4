"""What workers do with a request: read it, solve it against the clock, and write the answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import orjson

from phistar.app.core.analysis import run_analysis, validate
from phistar.app.core.assessment import run_assessment
from phistar.app.core.simulation import run_simulation
from phistar.app.core.verification import run_verification
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Analysis, Answer, Validation
from phistar.app.schema.assess import Assessment, AssessRequest
from phistar.app.schema.parsing import parse
from phistar.app.schema.problem import Problem
from phistar.app.schema.simulate import SimulateRequest, Simulation
from phistar.app.schema.verify import Verification, VerifyRequest
from phistar.app.server.workers.messages import CLERICAL_SECONDS, Deadline, Progress, Send
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.numerics import clock

GRACE_SECONDS = 1.5  # between a request's time limit and the kill

_Timed = AnalyzeRequest | AssessRequest | SimulateRequest | VerifyRequest
_Request = TypeVar("_Request", bound=_Timed)
_Answer = TypeVar("_Answer", Analysis, Simulation)


@dataclass(frozen=True)
class Caps:
    """What the server allows a request."""

    limits: Limits
    max_time_limit: float
    threads: int | None = None  # all the cores

    def cut(self, request: _Request) -> _Request:
        if request.time_limit <= self.max_time_limit:
            return request
        return cast(_Request, request.model_copy(update={"time_limit": self.max_time_limit}))


class Solve:
    """One request on its way through a worker. `spent` seconds of its time are already gone.

    Until it has reported an answer so far, it is killed at its time limit only if `be_strict` was
    called: a job would rather be late than fail.
    """

    def __init__(self, send: Send, caps: Caps, spent: float = 0) -> None:
        self._send = send
        self._caps = caps
        self._spent = spent
        self._started = clock.now() - spent
        self._strict = False

    def be_strict(self, request: _Timed) -> None:
        if not self._strict:
            self._strict = True
            self._send(Deadline(self._seconds_left(request) + GRACE_SECONDS))

    def analyze(self, request: AnalyzeRequest) -> Analysis:
        return self.timed(run_analysis, request)

    def simulate(self, request: SimulateRequest, share: range | None = None) -> Simulation:
        return self.timed(run_simulation, request, share=share)

    def assess(self, request: AssessRequest) -> Assessment:
        """It has no answer so far, and stops its one search by itself."""
        self._send(Deadline(self._seconds_left(request) + CLERICAL_SECONDS))
        caps = self._caps
        return run_assessment(caps.cut(request), limits=caps.limits, started=self._started)

    def validate(self, request: AnalyzeRequest) -> Validation:
        return validate(self._caps.cut(request), self._caps.limits)

    def verify(self, request: VerifyRequest) -> Verification:
        rest = request.model_copy(update={"time_limit": self._seconds_left(request)})
        return run_verification(rest, limits=self._caps.limits, threads=self._caps.threads)

    def _seconds_left(self, request: _Timed) -> float:
        return max(0.0, self._started + self._caps.cut(request).time_limit - clock.now())

    def timed(self, run: Callable[..., _Answer], request: _Timed, **options: Any) -> _Answer:
        def report(so_far: _Answer) -> None:
            self._send(_progress(so_far))
            self.be_strict(request)

        caps = self._caps
        if not self._strict:
            self._send(Deadline(self._seconds_left(request) + CLERICAL_SECONDS))
        answer = run(
            caps.cut(request),
            limits=caps.limits,
            threads=caps.threads,
            progress=report,
            started=self._started,
            **options,
        )
        self._send(Deadline(CLERICAL_SECONDS))
        if caps.max_time_limit < request.time_limit and not self._seconds_left(request):
            answer.warnings.append(f"This server cuts time_limit to {caps.max_time_limit:g} s.")
        return answer.model_copy(update={"seconds": round(answer.seconds - self._spent, 6)})


def _progress(so_far: Analysis | Simulation) -> Progress:
    if isinstance(so_far, Simulation):
        quantities, done = so_far.bounds, sum(run.ended_by != "running" for run in so_far.runs)
    else:
        quantities, done = so_far.quantities, len(so_far.quantities) - len(so_far.unfinished or ())
    brackets = orjson.dumps({name: entry.to_dict() for name, entry in quantities.items()})
    return Progress("solving", so_far.to_json(), done, brackets)


def answer_body(
    send: Send, body: bytes, caps: Caps, model: type[_Timed], method: Callable[..., Answer]
) -> bytes:
    """`method` is one of `Solve`'s, and takes a `model`."""
    solve = Solve(send, caps)
    request = parse(model, body)
    solve.be_strict(request)
    return method(solve, request).to_json()


def call(send: Send, function: Callable[..., bytes], *arguments: Any) -> bytes:
    """For a function that has nothing to report."""
    return function(*arguments)


def cut_short(last: Progress, reason: Problem | str) -> bytes:
    """The answer of a worker that was killed, from the last that it reported."""
    answer = orjson.loads(last.answer)
    answer["warnings"].append(f"{reason} This is the last progress reported, without its arrays.")
    return orjson.dumps(answer)
