"""Reading an episode that the user played, and checking that the MDP allows it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.axes import axes_of
from phistar.solvers.mdp.by_triple import to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Ints

_FORM = "A trajectory is a list of (state, action), one for each stage until the episode ends."


class TrajectoryReader:
    def __init__(self, mdp: MDP) -> None:
        self._mdp, self._axes = mdp, axes_of(mdp.table)
        self._triple = to_dense(mdp, np.arange(1.0, mdp.live_triples + 1)).astype(np.int64) - 1

    def read(self, trajectory: Iterable[Any], cut_short: bool) -> tuple[Ints, Ints, Ints]:
        """Its stages, states and actions, from 0. Raises if it has probability 0."""
        mdp = self._mdp
        try:
            steps = [(state, action) for state, action in trajectory]
        except (TypeError, ValueError):
            raise InputError(_FORM) from None
        if len(steps) > mdp.horizon:
            raise InputError(
                f"{_FORM} This has {len(steps):,} steps, but the horizon is {mdp.horizon:,}."
            )
        states = np.array([self._axes["s"].index(s, "a trajectory") for s, _ in steps], np.int64)
        actions = np.array([self._axes["a"].index(a, "a trajectory") for _, a in steps], np.int64)
        stages = np.arange(len(steps))
        triples = self._triple[stages, states, actions]
        rows = mdp.triple_row[triples]
        wrong = triples < 0
        wrong[1:] |= ~mdp.has_outcome(rows[:-1], mdp.network.site[mdp.triple_node[triples[1:]]])
        if wrong.any():
            raise _impossible(self._fault(states, actions, int(wrong.argmax())))
        may_end = mdp.ending[rows[-1]] if steps else mdp.table.start_lost
        if not (len(steps) == mdp.horizon or may_end or cut_short):
            raise _impossible(
                f"it ends after {len(steps):,} of {mdp.horizon:,} steps, where no episode can. If "
                "it was interrupted, record it with cut_short=True"
            )
        return stages, states, actions

    def _fault(self, states: Ints, actions: Ints, stage: int) -> str:
        table, state = self._mdp.table, states[stage]
        place = f"{table.name_state(state)} at {table.name_stage(stage)}"
        live = self._triple[stage, state] >= 0
        if live.any() and not live[actions[stage]]:
            return f"{table.name_action(actions[stage])} is not available in {place}"
        if stage == 0:
            return f"no episode starts in {table.name_state(state)}"
        return (
            f"{table.name_action(actions[stage - 1])} in {table.name_state(states[stage - 1])} "
            f"does not lead on to {place}. If the episode ended there, leave that step out"
        )


def _impossible(reason: str) -> InputError:
    return InputError(
        f"The trajectory is impossible under the model, and was not counted: {reason}."
    )
