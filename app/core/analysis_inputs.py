"""A request's options, read against its MDP."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phistar.app.schema.analyze import NAMED_TARGETS, AnalyzeOptions
from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.flow.target import Target
from phistar.solvers.inputs.cells import (
    cell_array,
    check_counts,
    policy_of_actions,
    read_cells,
    read_policy,
)
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.inputs.values import read_array, require
from phistar.solvers.inputs.words import quote, unknown
from phistar.solvers.mdp.by_triple import on_live_triples
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.log_visits import reached_by
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs, Triple
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.arrays import Floats

_ARRAYS = ("target", "collected", "behavior_policy", "policy")
_FAINTEST_VISIT = 1e-280  # far enough from underflow that what it loses is no share of a visit


def with_arrays(options: AnalyzeOptions, mdp: MDP) -> AnalyzeOptions:
    """The same options with their lists and frames read, once, into arrays that no caller holds."""
    given = {name: value for name, value in options if not isinstance(value, str | None)}
    arrays = {name: _plain(mdp, given[name], name) for name in _ARRAYS if name in given}
    return options.model_copy(update=arrays) if arrays else options


def plain_options(options: Mapping[str, Any], mdp: MDP | None) -> dict[str, Any]:
    """Likewise, for a request to send. Only an MDP can place a frame's labels."""
    arrays = {name: _plain(mdp, options[name], name) for name in _ARRAYS if name in options}
    if isinstance(guess := options.get("guess"), MDP):
        arrays["guess"] = sparse_fields(guess.table)
    return {**options, **arrays}


def check_options(mdp: MDP, options: AnalyzeOptions) -> list[str]:
    """Refuses what is well formed but surely a slip, and returns warnings on what may be one."""
    if options.collected is None:
        return []
    warnings = check_counts(mdp, read_cells(mdp, options.collected, "collected"))
    if any(name.startswith("behavior_") for name in options.quantities or QUANTITIES):
        played = "uniform play" if options.behavior_policy is None else "behavior_policy"
        warnings.append(
            f"The behavior_ quantities are about {played}, and not about the data in collected, "
            "which only lowers the target. For what those data support, use assess."
        )
    return warnings


def read_inputs(mdp: MDP, options: AnalyzeOptions) -> Inputs:
    if options.pooled_counts:
        _require_stationary(mdp)
    policy = options.behavior_policy
    counts = None if options.collected is None else read_cells(mdp, options.collected, "collected")
    pooled_only = counts is not None and counts.ndim == 2
    pooling = any(QUANTITIES[name].pooled for name in options.quantities or ())
    if pooled_only and not pooling:
        raise InputError(
            "collected is [s][a], which only coverage_pooled can use. Name that in quantities, or "
            "give the visits of each stage as [h][s][a]."
        )
    staged = None if pooled_only else counts
    if isinstance(options.target, Mapping):
        target, unreachable, pooling = _policies_target(mdp, options.target, staged), None, False
    else:
        target, unreachable = read_target(mdp, options.target, staged)
    return Inputs(
        target=target,
        unreachable_target=unreachable,
        pooled_target=read_pooled_target(mdp, options.target, counts) if pooling else None,
        pooled_only=pooled_only,
        epsilon=options.epsilon,
        delta=options.delta,
        sigma=options.sigma,
        pooled_counts=options.pooled_counts,
        known_support=options.known_support,
        behavior_policy=None if policy is None else read_policy(mdp, policy, "behavior_policy"),
        tolerance=options.tolerance,
        exhaustive=options.exhaustive,
        solver=options.solver,
        certify="certificates" in (options.include or ()),
    )


def read_target(mdp: MDP, spec: Any, counts: Floats | None = None) -> tuple[Target, Triple | None]:
    """What `[h][s][a]` counts leave of a target, and a triple that it asks for in vain, if any."""
    asked, proportional = read_amounts(mdp, spec)
    live = on_live_triples(mdp, asked) if asked.ndim else np.full(mdp.live_triples, asked)
    target = Target(live := _still_missing(mdp, live, counts, proportional), proportional)
    if asked.ndim < 3:
        return target, None
    unmet = asked > (0.0 if counts is None else counts)
    if np.count_nonzero(unmet) == np.count_nonzero(live > 0):
        return target, None
    unmet.put(mdp.triple_cell, False)
    return target, Triple(*map(int, np.unravel_index(np.argmax(unmet), unmet.shape)))


