"""The page, its files, and the figures and tables that it asks the server to make of an answer."""

import html
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

import orjson
from fastapi import APIRouter, HTTPException, Query, Request, Response

from phistar.app.render import policy
from phistar.app.render.figures import MEDIA_TYPES, plot
from phistar.app.render.results import Analysis, read_answer
from phistar.app.schema.jobs import JobProgress
from phistar.app.schema.parsing import load_json, parse, validated
from phistar.app.schema.sweep import Format
from phistar.app.server.http.page import view
from phistar.app.server.http.service import in_worker
from phistar.solvers.learners.registry import ALGORITHMS, FIRST_EXAMPLE
from phistar.solvers.numerics.digits import DIGITS, MOST_DIGITS

router = APIRouter()

_FOLDER = files(__package__)
_ASSET_TYPES = {"js": "text/javascript", "css": "text/css", "svg": MEDIA_TYPES["svg"]}
_TABLE_TYPES = {"json": "application/json", "csv": "text/csv", "latex": "text/plain"}
_Digits = Annotated[int, Query(ge=1, le=MOST_DIGITS)]
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-cache",
}


@router.get("/")
async def page() -> Response:
    return Response(_page(), media_type="text/html", headers=_HEADERS)


@router.get("/assets/{name}")
async def asset(name: str) -> Response:
    if name not in _assets():
        raise HTTPException(404)
    return Response(_assets()[name], headers=_HEADERS, media_type=_ASSET_TYPES[name.split(".")[1]])


@router.post("/v1/figure")
async def figure(
    request: Request,
    name: Literal["bounds", "visits"] | None = None,
    format: Literal["pdf", "svg", "png"] = "pdf",
) -> Response:
    return Response(await in_worker(request, _draw, name, format), media_type=MEDIA_TYPES[format])


@router.post("/v1/table")
async def table(
    request: Request, format: Format = "csv", digits: _Digits = DIGITS, full: bool = False
) -> Response:
    written = await in_worker(request, _tabulate, format, digits, full)
    return Response(written, media_type=_TABLE_TYPES[format])


@router.post("/v1/policy")
async def policy_table(
    request: Request, format: Literal["csv", "json"] = "csv", name: str = policy.EXPLORATION
) -> Response:
    written = await in_worker(request, _tabulate_policy, format, name)
    return Response(written, media_type=_TABLE_TYPES[format])


@router.post("/v1/view")
async def view_of_answer(request: Request, digits: _Digits = DIGITS) -> Response:
    return Response(await in_worker(request, _view, digits), media_type=_TABLE_TYPES["json"])


@router.post("/v1/view/policy")
async def view_of_policy(request: Request, stage: int, state: str = "") -> Response:
    written = await in_worker(request, _view_policy, stage, state)
    return Response(written, media_type=_TABLE_TYPES["json"])


@cache
def _page() -> str:
    options = "".join(
        f'<option value="{name}" data-options="{" ".join(o.name for o in algorithm.options)}"'
        f"{' selected' * (name == FIRST_EXAMPLE['algorithm'])}>"
        f"{html.escape(algorithm.title)}</option>"
        for name, algorithm in ALGORITHMS.items()
    )
    return (_FOLDER / "index.html").read_text("utf-8").replace("<!-- algorithms -->", options)


@cache
def _assets() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (_FOLDER / "assets").iterdir()}


def _draw(body: bytes, name: str | None, file_format: str) -> bytes:
    from phistar.app.render.figures.style import render

    return render(plot(load_json(body), figure=name), file_format)


def _tabulate(body: bytes, form: Format, digits: int, full: bool) -> bytes:
    answer = read_answer(load_json(body))
    return orjson.dumps(answer.rows()) if form == "json" else answer.render(form, digits, full)


def _tabulate_policy(body: bytes, form: Format, name: str) -> bytes:
    answer = parse(Analysis, body)
    if form == "json":
        return orjson.dumps(answer.policy_rows(name))
    return answer.policy_csv(name).encode()


def _view(body: bytes, digits: int) -> bytes:
    """Of an answer, or of a job's progress."""
    given = load_json(body)
    if isinstance(given, dict) and "phase" in given:
        return orjson.dumps(view.of_quantities(validated(JobProgress, given).quantities, digits))
    return orjson.dumps(view.of_answer(read_answer(given), digits))


def _view_policy(body: bytes, stage: int, state: str) -> bytes:
    return orjson.dumps(view.of_policy(parse(Analysis, body), stage, state))
