"""What proofs establish of a quantity, with no solver and no search."""

import decimal
from collections.abc import Callable
from dataclasses import replace

from phistar.solvers.measures.conclusions import Outcome
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    Estimate,
    Infinite,
    NotApplicable,
    Plan,
    Quantity,
    check_inputs,
)
from phistar.solvers.numerics import clock


def recheck(
    declared: Quantity, context: Context, on_the_way: Callable[[Estimate], None] = lambda _: None
) -> Outcome:
    """From the context's proofs. Raises `Refuted` if one of them is malformed."""
    assert context.proofs is not None
    try:
        with decimal.localcontext(decimal.Context()):
            check_inputs(declared, context)
            if declared.check is None:
                return _follow(declared.function(context), context.deadline, on_the_way)
            # A plan says before its first refinement if the quantity is infinite or does not apply.
            next(declared.function(replace(context, proofs=None)))
            return declared.check(context, context.proofs)
    except (Infinite, NotApplicable) as verdict:
        return verdict.with_traceback(None)


def _follow(plan: Plan, deadline: float, on_the_way: Callable[[Estimate], None]) -> Estimate:
    """Runs a plan to its end or the deadline, and tells what each refinement ends with."""
    for refinement in plan:
        for task in refinement.tasks:
            if not task.done and clock.now() < deadline:
                task.run(deadline, deadline)
        on_the_way(found := refinement.read())
        if not all(task.done for task in refinement.tasks):
            break
    return found
