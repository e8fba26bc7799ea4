"""From a file's named arrays to the fields of `mdp`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.causes import TYPED_SLACK, common_sum, require_index_base
from phistar.solvers.inputs.description import REWARD_FIELDS, Description
from phistar.solvers.inputs.files.archives import Archive, OpaqueError, check_size
from phistar.solvers.inputs.forms import FORMS
from phistar.solvers.inputs.names import Names, find_roles, how_to_name, listing, unused_notes
from phistar.solvers.inputs.readers.dynamics import fitting_layouts, state_first
from phistar.solvers.inputs.readers.labels import read_notes
from phistar.solvers.inputs.reading import LAYOUTS
from phistar.solvers.inputs.values import Tensor, read_tensor
from phistar.solvers.inputs.words import axis_names, brackets, quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.numerics.arrays import Floats

_NO_ARRAYS = ("gymnasium", "catalog", "parameters", "notes")
_USUAL = {name: "" for name in Description.field_names() if name not in _NO_ARRAYS} | {
    "transitions": "p t tr trans transition transitionmatrix transitionmatrices transitionprobs "
    "transitionprobabilities transitionprobability transitionfunction transitionkernel kernel "
    "dynamics txmat",
    "next_state": "nextstates",
    "rewards": "r reward rewardmatrix rewardfunction rmat",
    "terminal_rewards": "terminalreward finalrewards finalreward",
    "initial": "mu mu0 p0 d0 s0 rho0 isd init start initialstate startstate initialdist "
    "initialdistribution initialstatedist initialstatedistrib initialstatedistribution "
    "startdistribution",
    "horizon": "h maxepisodesteps",
    "discount": "gamma discountfactor",
    "terminal_states": "terminal terminals terminalstate isterminal terminalmask",
    "available": "availableactions actionmask feasible",
    "states": "statenames",
    "actions": "actionnames",
}
_KEEP_THEIR_AXES = (*FORMS, *REWARD_FIELDS, "available")


def array_fields(
    archive: Archive, given: Mapping[str, Any], names: Names, limits: Limits, *, matlab: bool
) -> dict[str, Any]:
    replaced = {*given, *(REWARD_FIELDS if given.keys() & REWARD_FIELDS else ())}
    roles = find_roles(archive, _USUAL, names)
    if not roles.keys() & FORMS:
        raise InputError(
            f"None of the file's arrays is named like transitions. It has {listing(archive)}. "
            + how_to_name("transitions")
        )
    own = {}
    for role in [role for role in roles if role not in replaced]:
        most = limits.transitions if role in _KEEP_THEIR_AXES else limits.states
        try:
            own[role] = _tidied(role, archive[roles[role]](most), most)
        except OpaqueError:
            if role not in ("states", "actions"):
                raise
            del roles[role]  # no number depends on the names
    fields = own | dict(given)
    notes = [*read_notes(given.get("notes")), *unused_notes(archive, roles)]
    if "discount" in own:
        notes.append(f"Rewards are discounted by the file's {quote(roles['discount'])}.")
    if "transitions" in fields:
        _settle_transitions(fields, roles.get("transitions", "transitions"), matlab)
    states, rewards = _states(fields), own.get("rewards")
    if isinstance(rewards, np.ndarray) and rewards.shape in ((states, 1), (1, states)):
        fields["rewards"] = rewards.ravel()
    elif matlab and rewards is not None and "transitions" in fields:
        fields["rewards"] = _ordered_as_transitions(rewards, fields)
    if matlab and "index_base" not in fields:
        indices = own.keys() & {"initial", "terminal_states"} | fields.keys() & {"next_state"}
        require_index_base({role: fields[role] for role in sorted(indices)}, states)
    return _with_conventions(fields, roles, notes)


def _tidied(role: str, value: Any, most: int) -> Any:
    """Without MATLAB's extra axes, and with its cell arrays as lists."""
    if hasattr(value, "toarray"):
        if role == "transitions":
            return value
        check_size(value.shape, most)
        value = value.toarray()
    if not value.size:
        return []
    if value.dtype.hasobject:
        if role in _KEEP_THEIR_AXES:
            return list(value.ravel())
        return [np.squeeze(cell).tolist() if cell.size else "" for cell in value.ravel()]
    if role in _KEEP_THEIR_AXES:
        return value
    value = np.squeeze(value)
    if value.ndim > 1:
        raise InputError(f"The file's {role} has shape {brackets(value.shape)}, but must be flat.")
    if value.dtype.kind == "S":
        value = np.char.decode(value, "utf-8", "replace")
    if value.dtype.kind == "U" or (role in ("states", "actions") and value.ndim):
        return np.char.rstrip(value.astype(str)).tolist()  # MATLAB pads its rows
    return bool(value) if role in ("normalize", "terminal_step") and not value.ndim else value


