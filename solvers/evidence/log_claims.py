"""All that a log proves, with one δ for all of it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from phistar.solvers.evidence.log_setting import LogSetting, Range
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.replay import Replay
from phistar.solvers.evidence.row_sets import Recommendation, RowSets, greedy
from phistar.solvers.inputs.logs.episodes import Log
from phistar.solvers.numerics.arrays import Floats, Ints

# Shares of δ. The row sets hardly feel theirs, and the bound on V* gets what is left.
_ROW_SETS, _REPLAYS = 0.05, 0.6


class Claims(NamedTuple):
    """An interval whose ends cross means that a claim, or an assumption, has failed."""

    optimal_value: Range
    policies: dict[str, Range]
    finished: dict[str, int]  # of each replayed policy's particles, in the worse reading
    policy: Ints
    gap: float
    counted: Recommendation  # what the counts alone recommend


def from_counts(
    setting: LogSetting, counts: Outcomes, delta: float, replays: bool
) -> tuple[RowSets, Recommendation, float]:
    """The row sets, what they recommend, and an upper bound on V*."""
    sets = RowSets.of(setting.knowledge, counts, _ROW_SETS * delta)
    found, (low, high) = sets.recommend(), setting.values
    share = 1 - _ROW_SETS - _REPLAYS * replays
    best = min(sets.optimal_value(found, counts, share * delta), high)
    gap = max(0.0, min(found.gap, best - max(found.lower.start, low)))
    return sets, found._replace(gap=gap), best


def prove(
    setting: LogSetting,
    log: Log,
    counts: Outcomes,
    policies: Mapping[str, Floats],
    independent: Mapping[str, Floats],
    delta: float,
    seed: int,
) -> Claims:
    known, low = setting.knowledge, setting.values[0]
    sets, found, best = from_counts(setting, counts, delta, bool(independent))
    named = {**policies, **independent}
    lower = {name: max(sets.lower(policy).start, low) for name, policy in named.items()}
    upper = {name: min(sets.upper(policy).start, best) for name, policy in named.items()}
    readings: dict[str, list[tuple[float, float, int]]] = {name: [] for name in independent}
    for shuffle in (None, seed) if independent else ():
        replay, share = Replay(setting, log, shuffle), _REPLAYS / len(independent)
        for name, policy in independent.items():
            readings[name].append(replay.interval(policy, share * delta, seed))
        del replay  # two would not fit beside the largest log
    for name, both in readings.items():  # a log does not say which reading is right for it
        lower[name] = max(lower[name], min(one[0] for one in both))
        upper[name] = min(upper[name], max(one[1] for one in both))
    other = sets.recommend(greedy(known, RowSets.exact(known, sets.counts).lower().q), found.upper)
    floors = [max(one.lower.start, low) for one in (other, found)]
    choices = [(min(other.gap, best - floors[0]), other.policy), (found.gap, found.policy)]
    choices += [
        (best - lower[name], greedy(known, policy))
        for name, policy in named.items()
        if np.isin(policy, (0, 1)).all()
    ]
    gap, chosen = min(choices, key=lambda choice: choice[0])
    return Claims(
        (max(*floors, *lower.values()), best),
        {name: (lower[name], upper[name]) for name in named},
        {name: min(one[2] for one in both) for name, both in readings.items()},
        chosen,
        max(gap, 0.0),
        found,
    )
