"""Pieces of messages about bad input. They stay short, however large the input is."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from numbers import Number

import numpy as np

_LONGEST_QUOTE = 60
_SYNONYMS = dict.fromkeys(["gamma", "discount_factor"], "discount")


def quote(value: object) -> str:
    """A user's value, spelled as in JSON."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, str):
        return repr(value[:_LONGEST_QUOTE]) + "…" * (len(value) > _LONGEST_QUOTE)
    if isinstance(value, int | float):
        if isinstance(value, int) and value.bit_length() > 1023:
            return "a number beyond floating point"
        return f"{value:.15g}".replace("nan", "NaN").replace("inf", "Infinity")
    if isinstance(value, Number):
        return str(value)[:_LONGEST_QUOTE]
    if isinstance(value, list | tuple):
        return "a list"
    return "an object" if isinstance(value, Mapping) else f"of type {type(value).__name__}"


def brackets(index: Iterable[object]) -> str:
    return "".join(f"[{i}]" for i in index)


def axis_names(axes: str) -> str:
    """From initials such as `sat`, where `t` stands for s'."""
    return brackets(axes).replace("t", "s'")


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Refuses a name, and offers the nearest known one."""
    text, names = str(name)[:_LONGEST_QUOTE], list(known)
    nearest = get_close_matches(_SYNONYMS.get(text, text.lower()), names, n=1)
    if nearest:
        advice = f"Did you mean {quote(nearest[0])}?"
    else:
        advice = f"Known: {', '.join(names)[:800] or 'none'}."
    return f"Unknown {what} {quote(name)}. {advice}"
