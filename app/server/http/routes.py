"""The routes that answer at once, and those for operators."""

from typing import get_args

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Analysis, Validation
from phistar.app.schema.assess import Assessment, AssessRequest
from phistar.app.schema.catalog import CatalogEntry, describe_entry
from phistar.app.schema.jobs import State
from phistar.app.schema.problem import Cause, Problem
from phistar.app.schema.quantities import QuantityEntry
from phistar.app.schema.simulate import SimulateRequest, Simulation
from phistar.app.schema.verify import Verification, VerifyRequest
from phistar.app.server.http import metrics
from phistar.app.server.http.openapi import list_of, operation, problems, schema_of
from phistar.app.server.http.responses import respond
from phistar.app.server.http.service import service_of, solve_in_worker
from phistar.app.server.workers.processes import start_template
from phistar.app.server.workers.tasks import Solve
from phistar.solvers.inputs.catalog import CATALOG
from phistar.solvers.measures.registry import QUANTITIES

solving = APIRouter(prefix="/v1", tags=["solving"], default_response_class=Response)
operating = APIRouter(tags=["operating"])


@solving.post("/analyze", **operation(schema_of(Analysis), body=AnalyzeRequest))
async def analyze(request: Request) -> Response:
    """Certified brackets on how hard an MDP is to explore."""
    return await solve_in_worker(request, AnalyzeRequest, Solve.analyze)


@solving.post("/validate", **operation(schema_of(Validation), body=AnalyzeRequest))
async def validate(request: Request) -> Response:
    """Refuses what `/v1/analyze` would, and otherwise describes the MDP, with no solve."""
    return await solve_in_worker(request, AnalyzeRequest, Solve.validate)


@solving.post("/verify", **operation(schema_of(Verification), body=VerifyRequest))
async def verify(request: Request) -> Response:
    """Checks every claim of an answer. A false one is no error: it has `passed: false`."""
    return await solve_in_worker(request, VerifyRequest, Solve.verify)


@solving.post("/simulate", **operation(schema_of(Simulation), body=SimulateRequest))
async def simulate(request: Request) -> Response:
    """Seeded runs of a learning algorithm, beside the bounds that apply to it."""
    return await solve_in_worker(request, SimulateRequest, Solve.simulate)


@solving.post("/assess", **operation(schema_of(Assessment), body=AssessRequest))
async def assess(request: Request) -> Response:
    """What a log of episodes proves with probability 1−δ, and what to collect next."""
    return await solve_in_worker(request, AssessRequest, Solve.assess)


@solving.get("/quantities", **operation(list_of(QuantityEntry)))
async def quantities() -> Response:
    """Each quantity's formula, meaning, assumptions and source."""
    entries = (QuantityEntry.model_validate(q, from_attributes=True) for q in QUANTITIES.values())
    return respond(orjson.dumps([entry.to_dict() for entry in entries]))


@solving.get("/catalog", **operation(list_of(CatalogEntry)))
async def catalog() -> Response:
    """The built-in MDPs, for `mdp.catalog`."""
    return respond(orjson.dumps([describe_entry(name).to_dict() for name in CATALOG]))


@operating.get("/healthz")
async def alive() -> dict[str, str]:
    """The server is answering."""
    return {"status": "alive"}


@operating.get("/readyz", responses=problems(Cause.NOT_READY))
async def ready(request: Request) -> dict[str, str]:
    """The solvers are compiled and loaded, and the cluster, if there is one, has a worker."""
    if not start_template().done():
        raise Problem(Cause.NOT_READY, "The solvers are being compiled or loaded.")
    if not service_of(request).jobs.capacity:
        raise Problem(Cause.NOT_READY, "There is no worker for jobs yet.")
    return {"status": "ready"}


@operating.get("/metrics", response_class=PlainTextResponse)
async def prometheus_metrics(request: Request) -> Response:
    """Requests, their durations, jobs by state, and the process, for Prometheus."""
    counts = await service_of(request).jobs.counts()
    for state in get_args(State):
        metrics.JOBS.labels(state).set(counts.get(state, 0))
    return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)
