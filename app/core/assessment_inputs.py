"""A request to assess a log, read and checked."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from phistar.app.schema.assess import AssessOptions
from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.evidence.knowledge import Knowledge, model_of
from phistar.solvers.evidence.log_setting import LogSetting
from phistar.solvers.inputs.axes import Axis, axes_of
from phistar.solvers.inputs.frames import aligned
from phistar.solvers.inputs.logs.columns import read_columns
from phistar.solvers.inputs.logs.episodes import Log, read_episodes
from phistar.solvers.inputs.logs.labels import Labels, read_log_policy
from phistar.solvers.inputs.values import read_array, read_count, read_flags, require, wrong_shape
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats

MOST_ROWS = 1_000_000


class Study(NamedTuple):
    setting: LogSetting
    log: Log
    states: Labels
    actions: Labels
    discount: float
    policies: dict[str, Floats]
    independent: dict[str, Floats]


def read_study(log: Any, mdp: MDP | None, options: AssessOptions, limits: Limits) -> Study:
    setting, states, actions, _, discount = read_declared(mdp, options, limits)
    available = setting.knowledge.row >= 0
    if twice := options.policies.keys() & options.independent_policies.keys():
        raise InputError(f"{quote(min(twice))} is in both policies and independent_policies.")
    policies, independent = (
        {
            name: read_log_policy(value, f"the policy {quote(name)}", states, actions, available)
            for name, value in given.items()
        }
        for given in (options.policies, options.independent_policies)
    )
    observed = None if options.rewards is not None else setting.knowledge.reward_range
    horizon = len(available)
    episodes = read_episodes(read_columns(log, options.names), states, actions, horizon, observed)
    pa.default_memory_pool().release_unused()  # a file's table is larger than all that follows
    # To reach a state that has no action is to end.
    acts = np.pad(setting.knowledge.possible, ((0, 0), (0, 1)), constant_values=True)
    episodes.next_state[~acts[episodes.stage + 1, episodes.next_state]] = states.count
    setting.check(episodes, states, actions)
    return Study(setting, episodes, states, actions, discount, policies, independent)


def read_declared(
    mdp: MDP | None, options: AssessOptions, limits: Limits
) -> tuple[LogSetting, Labels, Labels, dict[str, Axis], float]:
    """What is known before any data: the setting, states, actions, all axes, and the discount."""
    states = _labels("state", options.states, mdp, limits.states)
    actions = _labels("action", options.actions, mdp, limits.actions)
    horizon = options.horizon or (mdp.horizon if mdp else None)
    if horizon is None:
        raise InputError("horizon is required: the most decisions in an episode.")
    shape = read_count(horizon, "horizon", limits.horizon), states.count, actions.count
    if mdp and shape != (mdp.horizon, mdp.states, mdp.actions):
        raise InputError("states, actions and horizon must be those of the MDP. Leave them out.")
    named = len(options.policies) + len(options.independent_policies)
    cells, most = math.prod(shape), limits.dense_cells // max(1, named // 4)
    if cells > most or cells > MOST_ROWS * (horizon if options.pooled_counts else 1):
        raise LimitError(
            f"horizon × states × actions is {cells:,}, but the limit is {MOST_ROWS:,}. With "
            f"pooled_counts, that is for states × actions, and this may be {most:,}."
        )
    discount = options.discount or (mdp.table.discount if mdp else 1.0)
    axes = {"h": Axis("stage", horizon), "s": states, "a": actions}
    return _setting(options, mdp, axes, discount), states, actions, axes, discount


def _labels(what: str, given: Any, mdp: MDP | None, limit: int) -> Labels:
    if given is None and mdp:
        axis = axes_of(mdp.table)[what[0]]
        return Labels(what, axis.count, axis.base, axis.names)
    if given is None:
        raise InputError(
            f"{what}s is required: their number, or their names. A log cannot show those that it "
            "never met."
        )
    if isinstance(given, str | dict | set) or not getattr(given, "ndim", hasattr(given, "__len__")):
        return Labels(what, read_count(given, f"{what}s", limit))
    count = read_count(len(given), f"The number of {what}s", limit)
    return Labels(what, count, names=tuple(map(str, given)))


def _setting(
    options: AssessOptions, mdp: MDP | None, axes: dict[str, Axis], discount: float
) -> LogSetting:
    shape = tuple(axis.count for axis in axes.values())

    def by_triple(name: str, read: Callable[[Any, str], Any]) -> Any:
        array = read(aligned(getattr(options, name), name, axes, "sa", "hsa"), name)
        if array.shape not in (shape, shape[1:]):
            raise wrong_shape(name, array.shape, sa=shape[1:], hsa=shape)
        return np.broadcast_to(array, shape)

    available = np.broadcast_to(mdp.table.available() if mdp else True, shape)
    if options.available is not None:
        available = available & by_triple("available", read_flags)
    if not available[0].any():
        raise InputError("No action is available at the first stage.")
    each, whole = (r and (r[0], r[1]) for r in (options.reward_range, options.return_range))
    pooled, acts = options.pooled_counts, np.asarray(available[1:].any(axis=2))
    if pooled and (acts != acts[:1]).any():  # the same move would end episodes at some stages only
        raise InputError(
            "pooled_counts needs each state to have an action at all stages after the first, or at "
            "none, as an episode ends where it has no action. Leave it out, or widen available."
        )
    known = Knowledge.declared(
        available, pooled=pooled, reward_range=each or (0.0, 0.0), discount=discount
    )
    if options.rewards is not None:
        low, high = each or (-1e100, 1e100)
        counted = np.where(available, by_triple("rewards", read_array), low)
        require((counted >= low) & (counted <= high), counted, "rewards", "must be in its range.")
        counted = np.ascontiguousarray(counted * available * known.weight[:, None, None])
        known = known._replace(reward=counted, reward_range=(0.0, 0.0))
    elif not each:
        raise InputError(
            "reward_range is required: the least and the most that one step can pay, which a log "
            "cannot show. If the mean rewards are known, give them as rewards."
        )
    if options.known_support:
        if not mdp:
            raise InputError("known_support needs mdp, an MDP with the same possible outcomes.")
        if pooled and mdp.table.stage is not None:
            raise InputError("pooled_counts needs a support that is the same at all stages.")
        known = known._replace(support=model_of(mdp))
    return LogSetting.of(known, pooled, each or None, whole or None)
