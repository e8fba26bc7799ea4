"""The declared states or actions, and policies over them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.axes import Axis
from phistar.solvers.inputs.frames import aligned, is_frame
from phistar.solvers.inputs.values import read_array, require, wrong_shape
from phistar.solvers.mdp.table import ROW_SUM_SLACK
from phistar.solvers.numerics.arrays import Bools, Floats

MISSING, UNKNOWN = -1, -2
_BLANKS = (None, "", "NA", "nan", "NaN", "None", "null", -1)


class Labels(Axis):
    """A whole number stands for a position, unless some name is a number."""

    def position(self, label: Any) -> int:
        """From 0, or MISSING, or UNKNOWN."""
        key = _key(label)
        if key in self._keys:
            return self._keys[key]
        if isinstance(key, int) and self._numbered and 0 <= key - self.base < self.count:
            return key - self.base
        return MISSING if key in _BLANKS else UNKNOWN

    def label(self, position: int) -> int | str:
        return self.names[position] if self.names else position + self.base

    def rule(self) -> str:
        if self.names:
            return f"which is not among the declared {self.what}s"
        return (
            f"but the {self.what}s are numbered {self.base} to {self.base + self.count - 1:,}. "
            f"For names or other numbers, give {self.what}s as their list"
        )

    @cached_property
    def _keys(self) -> dict[Any, int]:
        keys = {_key(name): position for position, name in enumerate(self.names or ())}
        if len(keys) < len(self.names or ()):
            raise InputError(f"Two of the {self.what}s have the same name.")
        return keys

    @cached_property
    def _numbered(self) -> bool:
        return not any(isinstance(key, int) for key in self._keys)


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
    if is_frame(value) and value.ndim == 2:
        axes = {"h": Axis("stage", shape[0]), "s": states, "a": actions}
        value = np.broadcast_to(aligned(value, name, axes, "sa", "hsa", zeros=True), shape)
    elif isinstance(value, Mapping) or is_frame(value):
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