def read_pooled_target(mdp: MDP, spec: Any, counts: Floats | None = None) -> Floats | None:
    """By live triple, what its (s,a) lacks over all stages. None if the target varies by stage."""
    asked, proportional = read_amounts(mdp, spec)
    if proportional or asked.ndim == 3:
        return None
    if counts is not None:
        asked = np.maximum(asked - (counts.sum(axis=0) if counts.ndim == 3 else counts), 0.0)
    return on_live_triples(mdp, asked) if asked.ndim else np.full(mdp.live_triples, asked)


def read_amounts(mdp: MDP, spec: Any) -> tuple[Floats, bool]:
    """A target as a number, `[s][a]` or `[h][s][a]`, and whether that is a multiple of W."""
    if spec is None or isinstance(spec, str):
        if spec not in (None, *NAMED_TARGETS):
            raise InputError(unknown("target", spec, NAMED_TARGETS))
        return np.ones(()), spec == "proportional"
    if isinstance(spec, Mapping):
        raise InputError("A target of policies is for analyze. Here it must count visits.")
    array = cell_array(mdp, spec, "target")
    if array.ndim:
        return read_cells(mdp, array, "target"), False
    require(np.isfinite(array) & (array >= 0), array, "target", "must be finite and at least 0.")
    return array, False


def _plain(mdp: MDP | None, value: Any, name: str) -> Any:
    if isinstance(value, str | None):
        return value
    if name == "target" and isinstance(value, Mapping):
        named = _named_policies(value).items()
        return {"policies": {key: _plain(mdp, each, f"policy {quote(key)}") for key, each in named}}
    array = np.array(cell_array(mdp, value, name) if mdp else read_array(value, name), order="C")
    require(np.isfinite(array), array, name, "must be finite.")
    return array


def _named_policies(spec: Mapping[Any, Any]) -> Mapping[str, Any]:
    policies = spec.get("policies") if len(spec) == 1 else None
    if not (isinstance(policies, Mapping) and {type(name) for name in policies} == {str}):
        raise InputError('As an object, target must be {"policies": {"name": policy, ...}}.')
    return policies


def _policies_target(mdp: MDP, spec: Mapping[Any, Any], counts: Floats | None) -> Target:
    """The largest of the policies' occupancies, with a bound on its rounding."""
    visits, reached = np.zeros(mdp.live_triples), np.zeros(mdp.live_triples, np.bool_)
    for key, given in _named_policies(spec).items():
        name = f"policy {quote(key)}"
        policy = read_policy(mdp, policy_of_actions(mdp, given, name), name)
        visits = np.maximum(visits, occupancy(mdp.network, policy))
        reached |= reached_by(mdp, policy > 0)
    if (faint := reached & (visits < _FAINTEST_VISIT)).any():
        raise LimitError(
            f"The target's policies visit {Triple.live(mdp, int(faint.argmax())).name(mdp)} with a "
            f"probability below {_FAINTEST_VISIT:g}, which is the limit. Shorten the horizon."
        )
    # One pass, and as much again for rescaling the policies' rows.
    return Target(_still_missing(mdp, np.minimum(visits, 1), counts, True), error=2 * mdp.rounding)


def _still_missing(mdp: MDP, asked: Floats, counts: Floats | None, probabilities: bool) -> Floats:
    """`probabilities` are at most 1 and inexact, so only a whole visit can be taken from them."""
    if counts is None:
        return asked
    made = on_live_triples(mdp, counts)
    if probabilities and np.any((made > 0) & (made < 1)):
        raise InputError(
            "Beside a proportional target or policies, collected must be whole numbers."
        )
    return np.maximum(asked - made, 0.0)


def _require_stationary(mdp: MDP) -> None:
    table = mdp.table
    for varies, cause in (
        (table.stage is not None, "its transitions, or `available`, are given by stage"),
        (table.discount < 1, "the discount makes its rewards depend on the stage"),
        (table.terminal_reward is not None, "terminal_rewards pay only at the last stage"),
        (table.rewards_vary, "its rewards are given by stage"),
    ):
        if varies:
            raise InputError(f"pooled_counts needs a stationary MDP, but {cause}.")
