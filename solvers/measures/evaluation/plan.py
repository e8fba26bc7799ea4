"""How a quantity is declared, and how it says what it needs.

A quantity's function is a generator of refinements. Each names the tasks that it waits for, and can
read a true bracket off them at any moment. The generator resumes once they are done, and its last
refinement gives the result.

A certificate is the proofs of an estimate, and the rule that combines them: the quantity's `check`,
or else its own plan, run again with the proofs in the solvers' place.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from phistar.solvers.flow.certificate import FlowBracket
from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs, Triple
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, of_kind, proved_flow
from phistar.solvers.measures.evaluation.results import Certificate, Details, Kind
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.numerics.bracket import ONE, Bracket

_QUICK_PASS = 2e6  # entries of a pass that can still be made once the time is up

EPISODES = "episodes"
IN_EXPECTATION = "episodes, to meet the target in expectation and not with high probability"
RATIO = "a ratio of visit probabilities"
REWARD = "reward"
PER_LOG = "a factor of log(1/δ) without constants, not a number of episodes"
RATE = "a rate without constants or logarithms, not a number of episodes"

SCALED_EPSILON = "ε = {:.6g}, for rewards scaled to [0, 1]"
ACTIVE_COVERAGE = (
    "Al-Marjani, Tirinzoni and Kaufmann, Active Coverage for PAC Reinforcement Learning, COLT 2023"
)


@dataclass(frozen=True, eq=False)
class Estimate(Details):
    """What is known of a quantity so far."""

    bracket: Bracket
    terms: Mapping[str, Bracket] = field(default_factory=dict)  # they add up to the quantity
    why_open: str | None = None  # the reason to give if the final bracket is not closed


class Refinement(NamedTuple):
    tasks: Sequence[Task[Any]]
    read: Callable[[], Estimate]

    def mapped(self, change: Callable[[Estimate], Estimate]) -> "Refinement":
        return Refinement(self.tasks, lambda: change(self.read()))


class Demand(NamedTuple):
    """A quantity that is factor·φ*(target). The factor's width carries the target's error."""

    target: Target
    factor: Bracket = ONE


Plan = Iterator[Refinement]
DemandPlan = Generator[Refinement, None, Demand]
ProofCheck = Callable[[Context, Sequence[Proof]], Estimate]
_Flow = tuple[Task[FlowBracket], Callable[[], FlowBracket]]  # and how to read it


class NotApplicable(Exception):
    """The message names the assumption that fails."""


class Infinite(Exception):
    def __init__(self, reason: str, witness: Triple) -> None:
        super().__init__(reason)
        self.witness = witness


@dataclass(frozen=True, kw_only=True)
class Quantity:
    name: str
    function: Callable[[Context], Plan]
    label: str  # a few words, for a table or a figure
    symbol: str  # as the papers write it: mathematics that both LaTeX and matplotlib can set
    formula: str
    meaning: str
    unit: str
    source: str
    kind: Kind = "coefficient"
    assumptions: str = ""
    assumes: Callable[[Inputs], str] | None = None  # a few words, to stand beside the number
    depends_on: tuple[str, ...] = ()  # "rewards", and fields of `Inputs`
    demand: Callable[[Context], DemandPlan] | None = None  # if it is one φ*
    needs_solver: bool = False  # it runs a flow solver or a search
    instant: bool = False  # it needs no pass over the MDP
    least: float = 0.0  # its lower end before any work
    at_most: Mapping[str, int] = field(default_factory=dict)  # it is ≤ H^power times each of these
    rival: bool = False  # the rivals' costs for one task are compared with each other
    rests_on_guarantee: bool = False  # it says nothing of a run that gave up being (ε,δ)-PAC
    check: ProofCheck | None = None  # the estimate that proofs give, with no solver and no search
    searched: bool = False  # a bound that a search found, with one end; a better one may exist
    estimated: bool = False  # an upper end that trials confirm at a stated confidence
    pooled: bool = False  # its target counts the visits of all stages together
    default: bool = True  # it is computed when no quantity is named
    worst_case: bool = False  # a formula in little more than the MDP's size


def quantity(**fields: Any) -> Callable[[Callable[[Context], Plan]], Quantity]:
    """Declares a quantity under its function's name."""
    return lambda function: Quantity(name=function.__name__, function=function, **fields)


