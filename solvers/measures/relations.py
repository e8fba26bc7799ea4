"""What follows from several quantities together."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.plan import Estimate
from phistar.solvers.measures.evaluation.results import Comparison
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.bracket import ONE, Bracket

_RIVALS = tuple(name for name, declared in QUANTITIES.items() if declared.rival)
_ASCENDING = tuple(
    TopologicalSorter({name: q.at_most for name, q in QUANTITIES.items()}).static_order()
)[::-1]


def tightened(mdp: MDP, brackets: Mapping[str, Bracket]) -> dict[str, Bracket]:
    """Narrowed along the known inequalities. A bracket that has a certificate keeps to it."""
    result = dict(brackets)
    # From the smallest quantity up, so that lower ends travel along a chain.
    for small in _ASCENDING:
        for large, power in QUANTITIES[small].at_most.items():
            if small in result and large in result:
                scale = Bracket.of(mdp.horizon**power)
                if not QUANTITIES[small].demand:
                    result[small] &= Bracket(0.0, (result[large] * scale).upper)
                if not QUANTITIES[large].demand and scale == ONE:
                    result[large] &= Bracket(result[small].lower, result[large].upper)
    return result


def compare(brackets: Mapping[str, Bracket]) -> Comparison | None:
    compared = tuple(name for name in _RIVALS if name in brackets)
    if len(compared) < 2:
        return None
    ceiling = min(brackets[name].upper for name in compared)
    candidates = tuple(name for name in compared if brackets[name].lower <= ceiling)
    among = f"Of {_listed(compared, 'and')}"
    if len(candidates) > 1:
        summary = (
            f"{among}, the brackets cannot tell whether {_listed(candidates, 'or')} is smallest."
        )
        return Comparison(compared, None, candidates, summary)
    summary = f"{among}, {QUANTITIES[candidates[0]].label} has the smallest factor of log(1/δ)."
    return Comparison(compared, candidates[0], candidates, summary)


def warnings(estimates: Mapping[str, Estimate]) -> tuple[str, ...]:
    return tuple(
        f"The lower-order term of {name}, at least {found.lower_order.lower:.3g}, is larger than "
        f"its leading term, at most {found.bracket.upper:.3g}: at this ε the leading term "
        "understates the theorem's bound."
        for name, found in estimates.items()
        if found.lower_order and found.lower_order.lower > found.bracket.upper
    )


def _listed(names: tuple[str, ...], conjunction: str) -> str:
    *others, last = (QUANTITIES[name].label for name in names)
    return f"{', '.join(others)} {conjunction} {last}"
