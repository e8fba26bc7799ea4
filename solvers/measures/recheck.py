"""What proofs establish of a quantity, with no solver and no search."""

import decimal
from collections.abc import Callable
from dataclasses import replace

from phistar.solvers.measures.conclusions import Outcome
from phistar.solvers.measures.evaluation.plan import (
    Estimate,
    Infinite,
    NotApplicable,
    Plan,
    Quantity,
    check_inputs,
)
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.numerics import clock


def recheck(
    declared: Quantity, question: Question, on_the_way: Callable[[Estimate], None] = lambda _: None
) -> Outcome:
    """From the question's proofs. Raises `Refuted` if one of them is malformed."""
    assert question.proofs is not None
    try:
        with decimal.localcontext(decimal.Context()):
            check_inputs(declared, question)
            if declared.check is None:
                return _follow(declared.function(question), question.deadline, on_the_way)
            # A plan says before its first phase if the quantity is infinite or does not apply.
            next(declared.function(replace(question, proofs=None)))
            return declared.check(question, question.proofs)
    except (Infinite, NotApplicable) as verdict:
        return verdict.with_traceback(None)


def _follow(plan: Plan, deadline: float, on_the_way: Callable[[Estimate], None]) -> Estimate:
    """Runs a plan to its end or the deadline, and tells what each phase ends with."""
    for phase in plan:
        for task in phase.tasks:
            if not task.done and clock.now() < deadline:
                task.run(deadline, deadline)
        on_the_way(found := phase.read())
        if not all(task.done for task in phase.tasks):
            break
    return found
