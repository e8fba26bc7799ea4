"""The routes under /v1/jobs. There is no list: an id is known only to whoever was given it."""

import asyncio
import hashlib
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response

from phistar.app.schema.answer import Analysis
from phistar.app.schema.assess import Assessment
from phistar.app.schema.jobs import Job, JobRequest
from phistar.app.schema.problem import Cause, Problem
from phistar.app.schema.simulate import Simulation
from phistar.app.schema.sweep import Format, Sweep
from phistar.app.server.http.openapi import operation, schema_of
from phistar.app.server.http.responses import respond
from phistar.app.server.http.service import service_of
from phistar.app.server.jobs.pieces import plan_job, render_sweep
from phistar.app.server.jobs.store import Submission
from phistar.app.server.workers.messages import Assignment
from phistar.app.server.workers.tasks import call

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], default_response_class=Response)

_TABLES = {"csv": "text/csv", "latex": "text/x-tex"}
_RESULT = {"anyOf": [schema_of(model) for model in (Analysis, Assessment, Simulation, Sweep)]}
_FINDING = (Cause.NOT_FOUND, Cause.INVALID_INPUT)
_STOPPING = (*_FINDING, Cause.STORAGE)

_Id = Annotated[str, Path(alias="id")]
_Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Sent again with the same body, it gives the same job, while that is kept.",
    ),
]
_Wait = Annotated[
    float, Query(ge=0, le=60, description="Seconds to hold the answer back until the job finishes.")
]


@router.post("", **operation(schema_of(Job), Cause.STORAGE, body=JobRequest, status=202))
async def submit_job(request: Request, key: _Key = None) -> Response:
    """Checks the request and stores it. From then on, it survives a restart of the server."""
    service, owner = service_of(request), request.scope["owner"]
    async with service.bodies.read(request) as body:
        digest = await asyncio.to_thread(hashlib.sha256, body)
        submission = Submission(owner, key or None, digest.hexdigest())
        job = await service.jobs.earlier(submission)
        if job is None:
            planning = Assignment(plan_job, (body, service.caps, service.jobs.spread))
            plan = bytes(await service.run(request, planning))
            job = await service.jobs.add(submission, body, plan)
    answer = respond(*await service.jobs.describe(await service.jobs.find(job, owner)), status=202)
    answer.headers["Location"] = f"{request.scope['prefix']}/v1/jobs/{job}"
    return answer


@router.get("/{id}", **operation(schema_of(Job), *_FINDING))
async def get_job(request: Request, job: _Id, wait: _Wait = 0) -> Response:
    """Its state, its progress while it runs, and its result once it has finished."""
    jobs = service_of(request).jobs
    return respond(*await jobs.describe(await jobs.find(job, request.scope["owner"], wait)))


@router.get(
    "/{id}/result",
    **operation(_RESULT, *_FINDING, Cause.NO_RESULT, Cause.BUSY, tables=(*_TABLES.values(),)),
)
async def get_job_result(
    request: Request,
    job: _Id,
    form: Annotated[Format, Query(alias="format")] = "json",
    digits: Annotated[int | None, Query(ge=1, le=17, description="Significant, in LaTeX.")] = None,
    full: Annotated[bool, Query(description="In LaTeX, all that was computed.")] = False,
) -> Response:
    """The result alone. A sweep's also comes as CSV, or as a LaTeX table."""
    service = service_of(request)
    record = await service.jobs.find(job, request.scope["owner"])
    if form != "json" and record.kind != "sweep":
        raise Problem(Cause.INVALID_INPUT, f"Only a sweep's result comes as {form}.")
    result = await service.jobs.result(record)
    if result is None:
        raise Problem(Cause.NO_RESULT, f"The job's state is {record.state}, and it has no result.")
    if form == "json":
        return respond(result)
    table = await service.run(request, Assignment(call, (render_sweep, result, form, digits, full)))
    return respond(table, media_type=_TABLES[form])


@router.post("/{id}/cancel", **operation(schema_of(Job), *_STOPPING, Cause.NOT_READY))
async def cancel_job(request: Request, job: _Id) -> Response:
    """Kills the work, and keeps what it had as the result. A finished job stays as it is."""
    jobs = service_of(request).jobs
    return respond(*await jobs.describe(await jobs.cancel(job, request.scope["owner"])))


@router.delete("/{id}", **operation(None, *_STOPPING, status=204))
async def delete_job(request: Request, job: _Id) -> Response:
    """Kills the work, and removes the job with its request and result."""
    await service_of(request).jobs.delete(job, request.scope["owner"])
    return Response(status_code=204)
