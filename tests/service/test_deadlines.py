"""When a worker asks to be killed, and what its supervisor makes of that."""

import json
import os
import time
from pathlib import Path

import pytest

from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.problem import Cause, Problem
from phistar.app.schema.simulate import SimulateRequest
from phistar.app.server.jobs.pieces import plan_job, solve_pieces
from phistar.app.server.workers import tasks
from phistar.app.server.workers.messages import Assignment, Deadline, Paused, Piece, Progress
from phistar.app.server.workers.supervisor import Allowance, Supervisor
from phistar.app.server.workers.tasks import GRACE_SECONDS, Caps
from phistar.solvers.mdp.limits import DEFAULT_LIMITS
from tests.service.work import ENDLESS, bandit

ANALYZE = AnalyzeRequest, tasks.Solve.analyze
CAPS = Caps(DEFAULT_LIMITS, max_time_limit=0.1)


def is_strict(message):
    return isinstance(message, Deadline) and message.seconds <= 0.1 + GRACE_SECONDS


@pytest.mark.parametrize(
    ("task", "document", "more"),
    [
        (tasks.answer_body, bandit(2), ANALYZE),
        (tasks.answer_body, bandit(2), (AnalyzeRequest, tasks.Solve.validate)),
        (tasks.answer_body, ENDLESS, (SimulateRequest, tasks.Solve.simulate)),
        (plan_job, {"analyze": bandit(2)}, (1,)),
        (plan_job, {"simulate": ENDLESS}, (1,)),
    ],
)
def test_reading_the_mdp_is_under_the_time_limit(monkeypatch, task, document, more):
    events, build = [], MDPSpec.build
    monkeypatch.setattr(MDPSpec, "build", lambda *a, **k: events.append("read") or build(*a, **k))
    task(events.append, json.dumps(document).encode(), CAPS, *more)
    assert is_strict(events[events.index("read") - 1])


def test_a_job_is_killed_at_its_limit_only_once_it_has_an_answer_to_give():
    events, caps = [], Caps(DEFAULT_LIMITS, max_time_limit=1)
    solve_pieces(events.append, json.dumps({"simulate": ENDLESS}).encode(), [0], 1, caps, 0)
    answered = False
    for event in events:
        answered |= isinstance(event, Progress) and bool(event.answer)
        assert answered or not (isinstance(event, Deadline) and event.seconds < 60)
    (piece,) = (event for event in events if isinstance(event, Piece))
    assert "cuts time_limit to 1 s" in json.loads(piece.data)["warnings"][-1]


def test_threads_is_a_cap_on_every_solve(monkeypatch):
    asked, run = [], tasks.run_analysis
    monkeypatch.setattr(tasks, "run_analysis", lambda *a, **k: asked.append(k) or run(*a, **k))
    caps = Caps(DEFAULT_LIMITS, max_time_limit=60, threads=1)
    tasks.answer_body(lambda message: None, json.dumps(bandit(2)).encode(), caps, *ANALYZE)
    assert asked[0]["threads"] == 1


def compiles_then_hangs(send):
    send(Paused(True))
    send(Deadline(0))
    time.sleep(0.3)
    send(Progress("compiled"))
    send(Paused(False))
    time.sleep(1000)


def test_a_worker_is_killed_at_its_deadline_but_not_while_it_compiles(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    reports = []
    supervisor = Supervisor(Allowance(memory_mb=1000, may_fork=False))
    with pytest.raises(Problem) as killed:
        supervisor.run(Assignment(compiles_then_hangs, ()), reports.append, lambda: False)
    assert killed.value.cause is Cause.TIME_LIMIT
    assert reports == [Progress("compiled")]
