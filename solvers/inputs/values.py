"""Users' numbers, lists, NumPy arrays and SciPy matrices, read strictly, a whole array at a time.

NumPy alone would read true as 1 and "0.5" as a number, and not say where a list is ragged.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Set
from decimal import Decimal
from functools import reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.words import axis_names, brackets, quote
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.numerics.arrays import Bools, Floats, Ints

_SEQUENCES = (list, tuple, range)
_MOST_AXES = 6


class Tensor(NamedTuple):
    """An array with all axes but the last merged, so that sparse input can stay sparse."""

    shape: tuple[int, ...]
    matrix: Any  # a NumPy array or a SciPy CSR array, of floats

    def dense(self) -> Floats:
        matrix = self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()
        return matrix.reshape(self.shape)

    def nonzeros(self) -> tuple[tuple[Ints, ...], Floats]:
        """Their indices by axis, and their values."""
        row, column = self.matrix.nonzero()
        values = np.asarray(self.matrix[row, column]) if row.size else np.empty(0)
        leading = np.unravel_index(row, self.shape[:-1]) if self.shape[1:] else ()
        return (*leading, column.astype(np.int64)), values


def read_tensor(value: Any, name: str, *, flags: bool = False) -> Tensor:
    """Finite or not, and possibly a view of `value`. With `flags`, true and false are 1 and 0."""
    if type(value) is np.ndarray and value.dtype == np.float64 and value.size:
        return _merged(np.asarray(value, order="C"), value.shape)
    shape: list[int] = []
    level = [value]  # every item at the depth of `shape`
    while level and len(shape) <= _MOST_AXES:
        kinds = set(map(type, level))
        if all(issubclass(kind, _SEQUENCES) for kind in kinds):
            shape.append(_common_length(level, name, shape))
            level = reduce(operator.iadd, level, [])
        elif all(is_number(kind, flags) for kind in kinds):
            return _merged(_floats(level, name), shape)
        elif not any(map(_is_array, kinds)):
            raise _misfit(level, name, shape, flags)
        elif stacked := _stacked(level := [_on_host(item, name) for item in level], shape, flags):
            return stacked
        else:
            level = [_as_lists(item, flags) for item in level]
    raise InputError(f"{name} is nested too deeply." if level else f"{name} is empty.")


def read_array(value: Any, name: str, *, flags: bool = False) -> Floats:
    return read_tensor(value, name, flags=flags).dense()


def is_null(value: Any) -> bool:
    """None, or the empty object that R's jsonlite writes for NULL."""
    return value is None or (isinstance(value, dict) and not value)


def unboxed(value: Any) -> Any:
    """A scalar as Python's own, also out of a list of one, as R's jsonlite writes it."""
    if isinstance(value, list | tuple) and len(value) == 1:
        return value[0] if isinstance(value[0], str | Real) else value
    if getattr(value, "shape", None) in ((), (1,)) and hasattr(value, "item"):
        return value.item()
    return value


def flat_items(value: Any) -> list[Any]:
    """The scalars in a scalar, a set, or any nest of lists or arrays."""
    return list(value) if isinstance(value, Set) else np.array(value, object).ravel().tolist()


def read_number(value: Any, name: str) -> float:
    if type(value) is float or (type(value) is int and abs(value) < 2**53):
        return float(value)
    array = read_array(unboxed(value), name)
    if array.ndim:
        raise InputError(f"{name} must be one number, not a list.")
    return float(array)


def read_count(value: Any, name: str, limit: int) -> int:
    count = read_number(value, name)
    if not (count >= 1 and count.is_integer()):
        raise InputError(f"{name} is {quote(count)}, but must be a whole number, at least 1.")
    if count > limit:
        raise LimitError(f"{name} is {quote(count)}, but the limit is {limit:,}.")
    return int(count)


def read_flags(value: Any, name: str) -> Bools:
    array = read_array(value, name, flags=True)
    require((array == 0) | (array == 1), array, name, "must be true, false, 0 or 1.")
    return np.asarray(array == 1)


def is_index(array: Floats, count: int, lowest: int = 0) -> Bools:
    return np.asarray((array >= lowest) & (array < count) & (array == np.floor(array)))


def as_indices(
    array: Floats, name: str, count: int, base: int, *, ends: bool = False, axis: str = ""
) -> Ints:
    """From `base` to from 0. With `ends`, −1 stays. `axis` ends the place, for a column of rows."""
    with np.errstate(invalid="ignore"):
        indices = array.astype(np.int64)
    in_range = (indices >= base) & (indices < count + base)
    good = np.asarray((indices == array) & (in_range | (indices == ENDS) if ends else in_range))
    if not good.all():
        rule = f"must be a whole number from {base} to {count - 1 + base:,}{', or -1' * ends}."
        if array.flat[np.argmin(good)] == (0 if base else count):
            rule += f" If indices start at {1 - base}, set index_base to {1 - base}."
        require(good, array, name, rule, axis)
    return np.asarray(indices - base * (indices != ENDS)) if base else indices


def read_keys(
    rows: Floats, name: str, axes: str, counts: Mapping[str, int], base: int
) -> dict[str, Ints]:
    """The leading columns of sparse rows, by axis and from 0. A next state may be −1."""
    return {
        axis: as_indices(rows[:, i], name, counts[axis], base, ends=axis == "t", axis=f"[{i}]")
        for i, axis in enumerate(axes)
    }


