"""A request's options, read against its MDP."""

from typing import Any

import numpy as np

from phistar.app.schema.analyze import NAMED_TARGETS, AnalyzeOptions
from phistar.solvers.errors import InputError
from phistar.solvers.flow.target import Target
from phistar.solvers.inputs.cells import read_cells, read_policy
from phistar.solvers.inputs.values import read_array, require
from phistar.solvers.inputs.words import unknown
from phistar.solvers.mdp.by_triple import on_live_triples
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs, Triple
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.arrays import Floats


def with_arrays(options: AnalyzeOptions) -> AnalyzeOptions:
    """The same options with their lists read, once, into arrays that no caller holds."""
    arrays = {
        name: np.array(read_array(value, name), order="C")
        for name in ("target", "collected", "behavior_policy")
        if not isinstance(value := getattr(options, name), str | None)
    }
    return options.model_copy(update=arrays) if arrays else options


def read_inputs(mdp: MDP, options: AnalyzeOptions) -> Inputs:
    policy = options.behavior_policy
    counts = None if options.collected is None else read_cells(mdp, options.collected, "collected")
    pooled_only = counts is not None and counts.ndim == 2
    pooling = any(QUANTITIES[name].pooled for name in options.quantities or ())
    if pooled_only and not pooling:
        raise InputError(
            "collected is [s][a], which only coverage_pooled can use. Name that in quantities, or "
            "give the visits of each stage as [h][s][a]."
        )
    target, unreachable = read_target(mdp, options.target, None if pooled_only else counts)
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
    if counts is not None:
        made = on_live_triples(mdp, counts)
        if proportional and np.any((made > 0) & (made < 1)):
            raise InputError("Beside a proportional target, collected must be whole numbers.")
        live = np.maximum(live - made, 0.0)
    target = Target(live, proportional)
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
    array = read_array(spec, "target")
    if array.ndim:
        return read_cells(mdp, array, "target"), False
    require(np.isfinite(array) & (array >= 0), array, "target", "must be finite and at least 0.")
    return array, False
