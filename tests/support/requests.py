"""Requests and answers as JSON, without a server."""

import json
from pathlib import Path

from phistar.app.core.analysis import run_analysis
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.parsing import parse

EXAMPLES = Path(__file__).parents[2] / "examples"
TWO_STATES = {
    "horizon": 3,
    "transitions": [[[1, 0], [0, 1]], [[0, 1], [0, 1]]],
    "layout": "state_first",
}


def as_json(document):
    return json.dumps(document, default=lambda array: array.tolist()).encode()


def answer(document):
    """The answer's JSON, read back, for a request given as a dict or as bytes."""
    body = document if isinstance(document, bytes) else as_json(document)
    return json.loads(run_analysis(parse(AnalyzeRequest, body)).to_json())
