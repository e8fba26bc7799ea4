"""The page, its files, and the figures and tables that it asks the server to make of an answer."""

import html
from functools import cache
from importlib.resources import files
from typing import Literal

import orjson
from fastapi import APIRouter, HTTPException, Request, Response

from phistar.app.render.figures import MEDIA_TYPES, plot
from phistar.app.render.results import read_answer
from phistar.app.schema.parsing import load_json
from phistar.app.schema.sweep import Format
from phistar.app.server.http.calls import in_worker
from phistar.solvers.learners.table import ALGORITHMS

router = APIRouter()

_FOLDER = files(__package__)
_ASSET_TYPES = {"js": "text/javascript", "css": "text/css", "svg": MEDIA_TYPES["svg"]}
_TABLE_TYPES = {"json": "application/json", "csv": "text/csv", "latex": "text/plain"}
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
async def table(request: Request, format: Format = "csv") -> Response:
    return Response(await in_worker(request, _tabulate, format), media_type=_TABLE_TYPES[format])


@cache
def _page() -> str:
    options = "".join(
        f'<option value="{name}"{" data-covers" * ("target" in algorithm.options)}>'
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


def _tabulate(body: bytes, form: Format) -> bytes:
    answer = read_answer(load_json(body))
    if form == "json":
        return orjson.dumps(answer.rows())
    return (answer.to_csv() if form == "csv" else answer.to_latex()).encode()
