"""A stage's lower end, from a mix of policies that are each made again by one pass.

A policy is the best response to a price on the gap and to rewards: a weak `base` that all share,
and a few of its own, whose triples a proof calls `aims` and whose logarithms `strengths`. The base
is irregular, so that actions tie only where they lead to the same visits. Each triple also has a
*single* column, which holds only what `attained` says.
"""

from collections.abc import Generator

import numpy as np

from phistar.solvers.flow.design import dual_bound
from phistar.solvers.mdp.budget import DEAREST
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted
from phistar.solvers.measures.methods.deterministic import MOST_POLICIES
from phistar.solvers.measures.methods.pedel.stage import Stage, mixing_weights
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.lanes import LANES

KIND = "mix"
_LOG_UNITS = 10  # in the logarithm of a reward, which is kept as a whole number
_LARGEST_LOG = 4000
BLOCK = 2 * LANES  # policies in one step


def log_rewards(rewards: Floats) -> Ints:
    logs = np.round(_LOG_UNITS * np.log(rewards + 1e-300))
    return np.asarray(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG), np.int64)


def policy_rewards(base: Floats, triples: Ints, logs: Ints) -> Floats:
    """The rewards of each policy, by triple of the stage."""
    rewards = np.zeros((len(triples), base.size))
    np.put_along_axis(rewards, triples, np.exp(logs / _LOG_UNITS), axis=1)
    return rewards + base


def prove_mix(stage: Stage, proof: Proof) -> Generator[None, None, Bracket]:
    """Pauses after each block of policies."""
    made_for = stage.origin(proof)
    size = made_for.size
    gap_prices = proof.numbers("gap_prices", None, most=DEAREST)
    if gap_prices.size > MOST_POLICIES:
        raise Refuted(f"Its mix proof has more than {MOST_POLICIES:,} policies.")
    triples = proof.indices("aims", gap_prices.size, None, below=size)
    logs = proof.indices("strengths", *triples.shape, least=-_LARGEST_LOG, below=_LARGEST_LOG + 1)
    base, prices = proof.numbers("base", size, most=1e200), proof.numbers("prices", size)
    singles, weights = np.split(mixing_weights(proof, "weights", size + gap_prices.size), [size])

    mix = stage.inherited(made_for, singles) * np.square(stage.problem.attained[stage.triples])
    for begin in range(0, weights.size, BLOCK):
        block = slice(begin, begin + BLOCK)
        rewards = stage.inherited(made_for, policy_rewards(base, triples[block], logs[block]))
        mix += weights[block] @ stage.columns(rewards, gap_prices[block])[0]
        yield
    return stage.proven(dual_bound(mix, stage.inherited(made_for, prices), stage.best_value))