def require(good: Bools, array: Floats, name: str, rule: str, axis: str = "") -> None:
    """Refuses the first entry that is not `good`."""
    if not good.all():
        index = np.unravel_index(np.argmin(good), good.shape)
        raise InputError(f"{name}{brackets(index)}{axis} is {quote(array[index])}, but {rule}")


def wrong_shape(name: str, shape: tuple[int, ...], **forms: tuple[int, ...]) -> InputError:
    """`forms` maps the initials of axes, such as `hsa`, to their lengths; `t` stands for s'."""
    expected = [
        axis_names(axes) + (f" = {brackets(lengths)}" if lengths else "")
        for axes, lengths in forms.items()
    ]
    found = f"has shape {brackets(shape)}" if shape else "is one number"
    return InputError(f"{name} {found}, but must be {' or '.join(expected)}.")


def is_number(kind: type, flags: bool) -> bool:
    return flags if issubclass(kind, bool | np.bool_) else issubclass(kind, Real | Decimal)


def _is_array(kind: type) -> bool:
    return hasattr(kind, "tocsr") or (
        hasattr(kind, "__array__") and not issubclass(kind, np.generic)
    )


def _on_host(item: Any, name: str) -> Any:
    """An array of another library, such as a torch tensor on any device, as NumPy's."""
    if isinstance(item, np.ndarray | np.generic) or not hasattr(item, "__array__"):
        return item
    if any(list(labels) != list(range(len(labels))) for labels in getattr(item, "axes", ())):
        raise InputError(f"{name} has labels, which cannot be used here. Give it as an array.")
    try:
        if hasattr(item, "detach"):
            item = item.detach().cpu().to_dense()
            item = item.double() if item.is_floating_point() else item
        return np.asarray(item)
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(f"{name} cannot be read as a NumPy array: {str(error)[:200]}") from None


def _floats(numbers: list[Any], name: str) -> Floats:
    try:
        return np.fromiter(numbers, np.float64, len(numbers))
    except OverflowError:
        raise InputError(f"{name} holds a number beyond floating point.") from None


def _merged(array: Floats, shape: Iterable[int]) -> Tensor:
    lengths = tuple(shape)
    return Tensor(lengths, array.reshape(-1, lengths[-1] if lengths else 1))


def _stacked(level: list[Any], shape: list[int], flags: bool) -> Tensor | None:
    """Arrays of one shape and of a number type, without a Python object for each entry."""
    sparse = all(hasattr(item, "tocsr") and item.ndim == 2 for item in level)
    if not sparse:
        if not all(hasattr(item, "__array__") and not np.ma.is_masked(item) for item in level):
            return None
        level = [np.asarray(item) for item in level]
    inner, dtypes = level[0].shape, "biuf" if flags else "iuf"
    if 0 in inner or any(item.shape != inner or item.dtype.kind not in dtypes for item in level):
        return None
    if sparse:
        from scipy.sparse import csr_array, vstack

        matrix = csr_array(vstack(level, format="csr", dtype=np.float64), copy=True)
        matrix.sum_duplicates()
        return Tensor((*shape, *inner), matrix)
    array = np.asarray(level if shape else level[0], np.float64, order="C")
    return _merged(array, (*shape, *inner))


def _as_lists(item: Any, flags: bool) -> Any:
    if not _is_array(type(item)):
        return item
    array = np.asanyarray(item.toarray() if hasattr(item, "tocsr") else item)
    if not array.size:
        return []
    if array.dtype.kind not in ("biufO" if flags else "iufO"):  # one entry shows the fault
        array = array[(slice(1),) * array.ndim]
    return array.tolist()


def _first(level: list[Any], shape: list[int], test: Callable[[Any], bool]) -> tuple[str, Any]:
    position = next(i for i, item in enumerate(level) if test(item))
    return brackets(np.unravel_index(position, shape) if shape else ()), level[position]


def _common_length(level: list[Any], name: str, shape: list[int]) -> int:
    length = len(level[0])
    if len(set(map(len, level))) > 1:
        place, row = _first(level, shape, lambda item: len(item) != length)
        raise InputError(
            f"{name} is ragged: {name}{place} has length {len(row)}, but "
            f"{name}{'[0]' * len(shape)} has length {length}. Give all of them one length."
        )
    return length


def _misfit(level: list[Any], name: str, shape: list[int], flags: bool) -> InputError:
    if isinstance(level[0], _SEQUENCES):
        place, item = _first(level, shape, lambda item: not isinstance(item, _SEQUENCES))
        wanted = "a list, like those beside it"
    else:
        misfits = {kind for kind in set(map(type, level)) if not is_number(kind, flags)}
        place, item = _first(level, shape, lambda item: type(item) in misfits)
        wanted = "true or false" if flags else "a number" if shape else "made of numbers"
    advice = ", not text in quotes" * isinstance(item, str)
    advice += ". In R, use as.matrix" * (isinstance(item, dict) and bool(shape))
    return InputError(f"{name}{place} is {quote(item)}, but must be {wanted}{advice}.")


def as_plain(document: Any) -> Any:
    """With lists in place of arrays, for a request that is sent or stored."""
    if isinstance(document, dict):
        return {name: as_plain(value) for name, value in document.items()}
    if isinstance(document, list) and document and hasattr(document[0], "shape"):
        return list(map(as_plain, document))
    if hasattr(document, "toarray"):
        document = document.toarray()
    return document.tolist() if hasattr(document, "tolist") else document
