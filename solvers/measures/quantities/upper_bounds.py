"""Episodes within which a plan made for this very MDP proves a policy ε-optimal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from phistar.solvers.evidence.check import CheckPlan, ReachTest
from phistar.solvers.evidence.knowledge import Knowledge, model_of
from phistar.solvers.evidence.scheduler import AFFORDABLE_TESTS, MOST_EPISODES, EpisodeScheduler
from phistar.solvers.evidence.trials import ATTEMPTS, Schedule, confirm
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import (
    EPISODES,
    Estimate,
    NotApplicable,
    Plan,
    Quantity,
    Refinement,
)
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted, of_kind
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket

UPPER_END = {"bpi_lower_bound": "bpi_upper_bound", "noisy_bpi_lower_bound": "noisy_bpi_upper_bound"}

_PLAN = "plan"
# In entries that one trial reads.
_QUICK, _BY_DEFAULT, _MOST = 10_000, 30_000, 15_000_000
_TESTED_ONCE = 1_000_000  # backups for the tests, where known transitions need them only once
_EXHAUSTIVE = 30  # times as many
_NOTE = (
    "It is a quantile, where the lower bound is a mean: the plan passes within this many episodes "
    "at least nine times in ten, which trials confirm at a confidence of 1 − 1e-6."
)


def _by_planning(name: str, noisy: bool, **given: Any) -> Quantity:
    def plan(context: Context) -> Plan:
        mdp, inputs = context.mdp, context.inputs
        _check_applies(mdp, inputs, noisy)
        if (work := _work(mdp)) > (_MOST if inputs.named else _BY_DEFAULT):
            advice = " for the default answer. Name it to get the number" * (work <= _MOST)
            yield Refinement(
                (), lambda: Estimate(UNKNOWN, why_open=f"The MDP is too large{advice}.")
            )
            return
        if noisy:
            yield Refinement((context.reaching.exact,), lambda: Estimate(UNKNOWN))
        told = inputs.pooled_counts, inputs.known_support, inputs.sigma * noisy
        key = name, inputs.epsilon, inputs.delta, inputs.exhaustive, *told
        task = context.task(key, _search(mdp, inputs, noisy))
        yield Refinement((task,), lambda: task.latest)

    def check(context: Context, proofs: Sequence[Proof]) -> Estimate:
        _check_applies(context.mdp, context.inputs, noisy)
        if not (plans := of_kind(proofs, _PLAN)) or _work(context.mdp) > _MOST:
            return Estimate(UNKNOWN)
        for found in _confirmed(context.mdp, context.inputs, noisy, plans[0]):
            if found or clock.now() > context.deadline:
                return found or Estimate(UNKNOWN)
        raise Refuted("Its plan passes too few of its trials.")

    def assumes(inputs: Inputs) -> str:
        told = f"rewards; {'known' if inputs.known_support else 'unknown'} support"
        pooled = f"counts {'' if inputs.pooled_counts else 'not '}pooled"
        return f"a plan for this MDP, told the {'transitions' if noisy else told}; {pooled}"

    return Quantity(
        name=name,
        function=plan,
        kind="upper_bound",
        formula="the episodes after which μ·G + log(1/δ)/θ ≤ ε in nine trials of ten",
        unit=EPISODES,
        source="This project's manual; no person has reviewed the construction",
        assumptions="The plan is made from the true MDP. Its stopping rule is right with "
        "probability 1−δ on every MDP that the learner cannot rule out.",
        needs_solver=True,
        estimated=True,
        check=check,
        assumes=assumes,
        **given,
    )


def _check_applies(mdp: MDP, inputs: Inputs, noisy: bool) -> None:
    if not all(1e-50 < size < 1e50 for size in (inputs.epsilon, mdp.reward_scale, inputs.sigma)):
        raise NotApplicable("It needs ε, σ and the rewards' scale between 1e-50 and 1e50.")


def is_quick(mdp: MDP) -> bool:
    return _work(mdp) <= _QUICK


def _work(mdp: MDP) -> float:
    """Declared cells count too, as plans are dense."""
    stages = mdp.horizon if mdp.table.stage is None else 1
    declared = stages * mdp.table.next_state.size + mdp.horizon * mdp.states * mdp.actions
    return max(mdp.pass_work(mdp.live_triples), declared / 2)


def _knowledge(mdp: MDP, inputs: Inputs, noisy: bool) -> Knowledge:
    return Knowledge.of(mdp, inputs.pooled_counts, inputs.known_support, inputs.sigma * noisy)


def _search(mdp: MDP, inputs: Inputs, noisy: bool) -> Iterator[Estimate]:
    yield (unknown := Estimate(UNKNOWN))
    given = _knowledge(mdp, inputs, noisy), model_of(mdp), inputs.epsilon, inputs.delta
    scheduler, quick = EpisodeScheduler(*given, np.random.default_rng(0)), is_quick(mdp)
    room = (_TESTED_ONCE if noisy else AFFORDABLE_TESTS) * (_EXHAUSTIVE if inputs.exhaustive else 1)
    tested = scheduler.test_work <= room
    if not (free := scheduler.without_episodes()):
        yield from (unknown for _ in scheduler.optimise(90 if quick else 60, tested))
        yield from (unknown for _ in scheduler.calibrate(32 if quick else 12))
    for attempt in range(ATTEMPTS):
        if not free:
            yield from (unknown for _ in scheduler.secure_tests())
            scheduler.episodes *= 1 + (0.02 if quick else 0.05) * 2**attempt
            if not scheduler.feasible:
                break
        for found in _confirmed(mdp, inputs, noisy, _as_proof(free or scheduler.schedule())):
            yield found or unknown
        if found:
            return
    yield Estimate(UNKNOWN, why_open=f"No plan was found within {MOST_EPISODES:.0e} episodes.")


def _confirmed(mdp: MDP, inputs: Inputs, noisy: bool, proof: Proof) -> Iterator[Estimate | None]:
    """The one source of the number. It is the last that is yielded, or None if trials fail."""
    knowledge = _knowledge(mdp, inputs, noisy)
    schedule = _from_proof(knowledge, proof)
    made = yield from confirm(knowledge, model_of(mdp), schedule, inputs.epsilon, inputs.delta)
    yield made and Estimate(
        Bracket(0.0, float(schedule.episodes)),
        note=_NOTE,
        trials=made[0],
        passes=made[1],
        proofs=lambda: [proof],
    )


def _as_proof(schedule: Schedule) -> Proof:
    plan, shares, episodes = schedule
    arrays: dict[str, Any] = {
        "episodes": episodes,
        "theta": plan.theta,
        "recommended": plan.policy,
        "quota": plan.quota[:-1].reshape(shares.shape).astype(np.int64),
        "credit": plan.credit,
        "shares": shares,
        "tests": np.reshape(plan.tests, (-1, 4)),
    }
    return Proof(_PLAN, {name: np.asarray(array) for name, array in arrays.items()})


def _from_proof(knowledge: Knowledge, proof: Proof) -> Schedule:
    available, most = knowledge.row >= 0, int(MOST_EPISODES) + 1
    (horizon, states, actions) = shape = available.shape
    policy = proof.indices("recommended", horizon, states, below=actions)
    shares, acts = proof.numbers("shares", *shape, most=1.0), available.any(axis=2)
    chosen = np.take_along_axis(available, policy[..., None], axis=2)[..., 0]
    if (chosen != acts).any() or (np.abs((shares * available).sum(axis=2) - acts) > 1e-13).any():
        raise Refuted("Its plan does not choose among the available actions.")
    tests = [ReachTest(int(h), int(s), *rest) for h, s, *rest in proof.numbers("tests", None, 4)]
    for test in tests:
        if not (test.stage < horizon and test.state < states and min(test[2:]) > 1e-100):
            raise Refuted("One of its plan's tests is out of range.")
    plan = CheckPlan(
        policy=policy,
        quota=np.append(proof.indices("quota", *shape, below=horizon * most), 0.0),
        theta=float(proof.numbers("theta", least=1e-100, most=1e100)),
        credit=proof.numbers("credit", *shape, most=1e50),
        tests=tuple(tests),
    )
    return Schedule(plan, shares * available, int(proof.indices("episodes", below=most)))


bpi_upper_bound = _by_planning(
    "bpi_upper_bound",
    noisy=False,
    label="upper bound, unknown transitions",
    symbol=r"U_{\mathrm{BPI}}",
    meaning="Within this many episodes, a plan made for this MDP proves a policy ε-optimal with "
    "probability 1−δ, from these known mean rewards and its own samples of the transitions.",
    depends_on=("rewards", "epsilon", "delta", "exhaustive", "pooled_counts", "known_support"),
)

noisy_bpi_upper_bound = _by_planning(
    "noisy_bpi_upper_bound",
    noisy=True,
    label="upper bound, noisy rewards",
    symbol=r"U_{\mathrm{noisy}}",
    meaning="Within this many episodes, a plan made for this MDP proves a policy ε-optimal with "
    "probability 1−δ, from the transitions and its own Gaussian rewards of deviation σ.",
    depends_on=("rewards", "epsilon", "delta", "sigma", "exhaustive", "pooled_counts"),
)
