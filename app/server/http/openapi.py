"""The OpenAPI description.

Routes pass bytes to and from workers, so they name their models here and not in their signatures.
"""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from phistar.app.schema.problem import Cause
from phistar.app.schema.problem_details import ProblemDetails
from phistar.app.server.http.responses import PROBLEM_TYPE

_REFERENCE = "#/components/schemas/{model}"
_ANY_ROUTE = (Cause.UNAUTHORIZED, Cause.FOREIGN_ORIGIN)
_WITH_BODY = (
    *(Cause.BAD_REQUEST, Cause.SLOW_UPLOAD, Cause.TOO_LARGE, Cause.UNKNOWN_ENCODING),
    *(Cause.INVALID_INPUT, Cause.TIME_LIMIT, Cause.MEMORY_LIMIT),
    *(Cause.BUSY, Cause.CRASHED, Cause.INTERRUPTED),
)

_models: dict[type[BaseModel], JsonSchemaMode] = {}


def schema_of(model: type[BaseModel], mode: JsonSchemaMode = "serialization") -> dict[str, Any]:
    _models[model] = mode
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def list_of(model: type[BaseModel]) -> dict[str, Any]:
    return {"type": "array", "items": schema_of(model)}


def problems(*causes: Cause) -> dict[int | str, dict[str, Any]]:
    return {
        status: {
            "description": " ".join(f"{c.title}." for c in causes if c.status == status),
            "content": {PROBLEM_TYPE: {"schema": schema_of(ProblemDetails)}},
        }
        for status in sorted({cause.status for cause in causes})
    }


def operation(
    answer: dict[str, Any] | None,
    *causes: Cause,
    body: type[BaseModel] | None = None,
    status: int = 200,
    tables: tuple[str, ...] = (),
) -> dict[str, Any]:
    """The keywords that describe a route under /v1."""
    extra: dict[str, Any] = {"security": [{}, {"key": []}]}
    if body:
        content = {"application/json": {"schema": schema_of(body, "validation")}}
        extra["requestBody"] = {"required": True, "content": content}
    responses = problems(*_ANY_ROUTE, *causes, *(_WITH_BODY if body else ()))
    if answer:
        texts = {media_type: {"schema": {"type": "string"}} for media_type in tables}
        responses[status] = {"content": {"application/json": {"schema": answer}, **texts}}
    return {"status_code": status, "responses": responses, "openapi_extra": extra}


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    _, schemas = models_json_schema(list(_models.items()), ref_template=_REFERENCE)
    key = {"type": "http", "scheme": "bearer", "description": "If PHISTAR_API_KEYS is set."}
    document["components"] = {"schemas": schemas["$defs"], "securitySchemes": {"key": key}}
    return document
