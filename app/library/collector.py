"""`phistar.Collector`."""

import os
import secrets
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from phistar.app.core.analysis_inputs import read_amounts, read_pooled_target, read_target
from phistar.app.library.analysis import check_call
from phistar.app.library.saving import save_json, saved_order
from phistar.app.schema.collector import CollectorState, SavedCollector
from phistar.app.schema.parsing import parse, validated
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.cells import check_counts, read_cells
from phistar.solvers.inputs.trajectories import TrajectoryReader
from phistar.solvers.learners.collecting import CollectingPolicies
from phistar.solvers.mdp.by_triple import to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats


class Collector:
    """Plans each next episode from the visits so far, until they meet a target.

        collector = phistar.Collector(mdp, target=1)
        while not collector.done:
            collector.record(play(env, collector.policy()))

    `target` and `collected` are as in `phistar.analyze`. With `pooled`, visits to (s,a) count at
    any stage. `seed` breaks ties; None draws one.
    """

    def __init__(
        self,
        mdp: MDP,
        target: Any = 1,
        *,
        collected: Any = None,
        pooled: bool = False,
        seed: int | None = 0,
    ) -> None:
        check_call("Collector", mdp, {})
        seed = secrets.randbits(64) if seed is None else seed
        if collected is not None:
            for warning in check_counts(mdp, read_cells(mdp, collected, "collected")):
                warnings.warn(warning, stacklevel=2)
        given = {"target": target, "collected": collected, "pooled": pooled, "seed": seed}
        self._begin(mdp, given | {"episodes": 0})

    def _begin(self, mdp: MDP, state: dict[str, Any]) -> None:
        target, collected = state["target"], state["collected"]
        checked = validated(CollectorState, state | {"target": None, "collected": None})
        self._pooled, self._seed, self._episodes = checked.pooled, checked.seed, checked.episodes
        self._mdp = mdp
        self._policies = CollectingPolicies(mdp, self._pooled)
        self._reader = TrajectoryReader(mdp)
        self._collected = _read_collected(mdp, collected, self._pooled)
        self._missing = np.ceil(_read_missing(mdp, target, self._collected, self._pooled))
        amounts, proportional = read_amounts(mdp, target)
        self._target = target if proportional else amounts.tolist()

    @property
    def done(self) -> bool:
        return not self._missing.any()

    @property
    def episodes(self) -> int:
        """How many have been recorded."""
        return self._episodes

    @property
    def collected(self) -> Floats:
        """The visits so far, `[h][s][a]`, or `[s][a]` if pooled. `phistar.analyze` takes them."""
        return self._collected.copy()

    @property
    def missing(self) -> Floats:
        """The visits still to make, in the same shape."""
        return self._missing.copy()

    def policy(self) -> Floats:
        """Probabilities `[h][s][a]` for the next episode. They change only with `record`."""
        random = np.random.default_rng([self._seed, self._episodes])
        return self._policies.towards(self._missing, random)

    def record(self, trajectory: Iterable[Any], *, cut_short: bool = False) -> None:
        """Count an episode of any policy: a (state, action) for each stage, by number or name.

        One that the MDP makes impossible raises `phistar.InputError`, and is not counted. That
        includes one that ends where no episode can, unless it was `cut_short`.
        """
        cells = self._reader.read(trajectory, cut_short)[-self._missing.ndim :]
        np.add.at(self._collected, cells, 1)
        np.subtract.at(self._missing, cells, 1)
        self._missing[cells] = np.maximum(self._missing[cells], 0)
        self._episodes += 1

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, with the MDP's names. An earlier file stays whole until the new one is."""
        table = self._mdp.table
        names = {"states": table.state_names, "actions": table.action_names}
        save_json(
            path, {"format": "phistar.Collector", "version": 2, **names, "state": self._state()}
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], mdp: MDP) -> Self:
        """Goes on as the saved collector would have. States and actions are matched by name."""
        check_call("Collector.load", mdp, {})
        try:
            saved = parse(SavedCollector, Path(path).read_bytes())
            states = saved_order(saved.states, mdp.table.state_names)
            actions = saved_order(saved.actions, mdp.table.action_names)
            state = dict(saved.state)
            for name in ("target", "collected"):
                if isinstance(state[name], list):
                    state[name] = read_cells(mdp, state[name], name)[..., states, :][..., actions]
            collector = cls._resumed(mdp, state)
        except InputError as error:
            raise InputError(f"{path} holds no collector for this MDP. {error}") from None
        for warning in check_counts(mdp, collector._collected, strict=False):
            warnings.warn(warning, stacklevel=2)
        return collector

    def __reduce__(self) -> tuple[Any, ...]:
        return self._resumed, (self._mdp, self._state())

    def __repr__(self) -> str:
        return f"Collector(episodes={self._episodes}, missing visits={self._missing.sum():.15g})"

    def _state(self) -> dict[str, Any]:
        return {
            "target": self._target,
            "collected": self._collected,
            "pooled": self._pooled,
            "seed": self._seed,
            "episodes": self._episodes,
        }

    @classmethod
    def _resumed(cls, mdp: MDP, state: dict[str, Any]) -> Self:
        collector = cls.__new__(cls)
        collector._begin(mdp, state)
        return collector


def _read_collected(mdp: MDP, collected: Any, pooled: bool) -> Floats:
    if collected is None:
        collected = np.zeros((mdp.horizon, mdp.states, mdp.actions))
    counts = read_cells(mdp, collected, "collected")
    if counts.ndim == 2 and not pooled:
        raise InputError("collected is [s][a], which needs pooled=True. Or give it as [h][s][a].")
    return counts.sum(axis=0) if pooled and counts.ndim == 3 else np.array(counts, order="C")


def _read_missing(mdp: MDP, target: Any, counts: Floats, pooled: bool) -> Floats:
    if pooled:
        lacking = read_pooled_target(mdp, target, counts)
        if lacking is None:
            raise InputError("With pooled=True, target must be a number or [s][a].")
        return np.asarray(to_dense(mdp, lacking).max(axis=0))
    missing, unreachable = read_target(mdp, target, counts)
    if unreachable is not None:
        raise InputError(
            f"target asks for visits to {unreachable.name(mdp)}, which no policy reaches. Give it "
            "0 there, or give target as a number or [s][a]."
        )
    return to_dense(mdp, missing.weights)
