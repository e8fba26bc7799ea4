"""What proofs establish of a quantity, with no solver and no search."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Context, localcontext

from phistar.solvers.measures.conclusions import Outcome
from phistar.solvers.measures.evaluation.plan import (
    Estimate,
    Infinite,
    NotApplicable,
    Quantity,
    check_inputs,
)
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.evaluation.scheduler import follow


def recheck(
    declared: Quantity, question: Question, on_the_way: Callable[[Estimate], None] | None = None
) -> Outcome:
    """From the question's proofs. Raises `Refuted` if one of them is malformed."""
    assert question.proofs is not None
    try:
        with localcontext(Context()):
            check_inputs(declared, question)
            if declared.check is None:
                return follow(declared.function(question), question.deadline, on_the_way)
            # A plan says before its first phase if the quantity is infinite or does not apply.
            next(declared.function(replace(question, proofs=None)))
            return declared.check(question, question.proofs)
    except (Infinite, NotApplicable) as verdict:
        return verdict.with_traceback(None)
