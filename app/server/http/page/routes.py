"""The page, its files, and the figures and tables that it asks the server to make of an answer."""

import base64
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated, Literal

import orjson
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic_core import to_json

from phistar.app.render import policy
from phistar.app.render.figures import MEDIA_TYPES, plot
from phistar.app.render.results import Analysis, read_answer
from phistar.app.schema.jobs import JobProgress
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.parsing import load_json, parse, validated
from phistar.app.schema.sweep import Format
from phistar.app.server.http.page import view
from phistar.app.server.http.page.controls import controls
from phistar.app.server.http.responses import respond
from phistar.app.server.http.service import in_worker, service_of
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.files import read_document, with_fields
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.inputs.values import as_plain
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.numerics.digits import MOST_DIGITS

router = APIRouter()

_FOLDER = files(__package__)
_ASSET_TYPES = {"js": "text/javascript", "css": "text/css", "svg": MEDIA_TYPES["svg"]}
_TABLE_TYPES = {"json": "application/json", "csv": "text/csv", "latex": "text/plain"}
_Digits = Annotated[int | None, Query(ge=1, le=MOST_DIGITS)]
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-cache",
}


@router.get("/")
async def page() -> Response:
    return Response((_FOLDER / "index.html").read_bytes(), media_type="text/html", headers=_HEADERS)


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
    request: Request, format: Format = "csv", digits: _Digits = None, full: bool = False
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
async def view_of_answer(request: Request, digits: _Digits = None, full: bool = False) -> Response:
    return respond(await in_worker(request, _view, digits, full))


@router.get("/v1/view/controls")
async def view_of_controls() -> Response:
    return respond(orjson.dumps(controls()))


@router.post("/v1/view/request")
async def request_of_file(request: Request, origin: str, name: str, fields: str) -> Response:
    limits = service_of(request).caps.limits
    return respond(await in_worker(request, _request, origin, name, fields, limits))


@router.post("/v1/view/policy")
async def view_of_policy(request: Request, stage: int, state: str = "") -> Response:
    return respond(await in_worker(request, _view_policy, stage, state))


@cache
def _assets() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (_FOLDER / "assets").iterdir()}


def _draw(body: bytes, name: str | None, file_format: str) -> bytes:
    from phistar.app.render.figures.style import render

    return render(plot(load_json(body), figure=name), file_format)


def _tabulate(body: bytes, form: Format, digits: int | None, full: bool) -> bytes:
    answer = read_answer(load_json(body))
    return orjson.dumps(answer.rows()) if form == "json" else answer.render(form, digits, full)


def _tabulate_policy(body: bytes, form: Format, name: str) -> bytes:
    answer = parse(Analysis, body)
    if form == "json":
        return orjson.dumps(answer.policy_rows(name))
    return answer.policy_csv(name).encode()


def _view(body: bytes, digits: int | None, full: bool) -> bytes:
    """Of an answer, or of a job's progress."""
    given = load_json(body)
    if isinstance(given, dict) and "phase" in given:
        return orjson.dumps(view.of_quantities(validated(JobProgress, given).quantities, digits))
    return orjson.dumps(view.of_answer(read_answer(given), digits, full))


def _request(body: bytes, origin: str, name: str, fields: str, limits: Limits) -> bytes:
    """The JSON request for a file of any format, with the fields that were filled in beside it."""
    options = load_json(fields.encode())
    if not isinstance(options, dict) or not isinstance(given := options.pop("mdp", None), dict):
        raise InputError("fields must be an object that holds an object, mdp.")
    if origin == "log":
        return to_json(options | {"log": {"name": name, "base64": base64.b64encode(body)}})
    names = dict(str(pair).partition("=")[::2] for pair in given.pop("name", ()))
    suffix = PurePath(name).suffix.lower()
    document = read_document(body, suffix, given, names, limits)
    if suffix not in (".json", ".txt", ""):  # arrays may hold what JSON cannot, such as −∞
        mdp = validated(MDPSpec, document.get("mdp")).build(limits)
        document["mdp"] = sparse_fields(mdp.table)
    return to_json(with_fields(document, {}, **options), fallback=as_plain)


def _view_policy(body: bytes, stage: int, state: str) -> bytes:
    return orjson.dumps(view.of_policy(parse(Analysis, body), stage, state))
