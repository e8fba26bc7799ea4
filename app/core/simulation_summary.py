"""What a set of runs shows. It needs only their answers, so shares from anywhere can be joined."""

import math
from collections.abc import Sequence

import numpy as np

from phistar.app.schema.simulate import (
    Checkpoint,
    MeanCheckpoint,
    RunAnswer,
    Simulation,
    Statistic,
    Summary,
)
from phistar.solvers.learners.summary import quantile

_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95)


def summarize(runs: Sequence[RunAnswer], statistic: Statistic) -> Summary:
    # Without a stopping rule, no run says anything of a stopping time.
    begun = [run for run in runs if run.began and statistic.threshold is not None]
    episodes = np.array([run.episodes for run in begun], np.int64)
    stopped = np.array([run.stopped for run in begun], np.bool_)
    times = episodes[stopped]
    whole = times.size == len(begun) > 0
    judged = [run.failed for run in runs if run.failed is not None]
    errors = [run.error for run in runs if run.error is not None]
    return Summary(
        runs=len(runs),
        stopped=times.size,
        cut_off=sum(run.ended_by in ("max_episodes", "time_limit") for run in runs if run.began),
        budget_spent=sum(run.ended_by == "budget" for run in runs),
        never_began=sum(not run.began for run in runs),
        mean=times.mean() if whole else None,
        standard_error=(
            times.std(ddof=1) / math.sqrt(times.size) if whole and times.size > 1 else None
        ),
        mean_of_stopped=times.mean() if times.size else None,
        mean_at_least=episodes.mean() if begun else None,
        quantiles={str(level): quantile(episodes, stopped, level) for level in _LEVELS},
        failures=sum(judged),
        failure_rate=_mean(judged),
        mean_error=_mean(errors),
        largest_error=max(errors, default=None),
        checkpoints=_mean_checkpoints(runs) or None,
    )


def _mean(numbers: Sequence[float]) -> float | None:
    return math.fsum(numbers) / len(numbers) if numbers else None


def _mean_checkpoints(runs: Sequence[RunAnswer]) -> list[MeanCheckpoint]:
    reached: dict[int, list[Checkpoint]] = {}
    for run in runs:
        for checkpoint in run.checkpoints or ():
            reached.setdefault(checkpoint.episodes, []).append(checkpoint)
    return [
        MeanCheckpoint(
            episodes=episodes,
            runs=len(found),
            error=math.fsum(one.error for one in found) / len(found),
            value_error=_mean([one.value_error for one in found if one.value_error is not None]),
        )
        for episodes, found in sorted(reached.items())
    ]


def run_warnings(runs: Sequence[RunAnswer]) -> list[str]:
    warnings = []
    if at_once := sum(run.stopped and run.episodes == 0 for run in runs):
        warnings.append(
            f"{at_once:,} of {len(runs):,} runs stopped after 0 episodes: what the learner is told "
            "already meets its stopping rule. That happens if ε is as large as any gap can be, if "
            "nothing unknown bears on the choice, or if the target asks for nothing."
        )
    if capped := [run for run in runs if run.ended_by == "max_episodes"]:
        warnings.append(
            f"{len(capped):,} of {len(runs):,} runs had not stopped after {capped[0].episodes:,} "
            "episodes, and give no stopping time. Raise max_episodes, or ask for less."
        )
    if late := sum(run.ended_by == "time_limit" and run.began for run in runs):
        warnings.append(
            f"The time limit cut off {late:,} of {len(runs):,} runs. They give no stopping time, "
            "and will not repeat exactly. Raise time_limit."
        )
    if unbegun := sum(not run.began for run in runs):
        warnings.append(
            f"{unbegun:,} of {len(runs):,} runs never began, as the time limit passed first. "
            "Raise time_limit."
        )
    return warnings


def merge(parts: Sequence[Simulation]) -> Simulation:
    """The answer for all the runs of some shares of one request."""
    runs = sorted((run for part in parts for run in part.runs), key=lambda run: run.run)
    first = min(parts, key=lambda part: part.runs[0].run)
    outdated = run_warnings(first.runs)
    warnings = [warning for warning in first.warnings if warning not in outdated]
    return first.model_copy(
        update={
            "runs": runs,
            "summary": summarize(runs, first.statistic),
            "warnings": warnings + run_warnings(runs),
            "seconds": round(sum(part.seconds for part in parts), 6),
        }
    )
