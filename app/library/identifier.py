"""`phistar.Identifier`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from phistar.app.core.assessment_inputs import read_declared
from phistar.app.core.simulation_inputs import check_guess
from phistar.app.library.saving import save_json
from phistar.app.schema.assess import AssessOptions
from phistar.app.schema.identifier import SavedIdentifier, SavedRound
from phistar.app.schema.parsing import parse, validated
from phistar.solvers.errors import InputError
from phistar.solvers.evidence.check import CheckPlan, ReachTest
from phistar.solvers.evidence.knowledge import model_of
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.trials import Schedule
from phistar.solvers.inputs.frames import aligned
from phistar.solvers.inputs.logs.steps import read_steps
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.learners.identification import Identification, Progress, Round
from phistar.solvers.mdp.limits import DEFAULT_LIMITS
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints

_OPTIONS = {
    *("states", "actions", "horizon", "reward_range", "return_range", "rewards", "available"),
    *("discount", "pooled_counts", "epsilon", "delta", "seed"),
}


class Identifier:
    """Finds a policy that is within ε of the best with probability 1−δ, in your own environment.

        finder = phistar.Identifier(states=16, actions=4, horizon=20, reward_range=(0, 1))
        while not finder.done:
            finder.record(play(env, finder.policy()))
        finder.recommend(), finder.gap, finder.episodes

    The options are as in `phistar.assess`: `states`, `actions`, `horizon`, `reward_range` or the
    known `rewards`, `return_range`, `available`, `discount`, `pooled_counts`, `epsilon`, `delta`
    and `seed`. `guess` is an MDP that only steers, and may be wrong. `known_support` is an MDP
    whose support is the true one, or True for that of `guess`.
    """

    def __init__(
        self, *, guess: MDP | None = None, known_support: MDP | bool = False, **options: Any
    ) -> None:
        if unknown := sorted(options.keys() - _OPTIONS):
            raise InputError(f"Identifier has no option {unknown[0]}.")
        support = guess if known_support is True else known_support or None
        if not all(isinstance(given, MDP | None) for given in (guess, support)):
            raise TypeError("guess and known_support must be phistar.MDPs.")
        if known_support and not support:
            raise InputError("known_support=True takes the support of guess. Or give it an MDP.")
        checked = validated(AssessOptions, options | {"known_support": bool(support)})
        declared = read_declared(support, checked, DEFAULT_LIMITS)
        self._setting, self._states, self._actions, axes, _ = declared
        if guess:
            check_guess(guess, axes)
        self._options = checked.model_dump(include=_OPTIONS - {"rewards", "available"})
        for name in "states", "actions":
            if self._options[name] is not None:
                self._options[name] = axes[name[0]].names or axes[name[0]].count
        for name in options.keys() & {"rewards", "available"}:
            array = aligned(options[name], name, axes, "sa", "hsa")
            self._options[name] = np.asarray(array).tolist()
        self._mdps, self._pending = (guess, support), list[tuple[Ints, Ints, Floats]]()
        given = self._setting.knowledge, checked.epsilon, checked.delta, checked.seed
        self._core = Identification(*given, model_of(guess) if guess else None)

    @property
    def done(self) -> bool:
        return self._core.done

    @property
    def gap(self) -> float:
        """With probability 1−δ, at all times, `recommend()` is at most this far from the best."""
        return self._core.progress.gap

    @property
    def episodes(self) -> int:
        """How many have been recorded."""
        return self._core.progress.episodes + len(self._pending)

    def recommend(self) -> Ints:
        """Actions `[h][s]`, by position."""
        return self._core.progress.policy.copy()

    def policy(self) -> Floats:
        """Probabilities `[h][s][a]` for the next episode. They change only with `record`."""
        current = self._round()
        shares = current.schedule.shares
        behind = (shares / (current.taken + 1)).argmax(axis=2)[..., None]
        return np.asarray((behind == np.arange(shares.shape[2])) * (shares > 0), np.float64)

    def record(self, steps: Iterable[Any], *, cut_short: bool = False) -> None:
        """Count an episode: a (state, action, reward, next state) for each stage until its end.

        Record every episode, in the order of play, whatever policy played it. One with fewer
        steps than the horizon has terminated, unless it was `cut_short`.
        """
        known = self._setting.knowledge
        observed = known.reward_range if known.weight.any() else None
        log = read_steps(steps, self._states, self._actions, known.possible, observed, cut_short)
        self._setting.check(log, self._states, self._actions)
        cell = np.ravel_multi_index((log.stage, log.state, log.action), known.row.shape)
        self._round().taken.flat[cell] += 1
        arrivals = np.append(log.state[:1], log.next_state)
        self._pending.append(
            (np.append(known.row.size, cell), arrivals, np.append(0.0, log.reward))
        )
        if len(self._pending) == self._core.due:
            self._flush()

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON. An earlier file stays whole until the new one is."""
        save_json(path, self._saved())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Goes on exactly as the saved one would have."""
        try:
            saved = parse(SavedIdentifier, Path(path).read_bytes())
        except InputError as error:
            raise InputError(f"{path} holds no identifier. {error}") from None
        guess, support = (spec.build() if spec else None for spec in (saved.guess, saved.support))
        finder = cls(guess=guess, known_support=support or False, **saved.options)
        finder._core.progress = Progress(
            **{name: getattr(saved, name) for name in ("gap", "episodes", "attempts", "explored")},
            counts=_outcomes(saved.counts),
            policy=np.array(saved.policy),
            round=_round(saved.round) if saved.round else None,
        )
        return finder

    def __repr__(self) -> str:
        return f"Identifier(episodes={self.episodes}, gap={self.gap!r})"

    def _round(self) -> Round:
        for _ in self._core.plan():
            pass
        assert self._core.progress.round
        return self._core.progress.round

    def _flush(self) -> None:
        if self._pending:
            steps = map(np.concatenate, zip(*self._pending, strict=True))
            self._core.record(len(self._pending), *steps)
            self._pending.clear()

    def _saved(self) -> dict[str, Any]:
        self._flush()
        progress, (guess, support) = self._core.progress, self._mdps
        saved = vars(progress) | {"counts": [*progress.counts], "options": self._options}
        if current := progress.round:
            plan, shares, episodes = current.schedule
            saved["round"] = {
                "tests": [[*test] for test in plan.tests],
                **{name: getattr(current, name) for name in ("attempt", "played", "taken")},
                **{name: getattr(plan, name) for name in ("theta", "policy", "quota", "credit")},
                "shares": shares,
                "episodes": episodes,
                "samples": [*current.samples],
            }
        mdps = {"guess": guess, "support": support}
        saved |= {name: mdp and sparse_fields(mdp.table) for name, mdp in mdps.items()}
        return {"format": "phistar.Identifier", "version": 1, **saved}


def _outcomes(saved: tuple[Any, ...]) -> Outcomes:
    first, state = (np.array(one, np.int64) for one in saved[:2])
    return Outcomes(first, state, np.array(saved[2]), np.array(saved[3]))


def _round(saved: SavedRound) -> Round:
    policy, quota, credit = map(np.array, (saved.policy, saved.quota, saved.credit))
    plan = CheckPlan(policy, quota, saved.theta, credit, tuple(map(ReachTest._make, saved.tests)))
    schedule = Schedule(plan, np.array(saved.shares), saved.episodes)
    taken, samples = np.array(saved.taken), _outcomes(saved.samples)
    return Round(schedule, saved.attempt, saved.played, taken, samples)
