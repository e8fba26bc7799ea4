"""Answers to check, as JSON."""

from phistar.app.core.verification import run_verification
from phistar.app.schema.parsing import parse
from phistar.app.schema.verify import VerifyRequest
from tests.support.requests import as_json

MDP = {
    "horizon": 4,
    "transitions": [[[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.5], [0, 1]]],
    "layout": "state_first",
    "rewards": [[0.1, 0], [1, 0.4]],
}
ENDS = "value", "lower", "upper"
CERTIFICATE = "policy", "prices", "proofs", "confusions"


def check(request, result):
    return run_verification(parse(VerifyRequest, as_json({"request": request, "result": result})))


def failures(verification):
    return {each.subject: each.detail for each in verification.checks if each.verdict == "FAILED"}


def scale(entry, factor, fields=ENDS):
    entry.update({field: entry[field] * factor for field in fields if entry[field] is not None})
