"""What an algorithm declares of itself, and what a run asks of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, ClassVar, NamedTuple

from phistar.solvers.learners.counts import Counts
from phistar.solvers.learners.loop import Phases
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.settings import MAX_EPISODES, LearnerSettings, Option
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Family:
    """A task, which decides how a run is scored."""

    name: str
    error: str  # what a run's `error` is
    lower_bounds: tuple[str, ...]  # they bind a learner that is told nothing of the transitions


COVERAGE = Family(
    "coverage",
    "share of the target's visits still missing",
    ("coverage", "coverage_episodes_lower"),
)
REWARD_FREE = Family(
    "reward_free",
    "largest gap, over test rewards in [0, 1], of planning in the model",
    ("reward_free_lower_bound",),
)
BEST_POLICY = Family("best_policy", "gap of the recommended policy", ("bpi_lower_bound",))


class Need(Flag):
    """What a learner is told or shown, beyond what briefing.py tells every one."""

    NOTHING = 0
    LIVE_TRIPLES = auto()
    REACHABILITY = auto()
    TRANSITIONS = auto()
    MEAN_REWARDS = auto()
    REWARD_SAMPLES = auto()


class Departure(NamedTuple):
    """From the paper: through an option, or in one of its steps."""

    option: str
    effect: str
    keeps_guarantee: bool = False


class Algorithm(ABC):
    """The class holds the declarations, which may look at the MDP. An instance plays one run, and
    has only what the learner knows.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    family: ClassVar[Family]
    statistic: ClassVar[str]  # what it stops on
    options: ClassVar[tuple[Option[Any], ...]] = ()  # those that it reads, beside ε and δ
    bounds: ClassVar[tuple[str, ...]] = ()  # the quantities that stand beside it
    told: ClassVar[Need] = Need.NOTHING
    changes: ClassVar[tuple[Departure, ...]] = ()  # its departures, whatever the options
    effort: ClassVar[float] = 0.0  # of planning, by cell and transition, where a step costs 1
    most_by_default: ClassVar[int] = MAX_EPISODES  # episodes
    stops: ClassVar[bool] = True  # or else it plays `max_episodes` as a budget
    stops_at_epsilon: ClassVar[bool] = True  # or else its statistic is a count, and stops at 0
    guaranteed: ClassVar[bool] = True  # unless it departs
    counts_transitions: ClassVar[bool] = True
    compiled: ClassVar[bool] = True  # so that runs gain from threads

    @classmethod
    def needs(cls, settings: LearnerSettings) -> Need:
        return cls.told

    @classmethod
    def reward_noise(cls, settings: LearnerSettings) -> float | None:
        """The deviation of Gaussian reward samples. None for Bernoulli ones."""
        return None

    @classmethod
    def check(cls, mdp: MDP, settings: LearnerSettings) -> None:
        """Raises InputError if it cannot be run."""
        return None

    @classmethod
    def tell(cls, mdp: MDP, settings: LearnerSettings) -> Any:
        """Whatever it is told that no `Need` names. All runs share it, as `self.given`."""
        return None

    @classmethod
    def stands_beside(cls, mdp: MDP) -> tuple[str, ...]:
        return cls.bounds

    @classmethod
    def departures(cls, settings: LearnerSettings) -> list[Departure]:
        return [
            *cls.changes,
            *(
                Departure(option.name, option.departure.format(settings[option]))
                for option in cls.options
                if option.departure and option.name in settings.options
            ),
        ]

    @classmethod
    def warnings(cls, learner: Learner, settings: LearnerSettings) -> list[str]:
        """From what the learner knows before its first episode."""
        return []

    def __init__(self, learner: Learner, settings: LearnerSettings, given: Any) -> None:
        self.learner, self.settings, self.given = learner, settings, given
        self._forgotten: Counts | None = None

    @abstractmethod
    def phases(self) -> Phases:
        """It stops by returning. A run may be scored, or cut off, at any yield."""

    def recommend(self) -> Ints | Floats:
        """A best-policy algorithm's answer so far: actions [h][s], or probabilities [h][s][a]."""
        return self.learner.choices

    def model(self) -> Counts:
        """The data behind its p̂ and r̂: a reward-free algorithm's answer so far."""
        return self.seen()

    def seen(self) -> Counts:
        """All that the run has drawn."""
        counts = Counts.of(self.learner)
        return counts.plus(self._forgotten) if self._forgotten else counts

    def restart(self, base: float = 0.0, slope: float = 0.0, offset: float = 1.0) -> None:
        """Count transitions from nothing, with β(n) = base + slope·log(n + offset)."""
        if self.episodes:
            self._forgotten = Counts.of(self.learner).plus(self._forgotten)
        self.learner.restart(base, slope, offset)

    @property
    def episodes(self) -> int:
        return int(self.learner.state["episodes"])
