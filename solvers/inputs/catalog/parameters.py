"""The kinds of parameter that a family can have. Each reads a caller's value or refuses it."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.values import is_null, unboxed
from phistar.solvers.inputs.words import quote

Kind = Literal["integer", "number", "numbers", "boolean", "choice", "map"]


@dataclass(frozen=True)
class Parameter:
    kind: Kind
    default: Any  # None where the description says what happens without it
    description: str
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] | None = None

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        noun = {
            "integer": "a whole number",
            "number": "a number",
            "numbers": "a list of numbers",
            "boolean": "true or false",
            "map": "a list of rows, or one text with a row on each line",
        }[self.kind]
        if self.minimum is None:
            return noun
        if self.maximum is None:
            return f"{noun}, at least {self.minimum:,}"
        return f"{noun} from {self.minimum:,} to {self.maximum:,}"

    def read(self, value: Any, place: str) -> Any:
        if hasattr(value, "tolist"):
            value = value.tolist()
        if self.kind != "numbers":
            value = unboxed(value)
        if is_null(value):
            return self.default
        listed = self.kind in ("numbers", "map") and isinstance(value, list | tuple) and value
        for item in listed or [value]:
            if not self._accepts(item) or (self.kind == "numbers" and not listed):
                found = f"{'but has' if listed else 'not'} {quote(item)}"
                raise InputError(f"{place} must be {self.allowed}, {found}.")
        if self.kind == "numbers":  # an answer repeats them, and holds no integer past 64 bits
            return [float(item) if abs(item) >= 2**63 else item for item in value]
        return int(value) if self.kind == "integer" else value

    def _accepts(self, item: Any) -> bool:
        if self.kind in ("choice", "map"):
            return isinstance(item, str) and (self.choices is None or item in self.choices)
        if self.kind == "boolean" or isinstance(item, bool):
            return self.kind == "boolean" and isinstance(item, bool)
        low = -math.inf if self.minimum is None else self.minimum
        high = math.inf if self.maximum is None else self.maximum
        in_range = issubclass(type(item), Real) and abs(item) < 1e300 and low <= item <= high
        return bool(in_range and (self.kind != "integer" or item == int(item)))


def count(default: int | None, description: str, minimum: int = 1) -> Parameter:
    """A size. It has no maximum of its own: the limits on an MDP apply."""
    return Parameter("integer", default, description, minimum)


def probability(default: float, description: str) -> Parameter:
    return Parameter("number", default, description, 0, 1)


SEED = Parameter("integer", 0, "seed of the random draws", 0, 2**32 - 1)
