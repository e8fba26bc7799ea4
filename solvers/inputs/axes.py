"""The stages, states and actions of an MDP, as its author numbers and names them."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.words import quote, unknown
from phistar.solvers.mdp.table import Table
from phistar.solvers.numerics.arrays import Ints


@dataclass
class Axis:
    what: str
    count: int
    base: int = 0
    names: tuple[str, ...] | None = None

    def index(self, label: Any, field: str) -> int:
        """From 0, for a name or a number that was found in `field`."""
        label = label.item() if getattr(label, "size", 0) == 1 else label
        if isinstance(label, str) and self.names:
            if label not in self._named:
                raise InputError(unknown(f"{self.what} in {field}:", label, self.names[:1000]))
            return self._named[label]
        last = self.base + self.count - 1
        number = isinstance(label, Real) and not isinstance(label, bool)
        if not (number and self.base <= label <= last and label == int(label)):
            raise InputError(
                f"In {field}, one {self.what} is {quote(label)}, but the {self.what}s are numbered "
                f"{self.base} to {last:,}{', and have no names' * isinstance(label, str)}."
            )
        return int(label) - self.base

    def indices(self, labels: list[Any], field: str) -> Ints:
        """For a table's labels, where a number may be a name, and text may be a number."""
        texts = [label if isinstance(label, str) else quote(label) for label in labels]
        distinct = list(dict.fromkeys(texts))
        if set(distinct) <= self._named.keys():
            index = self._named
        elif len(distinct) == self.count and distinct == list(map(str, range(self.count))):
            index = {text: int(text) for text in distinct}  # as pandas numbers them by default
        else:
            numbered = not any(map(str.isdecimal, self._named))
            read = {text: float(text) for text in distinct if numbered and text.isdecimal()}
            index = {text: self.index(read.get(text, text), field) for text in distinct}
        return np.array([index[text] for text in texts], np.int64)

    def name(self, index: int) -> str:
        return f"{self.what} {quote(self.names[index] if self.names else index + self.base)}"

    @cached_property
    def _named(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names or ())}


def axes_of(table: Table) -> dict[str, Axis]:
    """By their initials, where `t` stands for s'."""
    base = table.index_base
    states = Axis("state", table.states, base, table.state_names)
    actions = Axis("action", table.actions, base, table.action_names)
    return {"h": Axis("stage", table.horizon, base), "s": states, "a": actions, "t": states}


def axis_lengths(table: Table) -> dict[str, int]:
    return {initial: axis.count for initial, axis in axes_of(table).items()}
