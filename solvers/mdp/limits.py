"""The largest MDP that is accepted, in size and for a time limit."""

import math
from dataclasses import dataclass

from phistar.solvers.errors import LimitError


@dataclass(frozen=True)
class Limits:
    horizon: int = 100_000
    states: int = 10_000_000
    actions: int = 100_000
    live_triples: int = 20_000_000
    transitions: int = 100_000_000  # stored non-zero probabilities
    dense_cells: int = 10_000_000  # of one [h][s][a] array in an answer


DEFAULT_LIMITS = Limits()

# Work that cannot be interrupted is estimated first. The rates are those of one ordinary core.
_SECONDS_A_ROW = 1.5e-7
_SECONDS_AN_OUTCOME = 1e-7
_SECONDS_A_PASS_ENTRY = 2e-9  # for the few passes that lie between two looks at the clock
_GRACE = 1.0


def check_reading_time(rows: int, outcomes: int, time_limit: float) -> None:
    seconds = rows * _SECONDS_A_ROW + outcomes * _SECONDS_AN_OUTCOME
    _check_time(f"Reading {outcomes:,} transition probabilities", seconds, time_limit)


def check_pass_time(entries: float, time_limit: float) -> None:
    """`entries` counts the transitions of all live triples."""
    work = f"The first bracket, over {entries:,.0f} transitions in all stages,"
    _check_time(work, entries * _SECONDS_A_PASS_ENTRY, time_limit)


def _check_time(work: str, seconds: float, time_limit: float) -> None:
    if seconds > time_limit + _GRACE:
        raise LimitError(
            f"{work} takes about {seconds:.0f} s, but time_limit is {time_limit:g}. Raise it to "
            f"at least {math.ceil(seconds)}, or make the MDP smaller."
        )
