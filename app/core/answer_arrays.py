"""The arrays of an answer: the exploration policy, and what `include` asks for."""

import math
from collections.abc import Collection
from typing import Any

from phistar.app.schema.analyze import AnalyzeOptions
from phistar.solvers.errors import LimitError
from phistar.solvers.inputs.cells import read_cells
from phistar.solvers.mdp.by_triple import dense_policy, nodes_to_dense, to_dense
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.gaps import value_gaps
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.results import Evaluation, Measure
from phistar.solvers.numerics import clock


def check_room(mdp: MDP, options: AnalyzeOptions, limits: Limits) -> None:
    if options.include and (excess := _excess(mdp, limits)):
        raise LimitError(f"include cannot be served: {excess} Leave it out, or lower the horizon.")


def proof_arrays(mdp: MDP, measure: Measure, include: Collection[str]) -> dict[str, Any]:
    """The arrays of one quantity."""
    arrays, proof = {}, measure.certificate
    if measure.policy is not None and ("policies" in include or "certificates" in include):
        arrays["policy"] = dense_policy(mdp, measure.policy)
    if proof and "certificates" in include:
        arrays["prices"] = to_dense(mdp, proof.prices)
    if proof and "targets" in include:
        arrays["target"] = to_dense(mdp, proof.target.visits(mdp))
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
    proof = coverage.certificate if coverage else None
    if proof and (excess := _excess(mdp, limits)):
        missing["exploration_policy"] = excess
    elif proof:
        arrays["exploration_policy"] = dense_policy(mdp, proof.policy)
    if "visits" in include:
        if coverage and proof and math.isfinite(coverage.upper):
            arrays["visits"] = to_dense(mdp, coverage.upper * occupancy(mdp.network, proof.policy))
            arrays["map"] = mdp.table.map
        else:
            missing["visits"] = "no policy is known to meet the target."
    for name in [name for name in include if name in ("gaps", "optimal_policy")]:
        if mdp.rewards is None:
            missing[name] = "the MDP has no rewards."
        elif name == "gaps":
            arrays[name] = to_dense(mdp, value_gaps(mdp).in_reward_units)
        else:
            arrays[name] = dense_policy(mdp, value_gaps(mdp).optimal_policy)
    for name in [name for name in include if name in ("targets", "reachability")]:
        target = inputs.target
        assert target is not None
        if (name == "reachability" or target.proportional) and not _reach_by(mdp, deadline):
            missing[name] = "the time limit passed before the reachability was known."
        elif name == "reachability":
            arrays[name] = nodes_to_dense(mdp, mdp.reachability.values)
        elif inputs.unreachable_target:
            arrays[name] = read_cells(mdp, options.target, "target")
        else:
            arrays[name] = to_dense(mdp, target.visits(mdp))
    return arrays, [f"{name} is left out: {why}" for name, why in missing.items()]


def _excess(mdp: MDP, limits: Limits) -> str | None:
    cells = mdp.horizon * mdp.states * mdp.actions
    if cells <= limits.dense_cells:
        return None
    return f"an [h][s][a] array has {cells:,} cells, and the limit is {limits.dense_cells:,}."


def _reach_by(mdp: MDP, deadline: float) -> bool:
    while not mdp.reachability.advance():
        if clock.now() > deadline:
            return False
    return True
