"""Data frames, of pandas or as R writes them in JSON, read by their labels."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.axes import Axis
from phistar.solvers.inputs.names import AXIS_OF, is_named
from phistar.solvers.inputs.reading import LAYOUTS
from phistar.solvers.inputs.values import flat_items, read_array
from phistar.solvers.inputs.words import axis_names
from phistar.solvers.numerics.arrays import Floats

NamedColumns = Mapping[str, Callable[[], list[Any]]]  # by name, what gives the column's cells


def is_frame(value: Any) -> bool:
    """Whether it is a pandas DataFrame or Series."""
    return hasattr(value, "axes") and hasattr(value, "iloc")


def named_columns(value: Any) -> NamedColumns:
    """Of a DataFrame, a list of rows as objects, or an object of columns. Empty for all else."""
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        names = dict.fromkeys(chain.from_iterable(value))
        return {str(key): partial(_cells, value, key) for key in names}
    if isinstance(value, dict) or (is_frame(value) and value.ndim == 2):
        named = ((key, cells) for key, cells in value.items() if isinstance(key, str))
        return {key: partial(flat_items, cells) for key, cells in named}
    return {}


def without_frames(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `mdp`, with arrays for the dynamics, whose labels name what has no names."""
    fields = dict(fields)
    for name in ("sparse_transitions", "sparse_rewards", "outcome_rewards"):
        if is_frame(fields.get(name)) and not named_columns(fields[name]):
            fields[name] = fields[name].to_numpy()  # the labels of such rows mean nothing
    order = LAYOUTS.get(str(fields.get("layout")), "sat")
    for name, forms in ("transitions", [order, "h" + order]), ("next_state", ["sa"]):
        if not (frames := _frames_in(value := fields.get(name))):
            continue
        inner = forms if is_frame(value) else [form[1:] for form in forms]
        labels = dict(zip(_readings(frames[0], name, inner)[0], _levels(frames[0]), strict=True))
        axes = {axis: _own_axis(fields, axis, found) for axis, found in labels.items()}
        axes["t"] = axes.get("s") or axes["t"]
        fields[name] = aligned(value, name, axes, *forms, zeros=name == "transitions")
    return fields


def aligned(
    value: Any, name: str, axes: Mapping[str, Axis], *forms: str, zeros: bool = False
) -> Any:
    """A pandas object, or a list of them, as an array in the MDP's order; anything else as it is.

    `forms` are the orders of axes that it may have. With `zeros`, what it leaves out is 0.
    """
    if not _frames_in(value):
        return value
    if not is_frame(value):
        inner = [form[1:] for form in forms]
        return [aligned(frame, name, axes, *inner, zeros=zeros) for frame in value]
    *others, last = _readings(value, name, forms)
    for order in others:
        with suppress(InputError):
            return _placed(value, name, axes, order, forms, zeros)
    return _placed(value, name, axes, last, forms, zeros)


def _placed(
    frame: Any, name: str, axes: Mapping[str, Axis], order: str, forms: tuple[str, ...], zeros: bool
) -> Floats:
    places = {}
    for level, (axis, labels) in enumerate(zip(order, _levels(frame), strict=True)):
        index = axes[axis].indices(labels, name)
        places[axis] = index[:, None] if level < frame.index.nlevels else index
    form = next(form for form in forms if sorted(form) == sorted(order))
    place = tuple(places[axis] for axis in form)
    array = np.zeros([axes[axis].count for axis in form])
    array[place] = read_array(frame.to_numpy(), name, flags=True).reshape(len(frame), -1)
    listed = np.zeros(array.shape, np.bool_)
    listed[place] = True
    if np.count_nonzero(listed) < frame.size:
        raise InputError(f"{name} has two entries with the same labels. Keep one of them.")
    if not (zeros or listed.all()):
        gap = zip(form, np.unravel_index(listed.argmin(), listed.shape), strict=True)
        where = ", ".join(axes[axis].name(int(index)) for axis, index in gap)
        raise InputError(f"{name} has no entry for {where}. Add it, as with reindex.")
    return array


def _readings(frame: Any, name: str, forms: Sequence[str]) -> list[str]:
    """The axes that its levels may be: as their own names say, or else as the forms have them."""
    titles = [str(title) for index in frame.axes for title in index.names]
    said = "".join(
        axis for title in titles for role, axis in AXIS_OF.items() if is_named(title, role)
    )
    fitting = [form for form in forms if len(form) == len(titles)]
    if not fitting:
        wanted = " or ".join(axis_names(form) for form in forms if form) or "one flat list"
        raise InputError(f"{name} has {len(titles)} levels of labels, but must be {wanted}.")
    return [said] if any(sorted(said) == sorted(form) for form in fitting) else fitting


def _own_axis(fields: dict[str, Any], axis: str, labels: list[Any]) -> Axis:
    """An axis of the dynamics. If `fields` has no names for it, labels of text are put there."""
    what = {"h": "stage", "a": "action"}.get(axis, "state")
    distinct, given = list(dict.fromkeys(labels)), fields.get(what + "s", 0)
    if np.ndim(given) == 0 and axis in "sa" and not all(str(x).isdecimal() for x in distinct):
        given = fields[what + "s"] = list(map(str, distinct))
    names = tuple(given) if np.ndim(given) == 1 else None
    return Axis(what, len(names or distinct), int(fields.get("index_base") == 1), names)


def _frames_in(value: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple) else [value]
    return list(items) if all(map(is_frame, items)) else []


def _levels(frame: Any) -> list[list[Any]]:
    """The labels of its rows and then of its columns, with a list for each level."""
    return [axis.get_level_values(i).tolist() for axis in frame.axes for i in range(axis.nlevels)]


def _cells(rows: list[dict[Any, Any]], key: Any) -> list[Any]:
    return [row.get(key) for row in rows]
