"""From a file's named arrays to the fields of `mdp`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.causes import TYPED_SLACK, common_sum
from phistar.solvers.inputs.description import REWARD_FIELDS
from phistar.solvers.inputs.files.archives import Archive
from phistar.solvers.inputs.files.names import Names, find_roles, how_to_name, listing, unused_notes
from phistar.solvers.inputs.forms import FORMS
from phistar.solvers.inputs.readers.dynamics import fitting_layouts, state_first
from phistar.solvers.inputs.readers.labels import read_notes
from phistar.solvers.inputs.reading import LAYOUTS
from phistar.solvers.inputs.values import Tensor, read_tensor
from phistar.solvers.inputs.words import axis_names, brackets, quote
from phistar.solvers.numerics.arrays import Floats

_USUAL = {
    "transitions": "p t tr trans transition transitionmatrix transitionmatrices transitionprobs "
    "transitionprobabilities transitionprobability transitionfunction transitionkernel kernel "
    "dynamics txmat",
    "sparse_transitions": "",
    "next_state": "nextstates",
    "rewards": "r reward rewardmatrix rewardfunction rmat",
    "sparse_rewards": "",
    "outcome_rewards": "",
    "terminal_rewards": "terminalreward finalrewards finalreward",
    "initial": "mu mu0 p0 d0 s0 rho0 isd init start initialstate startstate initialdist "
    "initialdistribution initialstatedist initialstatedistrib initialstatedistribution "
    "startdistribution",
    "horizon": "h maxepisodesteps",
    "discount": "gamma discountfactor",
    "terminal_states": "terminal terminals terminalstate isterminal terminalmask",
    "terminal_step": "",
    "available": "availableactions actionmask feasible",
    "states": "statenames",
    "actions": "actionnames",
    "layout": "",
    "reward_axes": "",
    "index_base": "",
    "normalize": "",
    "zero_below": "",
}
_KEEP_THEIR_AXES = (*FORMS, *REWARD_FIELDS, "available")


def array_fields(
    archive: Archive, given: Mapping[str, Any], names: Names, *, matlab: bool
) -> dict[str, Any]:
    replaced = {*given, *(REWARD_FIELDS if given.keys() & REWARD_FIELDS else ())}
    roles = find_roles(archive, _USUAL, names)
    if not roles.keys() & FORMS:
        raise InputError(
            f"None of the file's arrays is named like transitions. It has {listing(archive)}. "
            + how_to_name("transitions")
        )
    own = {
        role: _tidied(role, archive[name]()) for role, name in roles.items() if role not in replaced
    }
    fields = own | dict(given)
    notes = [*read_notes(given.get("notes")), *unused_notes(archive, roles)]
    if "discount" in own:
        notes.append(f"Rewards are discounted by the file's {quote(roles['discount'])}.")
    if "transitions" in fields:
        _settle_transitions(fields, roles.get("transitions", "transitions"))
    states, rewards = _states(fields), own.get("rewards")
    if isinstance(rewards, np.ndarray) and rewards.shape in ((states, 1), (1, states)):
        fields["rewards"] = rewards.ravel()
    if matlab and "index_base" not in fields:
        _require_base({role: fields[role] for role in fields.keys() - given.keys()}, states)
    return _with_conventions(fields, roles, notes)


def _tidied(role: str, value: Any) -> Any:
    """Without MATLAB's extra axes, and with its cell arrays as lists."""
    if hasattr(value, "toarray") and role != "transitions":
        value = value.toarray()
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.hasobject:
        named = role in ("states", "actions")
        return [np.squeeze(cell).tolist() if named else cell for cell in value.ravel()]
    if role in _KEEP_THEIR_AXES:
        return value
    value = np.squeeze(value)
    if value.dtype.kind in "SU":
        return np.char.rstrip(value.astype(str)).tolist()  # MATLAB pads its rows
    if role in ("states", "actions") and value.ndim:
        return [str(name) for name in value.tolist()]
    if role in ("normalize", "terminal_step") and value.ndim == 0:
        return bool(value)
    return value.ravel() if value.size == 0 else value


