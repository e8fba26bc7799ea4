"""From bytes to strict JSON, or to a short message that says how to mend them."""

import codecs
import json
import re
from collections import Counter
from typing import Any

import numpy as np
import orjson

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.files.formats import binary_format, refuse_format
from phistar.solvers.inputs.words import quote

MAX_NESTING = 16

# The closing quote is optional so that an unfinished string costs one pass, not one for each `\"`.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[]{}:"))
_NOT_STRUCTURE_OR_ESCAPE = bytes(set(_NOT_STRUCTURE) - set(b'"\\/bfnrtu'))
_DEPTH_CHANGE = bytes.maketrans(b"[{]}:", b"\x01\x01\xff\xff\x00")
_ADVICE = {
    r"-?nan": "JSON has no NaN. Write a finite number; a row that is never used may be all 0.",
    r"[-+]?inf": "JSON has no Infinity. Write a finite number, and forbid actions in `available`.",
    r"-?[\d.]+e\+?\d{3}|-?\d{309}": "The number is beyond floating point. Rescale it.",
    r"true|false|none|'|\(|np\.|array": "This looks like Python. Write it with json.dumps.",
    r"/|#": "JSON has no comments.",
    r"`": "Remove the Markdown fence around it.",
    r"[-+]?\.\d|\+\d|-?0\d|-?\d+\.(?!\d)|\d+/": "Write numbers as 0.5, -2 or 1e-3.",
    r"[“”‘’]": "Use straight double quotes.",
}


def load_json(body: bytes) -> Any:
    """Strict UTF-8 JSON, with or without a byte-order mark, in which no object repeats a key."""
    if kind := binary_format(body):
        raise refuse_format(kind)
    body = body.removeprefix(codecs.BOM_UTF8)
    outline = body.translate(None, _NOT_STRUCTURE_OR_ESCAPE)  # the numbers go first, for speed
    structure = _STRING.sub(b"", outline).translate(_DEPTH_CHANGE, _NOT_STRUCTURE)
    # Depth moves in steps of one, so it passes the limit before a byte overflows.
    depth = np.cumsum(np.frombuffer(structure, np.int8), dtype=np.int8)
    if depth.max(initial=0) > MAX_NESTING:
        raise LimitError(f"The JSON is nested more than {MAX_NESTING} deep, which is the limit.")
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise InputError(_syntax_message(error, body)) from None
    if structure.count(0) != _count_keys(document):
        json.loads(body, object_pairs_hook=_refuse_repeats)
    return document


def _count_keys(value: Any) -> int:
    """Objects inside arrays are not counted: no field takes them, and arrays are long."""
    if not isinstance(value, dict):
        return 0
    return len(value) + sum(map(_count_keys, value.values()))


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"An object has the key {quote(key)} twice. Keep one of them.")


def _syntax_message(error: orjson.JSONDecodeError, body: bytes) -> str:
    if not body.strip():
        return (
            'The request is empty. It should be JSON, such as {"mdp": {"catalog": "river_swim"}}.'
        )
    if "UTF-8" in error.msg:
        return "The request is not UTF-8 text. Save it as UTF-8 JSON."
    text = error.doc
    unfinished = re.split(r"[\s\[\]{},:]", text[max(0, error.pos - 20) : error.pos])[-1]
    found = unfinished + text[error.pos : error.pos + 400]
    advice = next(
        (advice for start, advice in _ADVICE.items() if re.match(start, found, re.IGNORECASE)),
        f"{error.msg[0].upper()}{error.msg[1:]}.",
    )
    before = text[: error.pos]
    key = re.match(r'(\w{1,40})"\s*:', before[before.rfind('"', 0, before.rfind('"')) + 1 :])
    return (
        f"The JSON is not valid at line {error.lineno}, column {error.colno}"
        f"{f', in {key[1]}' if key else ''}, near {quote(found[:20])}. {advice}"
    )
