"""The records that the compiled loop reads and writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = Any  # one element of a record array; compiled code reads its fields as attributes
Records = NDArray[Any]

NONE = -1  # no edge, no action, or no goal
HUGE = 1e100  # stands for 1/0; unlike infinity, it can be squared and multiplied by 0


def record(**fields: str) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


# One for each declared (stage, state, action), live or not.
CELL = record(
    upper="f8",  # the index that is played greedily
    lower="f8",
    width="f8",  # a bound on the gap of the policy
    reward="f8",
    visits="f8",
    target="f8",
    earned="f8",  # the sum of the rewards drawn
    recent="f8",  # visits since the λ player's restart; infinite outside its group
    bonus="f8",  # the uncertainty of `reward`
    available="?",
    stale="?",
    due="?",  # whether the phase waits for this target
)

# One for each (stage, state), with one more stage and the two extra states of `Learner`.
NODE = record(
    upper="f8",
    lower="f8",
    width="f8",
    reach="f8",  # W, if the learner is told it
    scratch="f8",  # a stage's nodes have room here for a number for each successor of a row
    choice="i8",  # the action of the current policy
    possible="?",  # whether an episode could be here, for all that the learner is told
    queued="?",
)

# The observed transitions of a cell, or of a (state, action) if all stages share them.
ROW = record(
    count="f8",
    share="f8",  # 1 / n
    rate="f8",  # β(n) / n
    growth="f8",  # the logarithm in β(n)
    first="u4",  # the edges seen so far are first:last
    last="u4",
)

EDGE = record(count="f8", successor="u4", state="u4", action="u4", next_into="i4")

# One stage of an episode. After its end, the state is NONE and the reward is that for having ended.
STEP = record(state="i8", action="i8", reward="f8", successor="i8")

STATE = record(
    stream="u8",  # breaks ties
    learns="?",  # whether transitions are counted
    clip="?",
    scale="f8",
    ending_reward="f8",  # what an episode that has ended earns a stage
    # β(n) = base + slope · log(n + offset), and for one mean, β*(n) = fine_base + log(n + 1).
    base="f8",
    slope="f8",
    offset="f8",
    fine_base="f8",
    # A phase ends at whichever of these goals comes first.
    threshold="f8",  # for the statistic
    until="f8",  # for the episodes
    due="i8",  # targets that it still waits for
    episodes="i8",
    statistic="f8",
    covers="?",  # whether the statistic is `missing`
    missing="f8",  # visits that the target still needs
    planned="?",
    all_stale="?",
    reweighs="?",  # whether the λ player sets the rewards
    gain="f8",  # the last episode's Σ λ
    variance="f8",
    traced="i8",
)