def _settle_transitions(fields: dict[str, Any], name: str, matlab: bool) -> None:
    """Which form the array is, and in which order its axes are."""
    tensor = read_tensor(value := fields["transitions"], name)
    shape, found = tensor.shape, f"{quote(name)} has shape {brackets(tensor.shape)}"
    if len(shape) == 2:
        # Two states' next states can look like probabilities.
        doubtful = max(shape) <= 2 and not (tensor.dense() % 1).any()
        doubtful &= "layout" not in fields
        if shape[0] == shape[1] and not doubtful and tensor.matrix.sum() and _sums_to_one(tensor):
            # MATLAB drops the last axis where there is one action.
            fields["transitions"], fields["layout"] = [value], "action_first"
        elif isinstance(tensor.matrix, np.ndarray):
            fields[_two_axes_form(tensor.matrix, found, matlab)] = fields.pop("transitions")
    if len(shape) not in (3, 4):
        return
    fitting = fitting_layouts(shape)
    if isinstance(value, list) and fields.get("layout") in (None, "action_last"):
        # A cell array has a matrix for each action, or else for each state.
        fields["layout"] = "action_first" if "action_first" in fitting else "state_first"
    if "layout" in fields:
        return
    sound = [layout for layout in fitting if _sums_to_one(state_first(tensor, layout))]
    choices = sound or fitting
    readings = [state_first(tensor, layout) for layout in choices]
    if any(not _same(readings[0], other) for other in readings[1:]):
        orders = " or ".join(f"{axis_names(LAYOUTS[name])} ({name})" for name in choices)
        why = "its rows sum to 1 as" if sound else "its rows sum to 1 in no order. It may be"
        raise InputError(f"{found}, and {why} {orders}. Say which with --layout, or layout=.")
    if choices:
        fields["layout"] = choices[0]


def _two_axes_form(matrix: Floats, found: str, matlab: bool) -> str:
    whole, as_rows = (matrix == np.floor(matrix)).all(), matrix.shape[1] in (4, 5)
    if not whole:
        return "sparse_transitions" if as_rows else "transitions"
    one_hot = (matrix >= 0).all() and (matrix.sum(axis=1) == 1).all()
    one_hot &= len(matrix) > 2 or (matlab and matrix.shape == (2, 2))
    if one_hot or (as_rows and (matrix[:, -1] == 1).all()):
        other = "probabilities with no action axis (give a layout)" if one_hot else "sparse rows"
        raise InputError(f"{found}, and may be {other} or next_state. {how_to_name('next_state')}")
    return "next_state"


def _ordered_as_transitions(rewards: Any, fields: Mapping[str, Any]) -> Any:
    """MATLAB has `R{a}(s, s')` and `R(s, s', a)`, whichever of the two forms `P` has."""
    cells, layout = isinstance(rewards, list), str(fields.get("layout"))
    mixed = cells != isinstance(fields["transitions"], list)
    if not mixed or layout not in LAYOUTS or fields.get("reward_axes") == "stage_state_action":
        return rewards
    tensor, order = read_tensor(rewards, "rewards"), "ast" if cells else "sta"
    square = (_states(fields),) * 2
    if tensor.shape == square and len(fields["transitions"]) == 1:
        return [rewards]
    if len(tensor.shape) != 3 or (tensor.shape[1:] if cells else tensor.shape[:2]) != square:
        return rewards
    return tensor.dense().transpose([order.index(axis) for axis in LAYOUTS[layout]])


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
    mushroom = named == ("p", "r", None) and np.ndim(fields.get("rewards", 0)) == 3
    if mushroom and "initial" not in fields:
        fields["initial"] = "uniform"
        notes.append(
            "The arrays have mushroom-rl's names and no start, so episodes start uniformly, as "
            "there. initial changes that."
        )
    return fields | {"notes": notes}
