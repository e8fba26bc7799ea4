"""The request of `POST /v1/analyze`, whose options are also the keywords of `phistar.analyze`."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, WithJsonSchema

from phistar.app.schema.base import Integer, Model, OneOrMany, one_of
from phistar.app.schema.mdp import MDPSpec, nested
from phistar.solvers.flow.engines.order import Solver
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.registry import QUANTITIES

NAMED_TARGETS = ("uniform", "proportional")
INCLUDABLE = (
    "policies",
    "certificates",
    "targets",
    "visits",
    "gaps",
    "optimal_policy",
    "reachability",
)

_AMOUNT = {"type": "number", "minimum": 0}
_CELLS = nested(_AMOUNT, 2, 3)["anyOf"]

_VISITS = [{"type": "string", "enum": list(NAMED_TARGETS)}, _AMOUNT, *_CELLS]
_POLICIES = {"type": "object", "additionalProperties": nested(_AMOUNT, 1, 2, 3), "minProperties": 1}
_POLICIES_TARGET = {
    "type": "object",
    "properties": {"policies": _POLICIES},
    "required": ["policies"],
    "additionalProperties": False,
}
_TARGET = (
    'The visits c to achieve. `"uniform"` (1), `"proportional"` (the reachability W), a number or '
    "`[s][a]` hold on the live triples; `[h][s][a]` is literal."
)

# These two are checked against the MDP, as arrays.
TargetSpec = Annotated[Any, WithJsonSchema({"anyOf": _VISITS}), Field(description=_TARGET)]
CellsSpec = Annotated[Any, WithJsonSchema({"anyOf": [*_CELLS, {"type": "null"}]})]
_Quantity = Annotated[str, *one_of("quantity", QUANTITIES)]
_Includable = Annotated[str, *one_of("name", INCLUDABLE)]
_Distinct = AfterValidator(lambda names: list(dict.fromkeys(names)))

_TWO_STATES = {
    "horizon": 3,
    "transitions": [[[1, 0], [0, 1]], [[0, 1], [0, 1]]],
    "rewards": [[0, 0], [1, 0]],
}
_NAMED_CHAIN = {
    "horizon": 5,
    "states": ["bank", "river", "sea"],
    "actions": ["rest", "swim"],
    "sparse_transitions": [[0, 0, 0, 1], [0, 1, 0, 0.6], [0, 1, 1, 0.4], [1, 1, 2, 1]],
    "terminal_states": ["sea"],
}
EXAMPLES: list[Any] = [
    {"mdp": _TWO_STATES, "epsilon": 0.1},
    {"mdp": _NAMED_CHAIN, "quantities": ["coverage"], "include": ["certificates"]},
    {"mdp": {"catalog": "double_chain", "horizon": 10}, "quantities": ["moca", "principle"]},
]


class AnalyzeOptions(Model):
    quantities: (
        Annotated[list[_Quantity], Field(min_length=1, fail_fast=True), OneOrMany, _Distinct] | None
    ) = Field(None, description="What to compute. Some come only when named.")
    target: Annotated[Any, WithJsonSchema({"anyOf": [*_VISITS, _POLICIES_TARGET]})] = Field(
        "uniform",
        description=_TARGET + ' `{"policies": {name: policy}}` is the largest of their visits.',
    )
    collected: CellsSpec = Field(
        None,
        description="Visits already made: `[h][s][a]`, or `[s][a]` for `coverage_pooled`. The "
        "target becomes what is still missing.",
    )
    epsilon: float = Field(Inputs.epsilon, gt=0, description="Accuracy, in the rewards' units.")
    delta: float = Field(Inputs.delta, gt=0, lt=1, description="Risk.")
    sigma: float = Field(
        Inputs.sigma, gt=0, description="Reward noise, for the bounds that assume it."
    )
    pooled_counts: bool = Field(
        Inputs.pooled_counts, description="The bounds' learner knows that the MDP is stationary."
    )
    known_support: bool = Field(
        Inputs.known_support, description="The bounds' learner knows where each action can lead."
    )
    behavior_policy: CellsSpec = Field(
        None, description="`[s][a]` or `[h][s][a]`, for the `behavior_` quantities. Else uniform."
    )
    tolerance: float = Field(
        Inputs.tolerance, gt=0, lt=1, description="Relative width at which a bracket is `optimal`."
    )
    time_limit: float = Field(
        60.0, gt=0, description="Seconds, after which the answer holds the brackets so far."
    )
    exhaustive: bool = Field(
        Inputs.exhaustive, description="Spend the remaining time on PEDEL and the bounds."
    )
    solver: Solver = Field(
        Inputs.solver, description="`highs` or `cvxpy` give a second opinion on the flows."
    )
    threads: Annotated[Integer, Field(ge=1, le=1024)] | None = Field(
        None, description="The most cores to use. By default, all that are allowed."
    )
    include: Annotated[list[_Includable], Field(fail_fast=True), OneOrMany, _Distinct] | None = (
        Field(
            None,
            description="Arrays to add to the answer. `certificates` lets `verify` use no solver.",
        )
    )

    @classmethod
    def misplaced(cls, name: str) -> str | None:
        if not re.fullmatch(r"((target|eval\w*|test)_?)?polic(y|ies)", str(name)):
            return super().misplaced(name)
        return (
            f'There is no option {name}. Policies to evaluate go in target, as {{"policies": '
            '{"name": policy}}. The one that collects the data is behavior_policy.'
        )


class AnalyzeRequest(AnalyzeOptions):
    """An MDP, and what to compute on it."""

    model_config = ConfigDict(json_schema_extra={"examples": EXAMPLES})

    mdp: MDPSpec
