"""A job, as it is submitted and as it is reported."""

from datetime import datetime
from typing import Any, Literal, Self

import orjson
from pydantic import ConfigDict, Field, field_validator, model_validator
from pydantic_core import to_json

from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Analysis, Answer, QuantityAnswer
from phistar.app.schema.assess import Assessment, AssessRequest
from phistar.app.schema.base import Model
from phistar.app.schema.problem_details import ProblemDetails
from phistar.app.schema.simulate import SimulateRequest, Simulation
from phistar.app.schema.sweep import Sweep, SweepRequest

Kind = Literal["analyze", "assess", "simulate", "sweep"]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_CHAIN = {"catalog": "double_chain", "horizon": 6}
_EXAMPLES: list[Any] = [
    {"analyze": {"mdp": _CHAIN}},
    {"simulate": {"mdp": _CHAIN, "algorithm": "covgame", "runs": 4}},
    {
        "sweep": {
            "request": {"mdp": _CHAIN, "quantities": ["moca", "principle"]},
            "grid": {"mdp.horizon": [4, 8], "epsilon": [0.1, 0.01]},
        }
    },
]


def writable(document: Any) -> Any:
    """With floats for integers past 64 bits, which orjson cannot write."""
    return orjson.loads(to_json(document, inf_nan_mode="strings"))


class JobRequest(Model):
    """Exactly one of `analyze`, `assess`, `simulate` and `sweep`."""

    model_config = ConfigDict(json_schema_extra={"examples": _EXAMPLES, "minProperties": 1})

    analyze: AnalyzeRequest | None = None
    assess: AssessRequest | None = None
    simulate: SimulateRequest | None = None
    sweep: SweepRequest | None = None

    @field_validator("sweep")
    @classmethod
    def _writable(cls, sweep: SweepRequest | None) -> SweepRequest | None:
        return sweep and sweep.model_copy(update={"grid": writable(sweep.grid)})

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(request is not None for _, request in self) != 1:
            raise ValueError("A job has exactly one of analyze, assess, simulate and sweep.")
        return self

    @classmethod
    def misplaced(cls, name: str) -> str | None:
        if any(name in m.model_fields for m in (AnalyzeRequest, AssessRequest, SimulateRequest)):
            return 'Wrap the request, as in {"analyze": request}, or with assess or simulate.'
        return None


class JobProgress(Answer):
    phase: Literal["waiting", "reading", "solving", "storing", "waiting_for_disk_space"] = Field(
        description="`waiting` is for a worker."
    )
    seconds: float = Field(description="Since this attempt began.")
    quiet_seconds: float = Field(description="Since a worker last reported on it.")
    done: int = Field(description="Quantities, runs or points, by the kind of job.")
    total: int
    quantities: dict[str, QuantityAnswer] = Field(description="The brackets last reported.")


class Job(Answer):
    id: str
    kind: Kind
    state: State
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None = Field(description="When a finished job is removed.")
    progress: JobProgress | None = Field(description="While it is running.")
    result: Analysis | Assessment | Simulation | Sweep | None = Field(
        description="Once it has finished. If it failed or was cancelled, what it had by then."
    )
    error: ProblemDetails | None
