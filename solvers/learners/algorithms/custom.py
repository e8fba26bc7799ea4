"""The user's own learner, in Python. It is handed a briefing and its episodes, and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.evidence.knowledge import model_of
from phistar.solvers.inputs.words import unknown
from phistar.solvers.learners.algorithm import BEST_POLICY, COVERAGE, REWARD_FREE, Algorithm, Need
from phistar.solvers.learners.covering import wait_for
from phistar.solvers.learners.loop import Phase, Phases, Place, rule
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.playing import draw_action
from phistar.solvers.learners.records import NONE
from phistar.solvers.learners.settings import (
    KNOWN_REWARDS,
    KNOWN_SUPPORT,
    POOLED_COUNTS,
    TARGET,
    LearnerSettings,
    Option,
)
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Bools, Floats, Ints, frozen
from phistar.solvers.numerics.compiled import inlined

_FAMILIES = {family.name: family for family in (BEST_POLICY, REWARD_FREE, COVERAGE)}
_SUM_SLACK = 1e-5
_NO_ACTIONS = frozen(np.empty((0, 0)), np.int64)
_NO_CHANCES = frozen(np.empty((0, 0, 0)), np.float64)

_Own = tuple[Ints, Floats, Ints]  # a policy in one of its two forms, and where it proved invalid


@dataclass(frozen=True, eq=False)
class Briefing:
    """All that the user's learner is told. Indices start at 0; rewards are rescaled to [0, 1]."""

    states: int  # also the next state of a step that ends the episode
    actions: int
    horizon: int
    available: Bools  # [h][s][a]
    start: Floats  # [s]
    epsilon: float
    delta: float
    ending_reward: float  # what an episode that has ended earns at each stage that is left
    target: Floats  # [h][s][a]; 0 unless the family is coverage
    random: np.random.Generator  # from the run's seed
    rewards: Floats | None = None  # [h][s][a]: the means, with `known_rewards`
    pooled_counts: bool = False  # whether it may take the MDP to be stationary
    support: Ints | None = None  # with `known_support`, a row [h, s, a, s'] for each outcome


class CustomLearner(Protocol):
    """It may also have `done`, which stops it, and must have `recommend()` for the best policy."""

    def policy(self) -> Any:
        """For the next episode: actions [h][s], or probabilities [h][s][a]."""

    def record(self, steps: list[tuple[int, int, float, int]]) -> object:
        """The episode: a (state, action, reward, next state) for each stage until its end."""


