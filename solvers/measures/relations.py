"""What follows from several quantities together."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.plan import Estimate
from phistar.solvers.measures.evaluation.results import Comparison
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.bracket import ONE, ZERO, Bracket

_RIVALS = tuple(name for name, declared in QUANTITIES.items() if declared.rival)
_ASCENDING = tuple(
    TopologicalSorter({name: q.at_most for name, q in QUANTITIES.items()}).static_order()
)[::-1]


def tightened(mdp: MDP, brackets: Mapping[str, Bracket]) -> dict[str, Bracket]:
    """Narrowed along the known inequalities. A bracket that has a certificate keeps to it.

    What is only estimated neither narrows another bracket nor is narrowed.
    """
    result = dict(brackets)
    # From the smallest quantity up, so that lower ends travel along a chain.
    for small in filter(result.__contains__, _ASCENDING):
        for large, power in QUANTITIES[small].at_most.items():
            if large in result and not (QUANTITIES[small].estimated or QUANTITIES[large].estimated):
                scale = Bracket.of(mdp.horizon**power)
                if not QUANTITIES[small].demand:
                    result[small] &= Bracket(0.0, (result[large] * scale).upper)
                if not QUANTITIES[large].demand and scale == ONE:
                    result[large] &= Bracket(result[small].lower, result[large].upper)
    return result


def compare(estimates: Mapping[str, Estimate]) -> Comparison | None:
    rivals = {name: estimates[name] for name in _RIVALS if name in estimates}
    if len(rivals) < 2:
        return None
    candidates = _may_be_least({name: found.bracket for name, found in rivals.items()})
    among = f"Of {_listed(tuple(rivals), 'and')}"
    smallest = None if candidates[1:] else candidates[0]
    summary = (
        f"{among}, {_listed(candidates, '')} has the smallest factor of log(1/δ)."
        if smallest
        else f"{among}, the brackets cannot tell whether {_listed(candidates, 'or')} is smallest."
    )
    caveat = _lower_order_caveat(rivals, candidates)
    summary = f"{summary} {caveat}" if caveat else summary
    return Comparison(tuple(rivals), smallest, candidates, summary, caveat)


def warnings(estimates: Mapping[str, Estimate]) -> tuple[str, ...]:
    return tuple(
        f"The lower-order term of {name} is larger than its leading term: at this ε the leading "
        "term understates the theorem's bound."
        for name, found in estimates.items()
        if found.lower_order and found.lower_order.lower > found.bracket.upper
    )


def _may_be_least(brackets: Mapping[str, Bracket]) -> tuple[str, ...]:
    ceiling = min(bracket.upper for bracket in brackets.values())
    return tuple(name for name, bracket in brackets.items() if bracket.lower <= ceiling)


def _lower_order_caveat(rivals: Mapping[str, Estimate], candidates: tuple[str, ...]) -> str | None:
    whole = {name: found.bracket + (found.lower_order or ZERO) for name, found in rivals.items()}
    then = _may_be_least(whole)
    if then == candidates:
        return None
    burdened = _listed(tuple(name for name, found in rivals.items() if found.lower_order), "and")
    change = "may change" if set(then) & set(candidates) else "changes"
    return (
        f"The lower-order term of {burdened} {change} the winner: with it, "
        f"{_listed(then, 'or')} is smallest."
    )


def _listed(names: tuple[str, ...], conjunction: str) -> str:
    *others, last = (QUANTITIES[name].label for name in names)
    return f"{', '.join(others)} {conjunction} {last}" if others else last
