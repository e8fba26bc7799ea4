"""From the bytes of a request to its model, or to a short message that says how to mend it."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.files.json_text import load_json as load_json
from phistar.solvers.inputs.words import quote

_MOST_ERRORS = 3

_Model = TypeVar("_Model", bound=BaseModel)


def parse(model: type[_Model], body: bytes) -> _Model:
    return validated(model, load_json(body))


def validated(model: type[_Model], document: Any, extra: Literal["forbid"] | None = None) -> _Model:
    try:
        return model.model_validate(document, extra=extra)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    raise InputError(" ".join(map(_field_message, faults[:_MOST_ERRORS])))


def _field_message(fault: ErrorDetails) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in fault["loc"])
    place = "".join(parts).removeprefix(".")
    if fault["type"] == "missing":
        return f"{place} is required."
    if fault["type"] == "value_error":
        return f"{f'In {place}: ' if place else ''}{fault['ctx']['error']}"
    rule = fault["msg"].removeprefix("Input should ")
    if fault["type"] in ("model_type", "dict_type"):
        rule = "be a JSON object"
    elif fault["type"] in ("float_type", "int_type") and isinstance(fault["input"], str):
        rule += ", with a point and no comma" if "," in fault["input"] else ", not text in quotes"
    joint = ":" if rule == fault["msg"] else ", but must"
    return f"{place or 'The request'} is {quote(fault['input'])}{joint} {rule}."
