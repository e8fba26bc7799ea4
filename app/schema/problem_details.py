"""The schema of errors."""

from pydantic import ConfigDict, Field

from phistar.app.schema.answer import Answer
from phistar.app.schema.problem import Cause, Problem

_EXAMPLE = Problem(Cause.INVALID_INPUT, "epsilon is -1, but must be greater than 0.")


class ProblemDetails(Answer):
    """An error, as RFC 9457 has it."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE.to_dict()]})

    type: str = Field(description="A name for the cause, to branch on.")
    title: str
    status: int
    detail: str = Field(description="What is wrong, where, and how to mend it.")
