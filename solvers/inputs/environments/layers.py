"""An environment with a table `P`, read through its wrappers as it plays, or refused by name."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.environments.trial import Mismatch, Observations, Trial
from phistar.solvers.inputs.readers.gymnasium import gymnasium_table, read_gymnasium
from phistar.solvers.inputs.reading import Reading
from phistar.solvers.inputs.values import read_array
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ENDS, Table

_NEUTRAL = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")  # what gymnasium.make adds
_STOCK_STEPS, _MOST_STEPS = 1000, 20_000  # Gymnasium's own wrappers act on every step alike


def environment_fields(env: Any, given: Mapping[str, Any], limits: Limits) -> dict[str, Any]:
    """Its table, start and step limit, under the `given` fields. It may be an id or a table."""
    if isinstance(env, Mapping | list):
        return {"gymnasium": env, **given}
    layers = _layers(_made(env) if isinstance(env, str) else env)
    depth = next((i for i, layer in enumerate(layers) if _own(layer, "P") is not None), None)
    if depth is None:
        raise InputError(
            f"{type(layers[-1]).__name__} has no transition table `P`, as Gymnasium's toy-text "
            "environments do. Pass its dynamics to MDP.from_arrays."
        )
    if getattr(layers[-1], "fickle_passenger", False):
        raise InputError("Taxi's table `P` leaves out the fickle passenger. Turn that option off.")
    starts = (_own(layer, name) for layer in layers for name in ("initial_state_distrib", "isd"))
    fields = {
        "gymnasium": layers[depth].P,
        "initial": next((start for start in starts if start is not None), None),
        "horizon": _step_limit(layers),
    }
    if hasattr(layers[0], "step"):
        fields |= _as_played(layers, depth, fields, "initial" not in given, limits)
    return fields | dict(given)


def _made(name: str) -> Any:
    try:
        import gymnasium

        return gymnasium.make(name)
    except Exception as error:  # its own errors, and those of any environment's constructor
        raise InputError(f"Gymnasium cannot make {quote(name)}: {error}") from None


def _layers(env: Any) -> list[Any]:
    """From the outermost wrapper inwards."""
    inner = _own(env, "env")
    if inner is None:
        inner = getattr(env, "unwrapped", env)
    return [env] if inner is env else [env, *_layers(inner)]


def _own(layer: Any, name: str) -> Any:
    """Older wrappers hand on every attribute of what they wrap."""
    own = name in getattr(layer, "__dict__", ()) or hasattr(type(layer), name)
    return getattr(layer, name, None) if own else None


def _step_limit(layers: list[Any]) -> Any:
    limits = [limit for layer in layers if (limit := _own(layer, "_max_episode_steps"))]
    return min(limits, default=getattr(_own(layers[0], "spec"), "max_episode_steps", None))


def _as_played(
    layers: list[Any], depth: int, fields: Mapping[str, Any], own_start: bool, limits: Limits
) -> dict[str, Any]:
    """The rewards and the step limit that play shows, once it has agreed with the table."""
    reading = Reading(1, "state_first", 0, None, limits, math.inf)
    table, initial = read_gymnasium(fields["gymnasium"], reading), fields["initial"]
    start = read_array(initial, "initial") if own_start and initial is not None else None
    named = [layer for layer in layers if type(layer).__name__ not in _NEUTRAL]
    stock = all(type(layer).__module__.startswith("gymnasium.") for layer in named)
    steps = _STOCK_STEPS if stock else min(_MOST_STEPS, 3000 + 10 * table.probability.size)
    changed = {}
    try:
        copies = _copied(layers, [fields["gymnasium"]] * stock)
        _check_actions(copies[0], copies[depth], table.actions)
        for layer in reversed(copies[:depth]):
            if _is_a(layer, "RewardWrapper"):
                assert table.outcome_reward is not None
                rewards, index = np.unique(table.outcome_reward, return_inverse=True)
                rewards = np.array([float(layer.reward(reward)) for reward in rewards.tolist()])
                table = table._replace(outcome_reward=rewards[index])
                changed["gymnasium"] = gymnasium_table(table)
        limit = Trial(table, copies[0], copies[depth], start).run(steps, fields["horizon"])
        _check_observations(copies[: depth + 1], table)
    except Exception as error:  # the user's own code runs here
        why = error if isinstance(error, Mismatch) else f"playing a copy raised {error!r:.200}"
        raise InputError(
            f"{' over '.join(type(layer).__name__ for layer in named)} does not play as its table "
            f"`P` says: {why}. Put the change into `P`; or, to read the table as it is, pass `P` "
            "itself, with initial and horizon."
        ) from None
    return changed | {"horizon": limit}


def _check_actions(outer: Any, holder: Any, actions: int) -> None:
    offered, own = (getattr(layer, "action_space", None) for layer in (outer, holder))
    if offered != own or getattr(offered, "n", actions) < actions:
        raise Mismatch(f"its actions are {offered}, but the table has {actions}")


def _check_observations(layers: list[Any], table: Table) -> None:
    """On every state that an episode goes on from, as play does not reach them all."""
    states = np.setdiff1d(table.next_state, ENDS).tolist()
    seen, space = states, getattr(layers[-1], "observation_space", None)
    for layer in reversed(layers[:-1]):
        if _is_a(layer, "ObservationWrapper") and (seen is not states or hasattr(space, "n")):
            seen, space = list(map(layer.observation, seen)), layer.observation_space
        elif getattr(layer, "observation_space", space) != space:
            break
    shown = Observations()
    for observation, state in zip(seen, states, strict=True):
        shown.add(observation, state)


def _is_a(layer: Any, wrapper: str) -> bool:
    """By name, for Gym's wrappers too."""
    return any(kind.__name__ == wrapper for kind in type(layer).__mro__)


def _copied(layers: list[Any], shared: list[Any]) -> list[Any]:
    """The layers of a copy that draws nothing. What cannot be copied, as a window, is shared."""
    memo: dict[int, Any] = {id(value): value for value in shared}
    for layer in reversed(layers):
        for value in vars(layer).values():
            try:
                copy.deepcopy(value, memo)
            except TypeError:
                memo[id(value)] = value
    copies = [copy.deepcopy(layer, memo) for layer in layers]
    if getattr(copies[-1], "render_mode", None) == "human":
        copies[-1].render_mode = None
    return copies
