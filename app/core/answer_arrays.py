"""The arrays of an answer: the exploration policy, what `include` asks for, and their limits."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from phistar.app.core.analysis_inputs import read_amounts
from phistar.app.core.answer_proofs import shown_proofs
from phistar.app.schema.analyze import AnalyzeOptions
from phistar.solvers.errors import LimitError
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.by_triple import dense_policy, nodes_to_dense, to_dense
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.gaps import value_gaps
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES, last_start
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.evaluation.results import Evaluation, Measure
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics import clock

_ARRAYS_AT_THE_LIMIT = 5  # all arrays together hold at most this many times `dense_cells`
_SPARSEST = 1000  # cells for each live triple, in arrays that are not small
_SMALL = 1_000_000  # cells in all
_SECONDS_A_CELL = 7e-8
_A_MOMENT = 0.3


def check_room(mdp: MDP, options: AnalyzeOptions, limits: Limits) -> None:
    if options.include and (excess := _excess(mdp, _count_arrays(options), limits)):
        raise LimitError(
            f"include cannot be served: {excess} Leave it out, name fewer quantities, or declare a "
            "smaller MDP."
        )


def writing_seconds(mdp: MDP, options: AnalyzeOptions, limits: Limits) -> float:
    """About how much longer than a moment it takes to make the arrays and write them as JSON."""
    arrays = _count_arrays(options)
    cells = 0 if _excess(mdp, arrays, limits) else mdp.horizon * mdp.states * mdp.actions
    return max(0.0, _SECONDS_A_CELL * arrays * cells - _A_MOMENT)


def quantity_arrays(
    mdp: MDP, measures: Mapping[str, Measure], include: Collection[str], limits: Limits
) -> dict[str, dict[str, Any]]:
    """Each quantity's policy, proofs and target, as far as they are asked for."""
    proofs = {name: each.proofs() for name, each in measures.items() if "certificates" in include}
    _check_proofs(proofs, limits)
    arrays = {name: shown_proofs(mdp, proofs.get(name, ())) for name in measures}
    for name, measure in measures.items():
        if measure.policy is not None and ("policies" in include or "certificates" in include):
            arrays[name]["policy"] = dense_policy(mdp, measure.policy)
        if measure.certificate and "targets" in include:
            arrays[name]["target"] = to_dense(mdp, measure.certificate.target.visits(mdp))
    return arrays


def answer_arrays(
    mdp: MDP,
    options: AnalyzeOptions,
    inputs: Inputs,
    evaluation: Evaluation,
    limits: Limits,
    deadline: float,
) -> tuple[dict[str, Any], list[str]]:
    """The answer's own arrays, and a warning for each that is missing."""
    include = options.include or []
    arrays: dict[str, Any] = {}
    missing: dict[str, str] = {}
    coverage = evaluation.measures.get("coverage")
    policy = coverage.policy if coverage else None
    unusable = _why_unusable(coverage, "coverage" in evaluation.pending)
    if coverage and coverage.status in ("optimal", "bounded"):
        if why := unusable or _excess(mdp, 1, limits):
            missing["exploration_policy"] = why
        elif policy is not None:
            arrays["exploration_policy"] = dense_policy(mdp, policy)
    if "visits" in include and unusable:
        missing["visits"] = unusable
    elif "visits" in include and coverage and policy is not None:
        arrays["visits"] = to_dense(mdp, coverage.upper * occupancy(mdp.network, policy))
        arrays["map"] = mdp.table.map
    gaps = None
    for name in [name for name in include if name in ("gaps", "optimal_policy")]:
        if mdp.rewards is None:
            missing[name] = "the MDP has no rewards."
        elif not gaps and clock.now() > last_start(mdp, deadline + _A_MOMENT):
            missing[name] = "the time limit passed before the gaps were known."
        elif name == "gaps":
            arrays[name] = to_dense(mdp, (gaps := gaps or value_gaps(mdp)).in_reward_units)
        else:
            arrays[name] = dense_policy(mdp, (gaps := gaps or value_gaps(mdp)).optimal_policy)
    for name in [name for name in include if name in ("targets", "reachability")]:
        target = inputs.target
        assert target is not None
        if (name == "reachability" or target.proportional) and not _reach_by(mdp, deadline):
            missing[name] = "the time limit passed before the reachability was known."
        elif name == "reachability":
            arrays[name] = nodes_to_dense(mdp, mdp.reachability.values)
        else:
            arrays[name] = _dense_target(mdp, options, target, inputs.unreachable_target is None)
    return arrays, [f"{name} is left out: {why}" for name, why in missing.items()]


def live_states(mdp: MDP) -> list[list[int]]:
    states, first = mdp.node_state, mdp.network.first_node.tolist()
    stages: list[list[int]] = []
    for begin, end in pairwise(first):
        stages.append(latest := states[begin:end].tolist())
        # Stationary dynamics then stay so, and a copy makes no new integers.
        if mdp.table.stage is None and stages[-2:-1] == [latest]:
            return stages + [latest.copy() for _ in range(mdp.horizon - len(stages))]
    return stages


def _why_unusable(coverage: Measure | None, pending: bool) -> str | None:
    if coverage and pending and coverage.status != "optimal":
        return "time ran out before coverage was solved."
    if not coverage or not math.isfinite(coverage.upper):
        return "no policy is known to meet the target."
    return None


def _dense_target(mdp: MDP, options: AnalyzeOptions, target: Target, reachable: bool) -> Any:
    if reachable:
        return to_dense(mdp, target.visits(mdp))
    collected = 0.0 if options.collected is None else options.collected
    return np.maximum(read_amounts(mdp, options.target)[0] - collected, 0.0)


def _count_arrays(options: AnalyzeOptions) -> int:
    include = set(options.include or ())
    names = options.quantities or DEFAULT_QUANTITIES
    flows = sum(QUANTITIES[name].demand is not None for name in names)
    each = bool(include & {"policies", "certificates"}) + len(include & {"certificates", "targets"})
    return 1 + flows * each + len(include - {"policies", "certificates"})


def _check_proofs(proofs: Mapping[str, Sequence[Proof]], limits: Limits) -> None:
    sizes = {
        name: sum(array.size for proof in own for array in proof.arrays.values())
        for name, own in proofs.items()
    }
    numbers, most = sum(sizes.values()), _ARRAYS_AT_THE_LIMIT * limits.dense_cells
    if numbers > most:
        largest = max(sizes, key=sizes.__getitem__)
        raise LimitError(
            f"certificates cannot be served: the proofs hold {numbers:,} numbers, of which "
            f"{sizes[largest]:,} are for {largest}, and the limit is {most:,}. Name fewer "
            "quantities, or lower the horizon."
        )


def _excess(mdp: MDP, arrays: int, limits: Limits) -> str | None:
    cells = mdp.horizon * mdp.states * mdp.actions
    has, most = f"an [h][s][a] array has {cells:,} cells", _ARRAYS_AT_THE_LIMIT * limits.dense_cells
    if cells > limits.dense_cells:
        return f"{has}, and the limit is {limits.dense_cells:,}."
    if arrays * cells > most:
        return f"{has}, and {arrays} of them pass the limit of {most:,} in all."
    if arrays * cells > _SMALL and cells > _SPARSEST * mdp.live_triples:
        return f"{has}, of which only {mdp.live_triples:,} can be reached."
    return None


def _reach_by(mdp: MDP, deadline: float) -> bool:
    while not mdp.reachability.advance():
        if clock.now() > deadline:
            return False
    return True
