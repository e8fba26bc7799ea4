"""The declared states or actions, and policies over them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.values import read_array, require, wrong_shape
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.table import ROW_SUM_SLACK
from phistar.solvers.numerics.arrays import Bools, Floats

MISSING, UNKNOWN = -1, -2
_BLANKS = (None, "", "NA", "nan", "NaN", "None", "null", -1)


class Labels:
    """A count, or names. A whole number is a position from 0, unless some name is a number."""

    def __init__(self, what: str, declared: int | list[Any]) -> None:
        names = [] if isinstance(declared, int) else declared
        self.what, self.count = what, declared if isinstance(declared, int) else len(declared)
        self.names = [str(name) for name in names]
        self._position = {_key(name): position for position, name in enumerate(names)}
        self._numbered = all(isinstance(key, str) for key in self._position)
        if len(self._position) < len(names):
            raise InputError(f"Two of the {what}s have the same name.")

    def position(self, label: Any) -> int:
        """Or MISSING, or UNKNOWN."""
        key = _key(label)
        if key in self._position:
            return self._position[key]
        if self._numbered and isinstance(key, int) and 0 <= key < self.count:
            return key
        return MISSING if key in _BLANKS else UNKNOWN

    def name(self, position: int) -> str:
        return f"{self.what} {quote(self.names[position]) if self.names else position}"

    def rule(self) -> str:
        if self.names:
            return f"which is not among the declared {self.what}s"
        return (
            f"but the {self.what}s are numbered 0 to {self.count - 1:,}. For names, or for "
            f"numbers from 1, give {self.what}s as their list"
        )


def _key(label: Any) -> int | str | None:
    """The same for 3, 3.0 and "3", as files do not tell them apart."""
    if label is None:
        return None
    with suppress(ValueError, TypeError):
        return int(label.strip() if isinstance(label, str) else str(label))
    with suppress(ValueError, TypeError, OverflowError):
        if float(label).is_integer():
            return int(float(label))
    return str(label).strip()


def read_log_policy(
    value: Any, name: str, states: Labels, actions: Labels, available: Bools
) -> Floats:
    """`[h][s][a]`, from actions as `[s]`, `[h][s]` or a dict, or from their probabilities."""
    shape = available.shape
    if isinstance(value, Mapping):
        by_state = {states.position(state): action for state, action in value.items()}
        value = [by_state.get(state) for state in range(states.count)]
    table = np.asarray(value, object)
    chances = None
    if table.shape in (shape, shape[1:]):
        with suppress(*[InputError] * (table.shape == shape[:2])):
            chances = read_array(value, name, flags=True)
    if table.shape in (shape[1:2], shape[:2]):
        chosen = np.vectorize(actions.position)(table)[..., None] == np.arange(actions.count)
        if chances is None or not np.allclose(chances.sum(axis=-1), 1):
            chances = chosen * 1.0
        elif chosen.any(axis=2).all() and actions.count > 1:
            raise InputError(f"{name} could be [h][s] or [s][a]. Give it as [h][s][a].")
    if chances is None:
        raise wrong_shape(name, table.shape, s=shape[1:2], hs=shape[:2], sa=shape[1:], hsa=shape)
    require((chances >= 0) & (chances < 2), chances, name, "must be a probability.")
    chances, acts = np.broadcast_to(chances, shape) * available, available.any(axis=2)
    total = chances.sum(axis=2)
    for stage, state in np.argwhere(acts & (np.abs(total - 1) > ROW_SUM_SLACK))[:1]:
        raise InputError(
            f"In {states.name(state)} at stage {stage}, {name} gives the available actions a "
            f"probability of {total[stage, state]:.9g}, not 1."
        )
    return np.asarray(chances / np.where(acts, total, 1.0)[..., None])
