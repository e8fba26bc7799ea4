"""A generative model, scored as a model: the baseline of Kaufmann et al. (ALT 2021, section 6).

An episode is H draws. They go through all available triples, reachable or not, in a random order,
again and again; with pooled counts, through all pairs. So no two counts differ by more than 1.
"""

import numpy as np

from phistar.solvers.learners.algorithms.random_play import RandomPlay
from phistar.solvers.learners.loop import Phase, Phases, Place, rule
from phistar.solvers.learners.memory import Learner
from phistar.solvers.numerics.arrays import Ints
from phistar.solvers.numerics.compiled import inlined
from phistar.solvers.numerics.draws import uniform


class Generative(RandomPlay):
    name, title = "generative", "Generative model"

    def phases(self) -> Phases:
        self.restart()
        self.learner.begin()
        available = self.learner.cells["available"]
        yield Phase(_RULE, np.flatnonzero(available[: len(self.learner.rows)]))


@inlined
def _choose(learner: Learner, triples: Ints, step: int, s: int) -> Place:
    """One step of Fisher and Yates's shuffle."""
    state, (horizon, states, actions) = learner.registers[0], learner.cells.shape
    done = (state.episodes * horizon + step) % triples.size
    picked = done + int(uniform(state) * (triples.size - done))
    triples[done], triples[picked] = triples[picked], triples[done]
    node, a = divmod(triples[done], actions)
    pooled = learner.rows.shape[0] < horizon
    return step if pooled else node // states, node % states, a


_RULE = rule("generative", choose=_choose, jumps=True)
