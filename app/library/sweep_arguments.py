"""From the arguments of a sweep, in the library or its client, to the fields of a request."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import orjson

from phistar.app.schema.mdp import MDPSpec
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.frames import is_frame
from phistar.solvers.inputs.values import read_array
from phistar.solvers.mdp.model import MDP


class SweepArguments(NamedTuple):
    mdp: dict[str, Any]
    grid: dict[str, Any]
    made: dict[str | None, MDP]  # by their names in the grid, or the request's own under None


def read_sweep(
    mdp: Any, grid: Mapping[str, Any] | None, fields_of: Callable[[MDP], dict[str, Any]]
) -> SweepArguments:
    """`fields_of` gives what stands in the request for an MDP that has been made."""
    if not isinstance(grid, Mapping | None) or not (grid or are_several(mdp)):
        raise InputError(
            'Give a grid, such as {"epsilon": [0.1, 0.01]}, or several MDPs by name, such as '
            '{"lake": MDP.from_gymnasium(env), "river": {"catalog": "river_swim"}}.'
        )
    axes = dict(grid or {})
    if (isinstance(axes.get("mdp"), Mapping) and mdp) or (are_several(mdp) and "mdp" in axes):
        raise InputError("Give the MDPs first or in the grid, but not in both places.")
    if are_several(mdp):
        mdp, axes = {}, {"mdp": mdp, **axes}
    made: dict[str | None, MDP] = {}

    def fields(name: str | None, given: Any) -> dict[str, Any]:
        if isinstance(given, MDP):
            made[name] = given
            return fields_of(given)
        if isinstance(given, Mapping):
            return dict(given)
        raise InputError(
            f"{name or 'mdp'} is of the type {type(given).__name__}. Give a phistar.MDP, such as "
            'MDP.from_gymnasium(env), or fields, such as {"catalog": "river_swim"}.'
        )

    several = axes.get("mdp")
    if isinstance(several, list | tuple) and any(isinstance(one, MDP) for one in several):
        several = {f"MDP {number}": one for number, one in enumerate(several, 1)}
    named = isinstance(several, Mapping) and {
        str(name): fields(str(name), one) for name, one in several.items()
    }
    kept = {"mdp": named, "algorithm": _own_learners(axes.get("algorithm"))}
    plain = {field: kept.get(field) or _plain(field, axis) for field, axis in axes.items()}
    return SweepArguments({} if "mdp" in axes else fields(None, mdp), plain, made)


def with_learners(grid: Any, options: dict[str, Any]) -> Any:
    """The grid, to which several algorithms move from the `options`."""
    several = isinstance(options.get("algorithm"), list | tuple | Mapping)
    if several and isinstance(grid, Mapping | None) and "algorithm" not in (grid or ()):
        return {**(grid or {}), "algorithm": options.pop("algorithm")}
    return grid


def _own_learners(axis: Any) -> dict[str, Any] | None:
    """The algorithms by name, if a class of the user's is among them."""
    if isinstance(axis, Mapping):
        return {str(name): one for name, one in axis.items()}
    listed = axis if isinstance(axis, list | tuple) else [axis]
    if not any(map(callable, listed)):
        return None
    names = [getattr(getattr(one, "func", one), "__name__", str(one)) for one in listed]
    if len(set(names)) < len(names):
        raise InputError('Two learners have one name. Name them, as in {"mine": MyLearner}.')
    return dict(zip(names, listed, strict=True))


def are_several(given: Any) -> bool:
    """Whether these are MDPs by name or in a list, and not the fields or the arrays of one."""
    if isinstance(given, list | tuple):
        return bool(given) and all(isinstance(one, MDP | Mapping) for one in given)
    if not isinstance(given, Mapping):
        return False
    names = [name for name in given if isinstance(name, str) and not name.isdecimal()]
    return any(isinstance(one, MDP) or hasattr(one, "unwrapped") for one in given.values()) or (
        bool(names)
        and all(isinstance(one, Mapping) for one in given.values())
        and not given.keys() <= MDPSpec.model_fields.keys()
    )


def _plain(field: str, axis: Any) -> Any:
    """As JSON would hold it, since the answer repeats it. An integer past 64 bits turns float."""

    def listed(value: Any) -> Any:
        if is_frame(value) and value is not axis:
            value = read_array(value, field)  # it refuses labels, which a grid cannot hold
        return value.tolist() if hasattr(value, "tolist") else list(value)

    try:
        return orjson.loads(json.dumps(axis, default=listed, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"grid must map {field} to a list of finite values: {error}.") from None
