"""One path from an MDP and an algorithm to its runs, for the library, the command line and HTTP."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phistar import __version__
from phistar.app.core.analysis import present, read_target
from phistar.app.core.simulation_summary import cut_off_warnings, merge, summarize
from phistar.app.schema.answer import MDPSummary, QuantityAnswer, finite
from phistar.app.schema.simulate import (
    NAMED_POLICIES,
    Departure,
    RunAnswer,
    SimulateOptions,
    SimulateRequest,
    Simulation,
    Statistic,
    Trace,
)
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.cells import read_policy
from phistar.solvers.inputs.words import unknown
from phistar.solvers.learners import pce
from phistar.solvers.learners.batch import Outcome, play_runs
from phistar.solvers.learners.experiment import Experiment, check, default_max_episodes
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.learners.table import ALGORITHMS, COVERAGE
from phistar.solvers.mdp.by_triple import nodes_to_dense
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.results import Measure
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.machine import cores

__all__ = ["check_simulation", "merge", "run_simulation", "simulate_mdp"]

Progress = Callable[[Simulation], None]

_BOUNDS_SHARE = 0.5  # of the time limit, at most, unless the runs need their result
_SMALLEST = 1e-280  # ε and δ, which the algorithms divide further
_THRESHOLD_SLACK = 1 + 1e-9
_EFFECTS = {
    "bonus_scale": "Every confidence width is {} times the paper's.",
    "clip": "Bounds are not clipped, and an untried action counts as tried once.",
    "pooled_counts": "All stages share their counts, as if told that the MDP is stationary.",
    "exact_reachability": "PCE is handed the true reachability, and spends no episodes on it.",
}


def simulate_mdp(
    mdp: MDP, options: SimulateOptions, progress: Progress | None = None, threads: int | None = None
) -> Simulation:
    started = time.monotonic()
    return _run(_read(mdp, options), progress, None, threads, started)


def run_simulation(
    request: SimulateRequest,
    *,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress | None = None,
    share: range | None = None,
    threads: int | None = None,
    mdp: MDP | None = None,
) -> Simulation:
    """With a `share`, only those runs, for `merge` to join. The share of run 0 has the bounds."""
    started = time.monotonic()
    return _run(_read(mdp or request.mdp.build(limits), request), progress, share, threads, started)


def check_simulation(request: SimulateRequest, limits: Limits = DEFAULT_LIMITS) -> None:
    """Refuses what `run_simulation` would, without running."""
    _read(request.mdp.build(limits), request)


@dataclass(frozen=True, eq=False)
class _Job:
    """A request that has been checked against its MDP."""

    mdp: MDP
    options: SimulateOptions  # those that the algorithm doesn't read are back at their defaults
    ignored: list[str]
    inputs: Inputs
    settings: LearnerSettings

    @property
    def plays_optimal_policy(self) -> bool:
        return self.options.algorithm == "policy" and self.inputs.behavior_policy is None


def _read(mdp: MDP, options: SimulateOptions) -> _Job:
    name = options.algorithm
    unread = {option for other in ALGORITHMS.values() for option in other.options}
    ignored = _changed(options, sorted(unread - set(ALGORITHMS[name].options)))
    options = options.model_copy(update={option: _default(option) for option in ignored})
    target, unreachable = read_target(mdp, options.target)
    if unreachable:
        raise InputError(
            f"target asks for {mdp.table.name_action(unreachable.action)} in "
            f"{mdp.table.name_state(unreachable.state)} at stage {unreachable.stage}, which no "
            "policy reaches, so no run could stop. Set it to 0, or give the target as [s][a]."
        )
    inputs = Inputs(
        target=target,
        epsilon=options.epsilon,
        delta=options.delta,
        sigma=options.sigma,
        behavior_policy=_read_policy(mdp, options.policy),
    )
    settings = LearnerSettings(
        epsilon=max(options.epsilon / mdp.reward_scale, _SMALLEST),
        delta=max(options.delta, _SMALLEST),
        max_episodes=options.max_episodes or default_max_episodes(mdp, name),
        sigma=options.sigma / mdp.reward_scale,
        bonus_scale=options.bonus_scale,
        clip=options.clip,
        pooled_counts=options.pooled_counts,
        known_transitions=options.known_transitions,
        sampling=options.sampling,
    )
    check(mdp, name, settings, target.weights)
    return _Job(mdp, options, ignored, inputs, settings)


def _default(option: str) -> Any:
    return SimulateOptions.model_fields[option].default


def _changed(options: SimulateOptions, names: Sequence[str]) -> list[str]:
    values = ((name, getattr(options, name)) for name in names)
    return [
        name
        for name, value in values
        if value is not None and not (np.isscalar(value) and value == _default(name))
    ]


def _read_policy(mdp: MDP, spec: Any) -> Floats | None:
    """None stands for the optimal exploration policy."""
    if spec is None or isinstance(spec, str):
        if spec not in (None, *NAMED_POLICIES):
            raise InputError(unknown("policy", spec, NAMED_POLICIES))
        return uniform_policy(mdp) if spec == "uniform" else None
    return read_policy(mdp, spec, "policy")


def _run(
    job: _Job, progress: Progress | None, share: range | None, threads: int | None, started: float
) -> Simulation:
    mdp, options = job.mdp, job.options
    algorithm = ALGORITHMS[options.algorithm]
    indices = range(options.runs) if share is None else share
    deadline = started + options.time_limit
    measures = {}
    if 0 in indices or job.plays_optimal_policy:
        measures = _measure_bounds(job, deadline - time.monotonic(), threads)
    experiment = _set_up(job, measures)
    departures = _departures(options)
    bounds = {
        name: _present_bound(job, name, measure, departures)
        for name, measure in measures.items()
        if 0 in indices
    }
    warnings = [*mdp.table.warnings, *_warnings(job, experiment, measures)]
    threshold = 0.0 if algorithm.family is COVERAGE else options.epsilon
    fixed_budget = options.algorithm == "ucbvi"
    finished: dict[int, RunAnswer] = {}

    def run_answer(outcome: Outcome) -> RunAnswer:
        found = finished.get(outcome.index) or _present_run(outcome, threshold)
        if outcome.ended_by != "running":
            finished[outcome.index] = found
        return found

    def answer(outcomes: list[Outcome]) -> Simulation:
        runs = [run_answer(outcome) for outcome in outcomes]
        return Simulation(
            algorithm=options.algorithm,
            mdp=MDPSummary.of(mdp, names=False),
            epsilon=options.epsilon,
            delta=options.delta,
            seed=options.seed,
            max_episodes=job.settings.max_episodes,
            statistic=Statistic(
                name=algorithm.statistic, threshold=None if fixed_budget else threshold
            ),
            error_name=algorithm.family.error,
            guaranteed=not (departures or fixed_budget),
            departures=departures,
            summary=summarize(runs),
            bounds=bounds,
            runs=runs,
            warnings=warnings + cut_off_warnings(runs),
            version=__version__,
            seconds=round(time.monotonic() - started, 6),
        )

    report = (lambda outcomes: progress(answer(outcomes))) if progress else None
    threads = threads or cores()
    return answer(play_runs(experiment, options.seed, indices, deadline, threads, report))


def _measure_bounds(job: _Job, seconds: float, threads: int | None) -> dict[str, Measure]:
    names = ALGORITHMS[job.options.algorithm].bounds
    if job.inputs.behavior_policy is not None:
        names = (*names, "behavior_coverage")
    seconds = max(0.0, seconds) * (1 if job.plays_optimal_policy else _BOUNDS_SHARE)
    return dict(evaluate(job.mdp, names, job.inputs, time_limit=seconds, threads=threads).measures)


def _set_up(job: _Job, measures: dict[str, Measure]) -> Experiment:
    mdp, name, settings = job.mdp, job.options.algorithm, job.settings
    target, policy = None, job.inputs.behavior_policy
    if ALGORITHMS[name].family is COVERAGE and (asked := job.inputs.target):
        # A positive target needs a visit, even where W underflows.
        target = np.maximum(asked.visits(mdp), (asked.weights > 0) * sys.float_info.min)
    if job.plays_optimal_policy:
        certificate = measures["coverage"].certificate
        policy = certificate.policy if certificate else uniform_policy(mdp)
    if job.options.exact_reachability:
        settings = replace(settings, reachability=nodes_to_dense(mdp, mdp.reachability.values))
    return Experiment(mdp, name, settings, target, policy)


def _departures(options: SimulateOptions) -> list[Departure]:
    if options.known_transitions:  # a best response has neither counts nor bonuses
        return []
    return [
        Departure(option=option, effect=_EFFECTS[option].format(f"{options.bonus_scale:g}"))
        for option in _changed(options, list(_EFFECTS))
    ]


def _present_bound(
    job: _Job, name: str, measure: Measure, departures: list[Departure]
) -> QuantityAnswer:
    if departures and QUANTITIES[name].rests_on_guarantee:
        options = " and ".join(departure.option for departure in departures)
        reason = f"It rests on the paper's guarantee, given up here through {options}."
        measure = Measure("not_applicable", measure.kind, -math.inf, math.inf, reason=reason)
    return present(job.mdp, name, measure, job.inputs.tolerance)


def _present_run(outcome: Outcome, tolerated: float) -> RunAnswer:
    statistic = [finite(value) for value in outcome.trace.statistic.tolist()]
    stopped, score = outcome.ended_by == "stopping_rule", outcome.score
    return RunAnswer(
        run=outcome.index,
        episodes=outcome.episodes,
        stopped=stopped,
        ended_by=outcome.ended_by,
        statistic=statistic[-1] if statistic else None,
        error=score.error if score else None,
        error_upper=score.error_upper if score else None,
        own_reward_error=score.own_reward_error if score else None,
        failed=score.error > tolerated * _THRESHOLD_SLACK if score and stopped else None,
        trace=Trace(episodes=outcome.trace.episodes.tolist(), statistic=statistic),
    )


def _warnings(job: _Job, experiment: Experiment, measures: dict[str, Measure]) -> list[str]:
    name, warnings = job.options.algorithm, []
    if job.ignored:
        warnings.append(f"{name} does not use {' or '.join(job.ignored)}.")
    if name == "ucbvi":
        warnings.append(
            f"ucbvi has no stopping rule: it plays its budget of {job.settings.max_episodes:,} "
            "episodes (max_episodes), whether or not that is enough for ε."
        )
    if name == "pce" and not job.options.exact_reachability:
        needed = pce.estimation_episodes(experiment.briefed, job.settings)
        if needed > job.settings.max_episodes:
            warnings.append(
                f"PCE's first step, estimating reachability, alone takes {needed:.2g} episodes. "
                "exact_reachability skips it."
            )
    if job.plays_optimal_policy and measures["coverage"].status != "optimal":
        warnings.append(
            "The optimal exploration policy was not found. The policy played is the best so far, "
            "which achieves the upper end of coverage."
        )
    if (behavior := measures.get("behavior_coverage")) and behavior.status == "infinite":
        warnings.append("The policy never reaches some of the target, so no run can stop.")
    return warnings
