"""The request and the answer of `POST /v1/verify`. The answer is also the library's result."""

from typing import Any, Literal, Self

from pydantic import Field, SkipValidation, model_validator

from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Answer
from phistar.app.schema.base import Model
from phistar.app.schema.mdp import MDPSpec

Verdict = Literal["proved", "recomputed", "solved again", "not applicable", "FAILED"]

TIME_LIMIT = 120.0  # twice a request's, as an answer without proofs may be solved twice


class VerifyRequest(Model):
    """An answer, and either the request or the MDP that it is said to belong to."""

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
    detail: str = ""


class Verification(Answer):
    """What became of each claim of an answer."""

    passed: bool = Field(description="Every claim holds.")
    summary: str
    checks: list[Check]

    def subjects(self, *verdicts: Verdict) -> list[str]:
        return [check.subject for check in self.checks if check.verdict in verdicts]

    def __bool__(self) -> bool:
        return self.passed
