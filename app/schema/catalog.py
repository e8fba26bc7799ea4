"""How the catalogue is described to callers."""

from typing import Any

from pydantic import Field

from phistar.app.schema.answer import Answer
from phistar.solvers.inputs.catalog import find_entry
from phistar.solvers.inputs.catalog.parameters import Kind


class ParameterHelp(Answer):
    kind: Kind
    description: str
    minimum: float | None
    maximum: float | None
    choices: list[str] | None


class CatalogEntry(Answer):
    name: str
    description: str
    source: str
    horizon: int = Field(description="The default, for the default parameters.")
    parameters: dict[str, Any] = Field(description="The defaults, as `mdp.parameters` takes them.")
    parameter_help: dict[str, ParameterHelp]


def describe_entry(name: str) -> CatalogEntry:
    entry = find_entry(name)
    return CatalogEntry(
        name=name,
        description=entry.description,
        source=entry.source,
        horizon=entry.horizon(entry.defaults),
        parameters=entry.defaults,
        parameter_help={
            key: ParameterHelp.model_validate(parameter, from_attributes=True)
            for key, parameter in entry.parameters.items()
        },
    )
