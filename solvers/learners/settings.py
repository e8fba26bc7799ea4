"""The parameters that a learner is given, and the options that several algorithms share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

MAX_EPISODES = 10**15  # counts are floats, and exact up to here

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class Option(Generic[_Value]):
    """A field of a request. Its default is the paper's algorithm."""

    name: str
    kind: type  # `object` for an array, which is read against the MDP
    default: _Value
    description: str
    choices: tuple[str, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)  # by "gt", "ge" and "le"
    departure: str | None = None  # how another value, {}, gives up the guarantee


@dataclass(frozen=True, eq=False)
class LearnerSettings:
    epsilon: float  # in rewards rescaled to [0, 1]
    delta: float
    max_episodes: int
    options: Mapping[str, Any] = field(default_factory=dict)  # those that are not at their default
    unit: float = 1.0  # of those rewards, in the user's

    def __getitem__(self, option: Option[_Value]) -> _Value:
        return cast(_Value, self.options.get(option.name, option.default))


BONUS_SCALE = Option(
    "bonus_scale",
    float,
    1.0,
    "Multiplies every confidence width. No guarantee but 1.",
    limits={"ge": 1e-9, "le": 1e9},
    departure="Every confidence width is {:g} times the paper's.",
)
CLIP = Option(
    "clip",
    bool,
    True,
    "Whether bounds are clipped to the range of values.",
    departure="Bounds are not clipped, and an untried action counts as tried once.",
)
POOLED_COUNTS = Option(
    "pooled_counts",
    bool,
    False,
    "Count all stages' transitions together.",
    departure="All stages share their counts, as if told that the MDP is stationary.",
)
KNOWN_SUPPORT = Option("known_support", bool, False, "Tell the learner where each action can lead.")
KNOWN_REWARDS = Option("known_rewards", bool, False, "Tell your own learner the mean rewards.")
GUESS: Option[Any] = Option(
    "guess", object, None, "An MDP that may be like the true one. It only steers, and may be wrong."
)
BONUS_OPTIONS = (BONUS_SCALE, CLIP, POOLED_COUNTS)

# A learner gets these two by live triple.
TARGET: Option[Any] = Option("target", object, "uniform", "The visits to collect.")
POLICY: Option[Any] = Option(
    "policy",
    object,
    "optimal",
    'What `policy` plays: the `"optimal"` exploration policy for the target, the `"uniform"` one, '
    "or your own as `[s][a]` or `[h][s][a]`.",
    choices=("optimal", "uniform"),
)
