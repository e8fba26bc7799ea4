"""What a set of runs shows. It needs only their answers, so shares from anywhere can be joined."""

import math
from collections.abc import Sequence

import numpy as np

from phistar.app.schema.simulate import RunAnswer, Simulation, Summary
from phistar.solvers.learners.summary import quantile

_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)


def summarize(runs: Sequence[RunAnswer]) -> Summary:
    begun = [run for run in runs if run.trace.episodes]
    episodes = np.array([run.episodes for run in begun], np.int64)
    stopped = np.array([run.stopped for run in begun], np.bool_)
    times = episodes[stopped]
    whole = times.size == len(begun) > 0
    failures = sum(bool(run.failed) for run in runs)
    return Summary(
        runs=len(runs),
        stopped=times.size,
        cut_off=sum(run.ended_by in ("max_episodes", "time_limit") for run in runs),
        mean=times.mean() if whole else None,
        standard_error=(
            times.std(ddof=1) / math.sqrt(times.size) if whole and times.size > 1 else None
        ),
        mean_of_stopped=times.mean() if times.size else None,
        mean_at_least=episodes.mean() if begun else None,
        quantiles={str(level): quantile(episodes, stopped, level) for level in _LEVELS},
        failures=failures,
        failure_rate=failures / times.size if times.size else None,
    )


def cut_off_warnings(runs: Sequence[RunAnswer]) -> list[str]:
    warnings = []
    if capped := [run for run in runs if run.ended_by == "max_episodes"]:
        warnings.append(
            f"{len(capped):,} of {len(runs):,} runs had not stopped after {capped[0].episodes:,} "
            "episodes, and give no stopping time. Raise max_episodes, or ask for less."
        )
    if late := [run for run in runs if run.ended_by == "time_limit"]:
        unbegun = sum(not run.trace.episodes for run in late)
        warnings.append(
            f"The time limit cut off {len(late):,} of {len(runs):,} runs"
            + (f" ({unbegun:,} before they began)" if unbegun else "")
            + ". They give no stopping time, and will not repeat exactly. Raise time_limit."
        )
    return warnings


def merge(parts: Sequence[Simulation]) -> Simulation:
    """The answer for all the runs of some shares of one request."""
    runs = sorted((run for part in parts for run in part.runs), key=lambda run: run.run)
    first = min(parts, key=lambda part: not part.bounds)
    outdated = cut_off_warnings(first.runs)
    warnings = [warning for warning in first.warnings if warning not in outdated]
    return first.model_copy(
        update={
            "runs": runs,
            "summary": summarize(runs),
            "warnings": warnings + cut_off_warnings(runs),
            "seconds": round(sum(part.seconds for part in parts), 6),
        }
    )
