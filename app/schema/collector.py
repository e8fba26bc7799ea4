"""The options of `phistar.Collector`, and the file that it saves."""

from typing import Any, Literal

from pydantic import Field

from phistar.app.schema.base import Integer, Model


class CollectorState(Model):
    """With the MDP, it decides every later policy. The arrays are checked against the MDP."""

    target: Any
    collected: Any
    pooled: bool
    seed: Integer = Field(ge=0, lt=2**64)
    episodes: Integer = Field(ge=0)


class SavedCollector(Model):
    format: Literal["phistar.Collector"]
    version: Literal[1, 2]
    states: list[str] | None = None  # the MDP's names, since version 2
    actions: list[str] | None = None
    state: CollectorState
