"""What a certificate is a certificate of, rebuilt with no flow solver."""

import math
from decimal import Context, localcontext

from phistar.solvers.errors import InputError
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import (
    Demand,
    Infinite,
    NotApplicable,
    Plan,
    check_inputs,
)
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.evaluation.scheduler import complete
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.registry import QUANTITIES


def rebuild_demand(mdp: MDP, name: str, inputs: Inputs) -> Demand:
    """The target and factor of a quantity that is one φ*."""
    declared = QUANTITIES[name]
    question = Question(mdp, inputs, Workspace(mdp), math.inf)
    demands = []

    def plan() -> Plan:
        if declared.demand is None:
            raise NotApplicable("It is not one φ*.")
        check_inputs(declared, question)
        demands.append((yield from declared.demand(question)))

    try:
        with localcontext(Context()):
            complete(plan())
    except (Infinite, NotApplicable) as verdict:
        raise InputError(f"{name} has no certificate. {verdict}") from None
    return demands[0]