def flow_quantity(**fields: Any) -> Callable[[Callable[[Context], DemandPlan]], Quantity]:
    """Declares a quantity that is one φ*, under the name of the function that gives its demand."""
    return lambda demand: Quantity(
        name=demand.__name__, function=flow_plan(demand), demand=demand, needs_solver=True, **fields
    )


def flow_plan(demand: Callable[[Context], DemandPlan]) -> Callable[[Context], Plan]:
    def function(context: Context) -> Plan:
        yield solving(context, (yield from demand(context)))

    return function


def solving(context: Context, demand: Demand, kind: str = FLOW) -> Refinement:
    """One φ*. Where the context brings proofs, the one of this kind stands in for the solver."""
    target = demand.target
    posed, factor = target.simplified(context.mdp), demand.factor
    if target.error:
        factor *= ONE.widened(target.error)
    # Multiples of a target of zeros and ones share one solve.
    if target.top not in (0, 1) and ((target.weights == target.top) | (target.weights == 0)).all():
        posed = Target(target.weights / target.top, posed.proportional)
        factor *= Bracket(target.top, target.top)
    task, latest = (
        _solved(context, posed) if context.proofs is None else _proved(context, posed, kind)
    )

    def read() -> Estimate:
        found = latest()
        return Estimate(
            Bracket(found.lower, found.upper) * factor,
            certificate=Certificate(target, demand.factor, found.policy, found.prices),
            proofs=lambda: [Proof(kind, {"policy": found.policy, "prices": found.prices})],
            policy=found.policy,
        )

    return Refinement((task,), read)


def _solved(context: Context, target: Target) -> _Flow:
    """Equal problems share their task."""
    mdp, shared = context.mdp, context.workspace.shared
    key = target.proportional, *context.key(target.weights)
    # Uniform play's bracket adds up to a third to a solve, and only one that stays open needs it.
    at_once = mdp.pass_work(mdp.live_triples) > _QUICK_PASS
    task = shared(("flow", *key), lambda: Task(context.narrow(target, at_once), factorises=True))

    def latest() -> FlowBracket:
        if (found := task.latest).closed(context.tolerance) or at_once:
            return found
        return shared(("opening", *key), lambda: next(context.narrow(target))) & found

    return task, latest


def _proved(context: Context, target: Target, kind: str) -> _Flow:
    """Without a proof, uniform play's bracket."""
    proofs = of_kind(context.proofs or (), kind)
    found = (
        proved_flow(context.mdp, target, target, proofs[0])
        if proofs
        else next(context.narrow(target))
    )
    return Task(iter([found])), lambda: found


def as_part(part: Quantity, context: Context) -> Plan:
    """The plan of a quantity that is one φ*, for another, whose proofs file it under its name."""

    def renamed(proofs: Iterable[Proof], old: str, new: str) -> list[Proof]:
        return [Proof(new, proof.arrays) for proof in of_kind(proofs, old)]

    given = context.proofs and renamed(context.proofs, part.name, FLOW)
    for refinement in part.function(replace(context, proofs=given)):
        yield refinement.mapped(
            lambda found: Estimate(
                found.bracket, proofs=lambda: renamed(found.proofs(), FLOW, part.name)
            )
        )


def settled(bracket: Bracket, note: str | None = None) -> Refinement:
    return Refinement((), lambda: Estimate(bracket, note=note))


def check_inputs(declared: Quantity, context: Context) -> None:
    """Raises what follows from the inputs that a quantity depends on."""
    if "rewards" in declared.depends_on and context.mdp.table.reward is None:
        raise NotApplicable("It needs rewards, and the MDP has none.")
    if declared.pooled and context.inputs.pooled_target is None:
        raise NotApplicable("It needs a target that is a number or [s][a].")
    if "target" in declared.depends_on and context.inputs.pooled_only and not declared.pooled:
        raise NotApplicable("It counts visits stage by stage, so it needs collected as [h][s][a].")
    witness = context.inputs.unreachable_target
    if "target" in declared.depends_on and witness is not None:
        raise Infinite(
            f"The target asks for visits to {witness.name(context.mdp)}, which no policy reaches.",
            witness,
        )
