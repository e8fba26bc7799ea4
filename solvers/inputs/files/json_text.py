"""From bytes to strict JSON, or to a short message that says how to mend them."""

import codecs
import re
from typing import Any

import jiter

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.words import quote

_ADVICE = {
    r"-?nan": "JSON has no NaN. Write a finite number; a row that is never used may be all 0.",
    r"[-+]?inf": "JSON has no Infinity. Write a finite number, and forbid actions in `available`.",
    r"true|false|none|'|\(|np\.|array": "This looks like Python. Write it with json.dumps.",
    r"/|#": "JSON has no comments.",
    r"`": "Remove the Markdown fence around it.",
    r"[-+]?\.\d|\+\d|-?0\d|-?\d+\.(?!\d)|\d+/": "Write numbers as 0.5, -2 or 1e-3.",
    r"[“”‘’]": "Use straight double quotes.",
}


def load_json(body: bytes) -> Any:
    """Strict UTF-8 JSON, with or without a byte-order mark, in which no object repeats a key."""
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        return jiter.from_json(body, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        raise _refusal(str(error), body) from None


def _refusal(error: str, body: bytes) -> InputError:
    if not body.strip():
        return InputError('The request is empty. It is JSON, as {"mdp": {"catalog": "bandit"}}.')
    try:
        body.replace(b"\0", b"\xff").decode()  # UTF-16 shows by its zeros
    except UnicodeDecodeError:
        return InputError(
            "The request is not UTF-8 text. Save it as UTF-8 JSON. `phistar analyze FILE` and "
            "MDP.from_file also read .npz, .mat, .csv and .parquet files."
        )
    fault, _, place = error.rpartition(" at line ")
    if fault.startswith("recursion"):
        return LimitError("The JSON is nested more than 200 deep, which is the limit.")
    if fault.startswith("Detected duplicate key"):
        key = fault.partition('"')[2][:-1]
        return InputError(f"An object has the key {quote(key)} twice. Keep one of them.")
    line, column = map(int, place.split(" column "))
    position = len(body) - len(body.split(b"\n", line - 1)[-1]) + max(column - 1, 0)
    before, after = body[:position].decode(errors="ignore"), body[position:].decode(errors="ignore")
    found = re.split(r"[\s\[\]{},:]", before[-20:])[-1] + after[:400]
    advice = next(
        (advice for start, advice in _ADVICE.items() if re.match(start, found, re.IGNORECASE)),
        f"{fault[:1].upper()}{fault[1:]}.".replace("EOF", "Unexpected end of data"),
    )
    field = re.match(r'(\w{1,40})"\s*:', before[before.rfind('"', 0, before.rfind('"')) + 1 :])
    return InputError(
        f"The JSON is not valid at line {line}, column {column}"
        f"{f', in {field[1]}' if field else ''}, near {quote(found[:20])}. {advice}"
    )
