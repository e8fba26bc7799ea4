"""One path from an MDP and an algorithm to its runs, for the library, the command line and HTTP."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from phistar import __version__
from phistar.app.core.analysis import present
from phistar.app.core.simulation_inputs import Setup, read_setup
from phistar.app.core.simulation_summary import run_warnings, summarize
from phistar.app.schema.answer import MDPSummary, finite
from phistar.app.schema.simulate import (
    Checkpoint,
    Departure,
    RunAnswer,
    SimulateRequest,
    Simulation,
    Statistic,
    Trace,
)
from phistar.solvers.learners.algorithm import COVERAGE, Need
from phistar.solvers.learners.batch import RunOutcome, never_began, play_runs
from phistar.solvers.learners.experiment import Experiment
from phistar.solvers.learners.settings import POLICY, POOLED_COUNTS, TARGET
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation.results import Measure
from phistar.solvers.measures.quantities.upper_bounds import UPPER_END, is_quick
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.machine import cores

Progress = Callable[[Simulation], None]

_BOUNDS_SHARE = 0.5  # of the time limit, at most, unless the runs need their result
_THRESHOLD_SLACK = 1 + 1e-9


def run_simulation(
    request: SimulateRequest,
    *,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress | None = None,
    share: range | None = None,
    threads: int | None = None,
    mdp: MDP | None = None,
    started: float | None = None,  # by `clock.now`, if the request's time began earlier
) -> Simulation:
    """With a `share`, only those runs, for `merge` to join. The share of run 0 has the bounds."""
    started = clock.now() if started is None else started
    setup = read_setup(request, limits, mdp)
    mdp, algorithm, options = setup.mdp, setup.algorithm, setup.options
    indices = range(options.runs) if share is None else share
    deadline = started + options.time_limit
    departures = [Departure(**one._asdict()) for one in algorithm.departures(setup.settings)]
    given_up = [one.option for one in departures if not one.keeps_guarantee]
    shown = _bound_names(setup) if options.bounds and 0 in indices else ()
    measures = _measure(setup, shown, given_up, deadline, threads)
    bounds = {name: present(mdp, name, measures[name], setup.inputs.tolerance) for name in shown}
    experiment = _set_up(setup, measures, deadline)
    warnings = [*mdp.table.warnings, *setup.warnings, *_policy_warnings(setup, measures)]
    if experiment:
        warnings += algorithm.warnings(experiment.briefed, experiment.settings)
    threshold = options.epsilon if algorithm.stops_at_epsilon else 0.0
    statistic = Statistic(
        name=algorithm.statistic, threshold=threshold if algorithm.stops else None
    )
    summary = MDPSummary.of(mdp).model_copy(update={"state_names": None, "action_names": None})
    finished: dict[int, RunAnswer] = {}

    def run_answer(outcome: RunOutcome) -> RunAnswer:
        found = finished.get(outcome.index) or _present_run(setup, outcome)
        if outcome.ended_by != "running":
            finished[outcome.index] = found
        return found

    def answer(runs: list[RunAnswer]) -> Simulation:
        return Simulation(
            algorithm=algorithm.name,
            mdp=summary,
            epsilon=options.epsilon,
            delta=options.delta,
            target=_target(setup),
            seed=options.seed,
            max_episodes=setup.settings.max_episodes,
            statistic=statistic,
            error_name=algorithm.family.error,
            guaranteed=algorithm.guaranteed and not given_up,
            departures=departures,
            summary=summarize(runs, statistic),
            bounds=bounds,
            runs=runs,
            warnings=warnings + run_warnings(runs),
            version=__version__,
            seconds=round(clock.now() - started, 6),
        )

    def report(so_far: list[RunOutcome]) -> None:
        if progress:
            progress(answer([run_answer(outcome) for outcome in so_far]))

    if experiment:
        plan = options.seed, indices, setup.wanted, deadline, threads or cores()
        outcomes = play_runs(experiment, *plan, progress and report)
    else:
        outcomes = [never_began(index) for index in indices]
    return answer([_with_arrays(setup, run_answer(outcome), outcome) for outcome in outcomes])


def _target(setup: Setup) -> Any:
    target = setup.settings[TARGET] if TARGET in setup.algorithm.options else None
    return target if target is None or np.isscalar(target) else "array"


def _bound_names(setup: Setup) -> tuple[str, ...]:
    names = setup.algorithm.stands_beside(setup.mdp)
    if is_quick(setup.mdp):
        names += tuple(UPPER_END[name] for name in names if name in UPPER_END)
    return names if setup.inputs.behavior_policy is None else (*names, "behavior_coverage")


def _measure(
    setup: Setup, names: tuple[str, ...], given_up: list[str], deadline: float, threads: int | None
) -> dict[str, Measure]:
    """A bound that rests on a guarantee that was given up is not even computed, unless the bound
    allows for the option that did it."""
    reason = f"It rests on the paper's guarantee, given up here through {' and '.join(given_up)}."
    measures = {
        name: Measure("not_applicable", QUANTITIES[name].kind, -math.inf, math.inf, reason=reason)
        for name in names
        if QUANTITIES[name].rests_on_guarantee and {*given_up} - {*QUANTITIES[name].depends_on}
    }
    needed = [name for name in names if name not in measures]
    seconds = max(0.0, deadline - clock.now())
    if setup.plays_optimal_policy:
        needed.append("coverage")
    else:
        seconds *= _BOUNDS_SHARE
    if needed:
        found = evaluate(setup.mdp, needed, setup.inputs, time_limit=seconds, threads=threads)
        measures |= found.measures
    return measures


def _set_up(setup: Setup, measures: dict[str, Measure], deadline: float) -> Experiment | None:
    """None if the time runs out first."""
    mdp, algorithm, settings = setup.mdp, setup.algorithm, setup.settings
    asked, policy = setup.inputs.target, setup.inputs.behavior_policy
    assert asked
    if asked.proportional or Need.REACHABILITY in algorithm.needs(settings):
        while clock.now() < deadline and not mdp.reachability.advance():
            pass
    if clock.now() >= deadline:
        return None
    if setup.plays_optimal_policy:
        certificate = measures["coverage"].certificate
        policy = certificate.policy if certificate else uniform_policy(mdp)
    # A positive target needs a visit, even where W underflows.
    target = np.maximum(asked.visits(mdp), (asked.weights > 0) * sys.float_info.min)
    by_triple = {**settings.options, TARGET.name: target, POLICY.name: policy}
    return Experiment(mdp, algorithm, replace(settings, options=by_triple))


def _present_run(setup: Setup, outcome: RunOutcome) -> RunAnswer:
    statistic = [finite(value) for value in outcome.trace.statistic.tolist()]
    score, whole = outcome.score, outcome.ended_by in ("stopping_rule", "budget")
    tolerated = 0.0 if setup.algorithm.family is COVERAGE else setup.options.epsilon
    checkpoints = [Checkpoint(**one._asdict()) for one in outcome.checkpoints]
    return RunAnswer(
        run=outcome.index,
        episodes=outcome.episodes,
        stopped=outcome.ended_by == "stopping_rule",
        ended_by=outcome.ended_by,
        statistic=statistic[-1] if statistic else None,
        error=score.error if score else None,
        error_upper=score.error_upper if score else None,
        own_reward_error=score.own_reward_error if score else None,
        failed=score.error > tolerated * _THRESHOLD_SLACK if score and whole else None,
        trace=Trace(episodes=outcome.trace.episodes.tolist(), statistic=statistic),
        checkpoints=checkpoints if setup.wanted.checkpoints else None,
    )


def _with_arrays(setup: Setup, run: RunAnswer, outcome: RunOutcome) -> RunAnswer:
    """Only the final answer has them."""
    arrays = {}
    if outcome.counts is not None:
        arrays["counts"] = outcome.counts.astype(np.int64).tolist()
    if outcome.model is not None:
        *place, successor, chance = outcome.model
        base = setup.mdp.table.index_base
        named = [*(index + base for index in place), successor + base * (successor != ENDS), chance]
        columns = (column.tolist() for column in named[setup.settings[POOLED_COUNTS] :])
        arrays["model"] = sorted(map(list, zip(*columns, strict=True)))
    return run.model_copy(update=arrays) if arrays else run


def _policy_warnings(setup: Setup, measures: dict[str, Measure]) -> list[str]:
    if setup.plays_optimal_policy and measures["coverage"].status != "optimal":
        return [
            "The optimal exploration policy was not found. The policy played is the best so far, "
            "which achieves the upper end of coverage."
        ]
    if (behavior := measures.get("behavior_coverage")) and behavior.status == "infinite":
        return ["The policy never reaches some of the target, so no run can stop."]
    return []
