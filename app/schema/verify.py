"""The request and the answer of `POST /v1/verify`. The answer is also the library's result."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, SkipValidation, model_validator

from phistar import __version__
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Answer
from phistar.app.schema.base import Model
from phistar.app.schema.mdp import MDPSpec
from phistar.solvers.measures.evaluation.plan import IN_EXPECTATION

Verdict = Literal[
    "proved", "recomputed", "trials repeated", "solved again", "not applicable", "FAILED"
]

TIME_LIMIT = 120.0  # twice a request's, as an answer without proofs may be solved twice

# One episode visits one of two arms, so it takes two to cover them.
_EXAMPLE: dict[str, Any] = {
    "mdp": {"horizon": 1, "transitions": [[[1], [1]]]},
    "result": {
        "mdp": {
            "states": 1,
            "actions": 2,
            "horizon": 1,
            "live_triples": 2,
            "deterministic": True,
            "reward_scale": 1,
        },
        "settings": {"epsilon": 0.1, "delta": 0.05, "sigma": 1, "tolerance": 1e-6},
        "scaled_epsilon": 0.1,
        "quantities": {
            "coverage": {"status": "optimal", "value": 2, "lower": 2, "upper": 2}
            | {"kind": "coefficient", "unit": IN_EXPECTATION}
            | {"policy": [[[0.5, 0.5]]], "prices": [[[1, 1]]]}
        },
        "warnings": [],
        "version": __version__,
        "seconds": 0,
    },
}


class VerifyRequest(Model):
    """An answer, and either the request or the MDP that it is said to belong to."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    result: SkipValidation[dict[str, Any]] = Field(description="The answer, as it was saved.")
    request: AnalyzeRequest | None = Field(
        None, description="The answer must have its MDP, its options and its quantities."
    )
    mdp: MDPSpec | None = Field(None, description="The options are those that the answer records.")
    time_limit: float = Field(
        TIME_LIMIT, gt=0, description="Seconds, after which what is not confirmed fails."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.request is None) == (self.mdp is None):
            raise ValueError("Give exactly one of request and mdp.")
        return self


class Check(Answer):
    subject: str = Field(description="A quantity, or another field of the answer.")
    verdict: Verdict
    detail: str = Field(default="", description="What was confirmed, or why it failed.")

    @classmethod
    def failed(cls, subject: str, detail: str) -> Self:
        return cls(subject=subject, verdict="FAILED", detail=detail)


class Verification(Answer):
    """What became of each claim of an answer."""

    passed: bool = Field(description="Every number, proof and code holds. Free text is not read.")
    summary: str
    checks: list[Check]

    def subjects(self, *verdicts: Verdict) -> list[str]:
        return [check.subject for check in self.checks if check.verdict in verdicts]

    def __bool__(self) -> bool:
        return self.passed