def _settle_transitions(fields: dict[str, Any], name: str) -> None:
    """Which form the array is, and in which order its axes are."""
    tensor = read_tensor(value := fields["transitions"], name)
    found = f"{quote(name)} has shape {brackets(tensor.shape)}"
    if len(tensor.shape) == 2 and isinstance(tensor.matrix, np.ndarray):
        fields[_two_axes_form(tensor.matrix, found)] = fields.pop("transitions")
    if len(tensor.shape) not in (3, 4) or "layout" in fields:
        return
    fitting = fitting_layouts(tensor.shape)
    if isinstance(value, list):  # a cell array of matrices, one for each action or state
        fitting = ["action_first" if "action_first" in fitting else "state_first"]
    sound = [layout for layout in fitting if _sums_to_one(state_first(tensor, layout))]
    choices = sound or fitting
    readings = [state_first(tensor, layout) for layout in choices]
    if any(not _same(readings[0], other) for other in readings[1:]):
        orders = " or ".join(f"{axis_names(LAYOUTS[name])} ({name})" for name in choices)
        why = "its rows sum to 1 as" if sound else "its rows sum to 1 in no order. It may be"
        raise InputError(f"{found}, and {why} {orders}. Say which with --layout, or layout=.")
    if choices:
        fields["layout"] = choices[0]


def _two_axes_form(matrix: Floats, found: str) -> str:
    whole, as_rows = (matrix == np.floor(matrix)).all(), matrix.shape[1] in (4, 5)
    if not whole:
        return "sparse_transitions" if as_rows else "transitions"
    one_hot = len(matrix) > 2 and (matrix >= 0).all() and (matrix.sum(axis=1) == 1).all()
    if one_hot or (as_rows and (matrix[:, -1] == 1).all()):
        other = "probabilities with no action axis" if one_hot else "sparse_transitions"
        raise InputError(f"{found}, and may be next_state or {other}. {how_to_name('next_state')}")
    return "next_state"


def _sums_to_one(tensor: Tensor) -> bool:
    """Or to one discount. Rows that are not in use may be 0 or NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        sums = tensor.matrix.sum(axis=1)
    sums = np.asarray(sums[(sums != 0) & ~np.isnan(sums)])
    return bool((np.abs(sums - 1) <= TYPED_SLACK).all()) or 0 < (common_sum(sums) or 0) < 1


def _same(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and not (one.matrix != other.matrix).sum()


def _states(fields: Mapping[str, Any]) -> int:
    """As far as the dynamics' shape tells it; otherwise 0."""
    if "transitions" not in fields:
        return len(fields.get("next_state", ()))
    shape = read_tensor(fields["transitions"], "transitions").shape
    axes = LAYOUTS.get(str(fields.get("layout")), "sat")
    return shape[axes.index("s") - 3] if shape[2:] else 0


def _require_base(own: Mapping[str, Any], states: int) -> None:
    """MATLAB counts from 1, but SciPy writes the same files. Only a 0 settles it."""
    numeric = {
        role: array
        for role in ("initial", "terminal_states", "next_state")
        if isinstance(array := own.get(role), np.ndarray)
        and (role == "next_state" or 0 < array.size != states)
    }
    if numeric and not any((array == 0).any() for array in numeric.values()):
        raise InputError(
            f"The file's {' and '.join(numeric)} may count states from 0 or from 1. Say "
            "which with --index-base, or index_base=."
        )


def _with_conventions(
    fields: dict[str, Any], roles: Mapping[str, str], notes: list[str]
) -> dict[str, Any]:
    """Two libraries play their arrays in ways of their own, and are known by their names."""
    named = roles.get("transitions"), roles.get("rewards"), roles.get("initial")
    rlberry = named == ("P", "R", "initial_state_distribution")
    if rlberry and "terminal_states" in fields and "terminal_step" not in fields:
        fields["terminal_step"] = True
        notes.append(
            "The arrays have rlberry's names, so a terminal state acts once and is paid for it, "
            "as there. terminal_step changes that."
        )
    if (
        named == ("p", "r", None)
        and "initial" not in fields
        and np.ndim(fields.get("rewards", 0)) == 3
    ):
        fields["initial"] = "uniform"
        notes.append(
            "The arrays have mushroom-rl's names and no start, so episodes start uniformly, as "
            "there. initial changes that."
        )
    return fields | {"notes": notes}