class _Hosted(Algorithm):
    make: ClassVar[Callable[[Briefing], CustomLearner]]
    statistic = "none"
    options: ClassVar[tuple[Option[Any], ...]] = (POOLED_COUNTS, KNOWN_SUPPORT)
    guaranteed = compiled = False
    most_by_default = 10_000

    @classmethod
    def tell(cls, mdp: MDP, settings: LearnerSettings) -> Ints | None:
        if not settings[KNOWN_SUPPORT]:
            return None
        model, shape = model_of(mdp), (mdp.horizon, mdp.states, mdp.actions)
        steps = model.first[-2]  # the start's outcomes follow
        triples = np.unravel_index(model.row[:steps], shape)
        return frozen(np.unique(np.column_stack([*triples, model.state[:steps]]), axis=0), np.int64)

    @classmethod
    def departures(cls, settings: LearnerSettings) -> list[Any]:
        return []

    @classmethod
    def warnings(cls, learner: Learner, settings: LearnerSettings) -> list[str]:
        if cls.family is COVERAGE:
            return []
        return [f"A lower bound binds {cls.name} only if it is (ε,δ)-PAC, which is not checked."]

    def phases(self) -> Phases:
        learner, state = self.learner, self.learner.state
        user = type(self).make(self._briefing())
        self._user: Any = user
        for method in ("policy", "record", *["recommend"] * (self.family is BEST_POLICY)):
            if not callable(getattr(user, method, None)):
                raise InputError(f"{self.name}, a {self.family.name} learner, needs {method}().")
        self.restart()
        if self.family is COVERAGE:
            wait_for(learner)
        else:
            learner.begin()
        fault, played = np.full(2, NONE), 0
        state["until"] = 0
        yield Phase(_RULE, (_NO_ACTIONS, _NO_CHANCES, fault))
        while state["due"] != 0 and not _is_done(user):
            state["until"] = played = played + 1
            yield Phase(_RULE, (*self._read(user.policy(), "policy"), fault))
            if fault[0] != NONE:
                raise self._invalid("policy", *fault)
            steps = learner.path.tolist()
            while steps and steps[-1][0] == NONE:
                steps.pop()
            user.record(steps)

    def recommend(self) -> Ints | Floats:
        available = self.learner.cells["available"]
        actions, chances = self._read(self._user.recommend(), "recommend")
        if actions.size:
            chances = (actions[..., None] == np.arange(available.shape[2])).astype(np.float64)
        total, allowed = chances.sum(axis=2), np.where(available, chances >= 0, chances == 0)
        valid = (np.abs(total - 1) <= _SUM_SLACK) & allowed.all(axis=2)
        if (wrong := np.argwhere(available.any(axis=2) & ~valid)).size:
            raise self._invalid("recommend", *wrong[0])
        return np.asarray(chances / np.where(valid, total, 1)[..., None])

    def _briefing(self) -> Briefing:
        learner = self.learner
        horizon, states, actions = learner.cells.shape
        return Briefing(
            states=states,
            actions=actions,
            horizon=horizon,
            available=learner.cells["available"].copy(),
            start=learner.start[:-1].copy(),
            epsilon=self.settings.epsilon,
            delta=self.settings.delta,
            ending_reward=float(learner.state["ending_reward"]),
            target=learner.cells["target"].copy(),
            random=learner.random(),
            rewards=learner.cells["reward"].copy() if self.settings[KNOWN_REWARDS] else None,
            pooled_counts=self.settings[POOLED_COUNTS],
            support=self.given,
        )

    def _read(self, given: Any, method: str) -> tuple[Ints, Floats]:
        """Only its shape is checked here, so that an episode costs no pass over all states."""
        shape = self.learner.cells.shape
        try:
            policy = np.asarray(given)
        except ValueError:  # its rows differ in length
            policy = np.asarray(given, object)
        if policy.shape == shape[:2] and policy.dtype.kind in "iub":
            return frozen(policy, np.int64), _NO_CHANCES
        if policy.shape == shape and policy.dtype.kind in "fiub":
            return _NO_ACTIONS, frozen(policy, np.float64)
        raise InputError(
            f"{self.name}.{method}() must give integer actions of shape {shape[:2]} or "
            f"probabilities of shape {shape}, but gave {policy.dtype} of shape {policy.shape}."
        )

    def _invalid(self, method: str, h: int, s: int) -> InputError:
        return InputError(
            f"{self.name}.{method}()[{h}][{s}] is neither an available action nor a distribution "
            "over those. The briefing's `available` lists them."
        )


def _is_done(user: Any) -> bool:
    # A default for getattr would hide an AttributeError inside a property.
    done = user.done if hasattr(type(user), "done") else getattr(user, "done", False)
    return bool(done() if callable(done) else done)


def host(make: Callable[[Briefing], CustomLearner]) -> type[Algorithm]:
    """`make` is called for each run. A class, or a partial of one, may name its `family`."""
    made = getattr(make, "func", make)
    family = getattr(made, "family", BEST_POLICY.name)
    if family not in _FAMILIES:
        raise InputError(unknown("family", family, _FAMILIES))
    name = getattr(made, "__name__", type(made).__name__)
    declared = {
        "make": staticmethod(make),
        "name": name,
        "title": name,
        "family": _FAMILIES[family],
        "bounds": _FAMILIES[family].lower_bounds,
    }
    if family == BEST_POLICY.name:
        declared["told"] = Need.REWARD_SAMPLES | Need.MEAN_REWARDS
        declared["options"] = (*_Hosted.options, KNOWN_REWARDS)
    if family == COVERAGE.name:
        declared |= {"options": (TARGET,), "statistic": "missing visits", "stops_at_epsilon": False}
    return type(name, (_Hosted,), declared)


@inlined
def _choose(learner: Learner, own: _Own, h: int, s: int) -> Place:
    (actions, chances, fault), cells = own, learner.cells[h, s]
    if actions.size:
        if 0 <= actions[h, s] < cells.size and cells[actions[h, s]].available:
            return h, s, actions[h, s]
    else:
        total, valid = 0.0, True
        for a in range(cells.size):
            total += chances[h, s, a]
            valid &= chances[h, s, a] >= 0 if cells[a].available else chances[h, s, a] == 0
        if valid and abs(total - 1) <= _SUM_SLACK:
            return draw_action(learner, chances, h, s)
    fault[0], fault[1] = h, s
    return h, s, NONE


_RULE = rule("custom", choose=_choose)
