"""Covering with high probability, by one fixed policy."""

from collections.abc import Sequence

import numpy as np

from phistar.solvers.mdp.log_visits import log_occupancy
from phistar.solvers.mdp.policies import as_policy, uniform_policy
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import EPISODES, Estimate, Plan, Refinement, quantity
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, of_kind
from phistar.solvers.measures.methods.binomial import BinomialCounts
from phistar.solvers.measures.methods.confident_search import confident_policies
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket


def _check(context: Context, proofs: Sequence[Proof]) -> Estimate:
    mdp, flows = context.mdp, of_kind(proofs, FLOW)
    policy = flows[0].numbers("policy", mdp.live_triples) if flows else uniform_policy(mdp)
    return _proved_by(context, policy)


@quantity(
    label="episodes to cover, with confidence",
    symbol=r"N_\delta(c)",
    kind="upper_bound",
    formula="a whole N with Σ P(Binomial(N, p_h^π(s,a)) < c_h(s,a)) ≤ δ, for the policy π found",
    meaning="This many episodes of its policy meet the whole target with probability at least 1−δ.",
    unit=EPISODES,
    source="A union bound over exact binomial tails",
    depends_on=("target", "delta"),
    needs_solver=True,
    searched=True,
    default=False,
    check=_check,
)
def coverage_confident(context: Context) -> Plan:
    needed, delta = _needed(context), context.inputs.delta
    if not needed.any():
        yield Refinement((), lambda: _check(context, ()))
        return
    steps = confident_policies(context.mdp, needed, delta, context.deadline)
    search = context.task(("confident", delta, *context.key(needed)), steps, factorises=True)
    yield Refinement((search,), lambda: _proved_by(context, search.latest))


def _needed(context: Context) -> Floats:
    """Counts are whole. As 0 < W ≤ 1, a proportional target needs one visit."""
    return np.ceil(context.target.weights)


def _proved_by(context: Context, policy: Floats) -> Estimate:
    """The one source of the number. A tail only grows as p falls, so p is rounded down."""
    mdp, needed = context.mdp, _needed(context)
    wanted, episodes = needed > 0, 0.0
    if wanted.any():
        chance = np.exp(log_occupancy(mdp, as_policy(mdp.network, policy)).low[wanted])
        episodes = BinomialCounts(chance, needed[wanted], context.inputs.delta).least_episodes()
    return Estimate(
        Bracket(0.0, episodes), proofs=lambda: [Proof(FLOW, {"policy": policy})], policy=policy
    )
