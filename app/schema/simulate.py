"""The request and answer of `POST /v1/simulate`, which `phistar.simulate` shares."""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    create_model,
)

from phistar.app.schema.analyze import TargetSpec
from phistar.app.schema.answer import Answer, MDPSummary, QuantityAnswer, Setting, optional
from phistar.app.schema.base import Integer, Model, OneOrMany, one_of
from phistar.app.schema.mdp import MDPSpec, nested
from phistar.app.schema.parsing import validated
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.learners.batch import Ending
from phistar.solvers.learners.registry import ALGORITHMS, OPTIONS
from phistar.solvers.learners.settings import GUESS, MAX_EPISODES, POLICY, TARGET, Option
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs

MAX_RUNS = 10_000
MAX_CHECKPOINTS = 1000

_ARRAYS = nested({"type": "number", "minimum": 0}, 2, 3)["anyOf"]
_Policy = Annotated[
    Any, WithJsonSchema({"anyOf": [{"type": "string", "enum": list(POLICY.choices)}, *_ARRAYS]})
]
_Guess = Annotated[
    MDPSpec | None,
    BeforeValidator(lambda given: sparse_fields(given.table) if isinstance(given, MDP) else given),
]
# Limits reach the JSON schema as such only if they come before the validator.
_WHOLE = get_args(Integer)[1]
_Episodes = Annotated[int, Field(ge=1, le=MAX_EPISODES), _WHOLE]
_Checkpoints = Annotated[
    list[Annotated[int, Field(ge=0, le=MAX_EPISODES), _WHOLE]],
    Field(max_length=MAX_CHECKPOINTS, fail_fast=True),
    OneOrMany,
    AfterValidator(lambda episodes: sorted(set(episodes))),
]
_Includable = Annotated[str, *one_of("name", ("counts", "model"))]
_FORK = {
    "horizon": 2,
    "layout": "state_first",
    "transitions": [[[0.8, 0.2], [0.3, 0.7]], [[1, 0], [0, 1]]],
    "rewards": [[0, 0.2], [1, 0.5]],
}
_EXAMPLES: list[Any] = [
    {"mdp": _FORK, "algorithm": "bpi_ucrl", "epsilon": 0.2, "runs": 5},
    {"mdp": _FORK, "algorithm": "covgame", "target": 100, "known_transitions": True},
]


class _Named(Model):
    algorithm: Annotated[str, *one_of("algorithm", ALGORITHMS)]


class _Common(Model):
    runs: Integer = Field(10, ge=1, le=MAX_RUNS)
    seed: Integer = Field(0, ge=0, lt=2**63, description="With its index, it fixes each run.")
    max_episodes: _Episodes | None = Field(
        None,
        description="Where a run is cut off, and the budget of an algorithm with no stopping "
        "rule. By default, a round number that an MDP of this size reaches in a second or a few.",
    )
    time_limit: float = Field(60.0, gt=0, description="Seconds for the whole request.")
    epsilon: float = Field(
        Inputs.epsilon,
        gt=0,
        description="Accuracy, in the rewards' units. Reward-free: for rewards in [0, 1].",
    )
    delta: float = Field(Inputs.delta, gt=0, lt=1, description="Risk.")
    checkpoints: _Checkpoints | None = Field(
        None, description="Numbers of episodes after which each run's true errors are taken."
    )
    include: Annotated[list[_Includable], Field(fail_fast=True), OneOrMany] | None = Field(
        None, description="Arrays to add to each run."
    )
    bounds: bool = Field(True, description="False leaves the bounds out, and saves their time.")


def _field(option: Option[Any]) -> tuple[Any, Any]:
    if option is TARGET:
        return TargetSpec, option.default
    if option is GUESS:
        return _Guess, Field(None, description=option.description)
    kind: Any = Literal[option.choices] if option.choices else option.kind
    kind = _Policy if option is POLICY else kind
    limits: dict[str, Any] = dict(option.limits)
    kind = Annotated[kind, Field(**limits)]
    kind = Annotated[kind, _WHOLE] if option.kind is int else kind
    described = Field(option.default, description=option.description)
    return kind | None if option.default is None else kind, described


_DECLARED: dict[str, Any] = {name: _field(option) for name, option in OPTIONS.items()}
_Declared: Any = create_model("_Declared", __base__=Model, **_DECLARED)


class RunOptions(_Declared, _Common):  # type: ignore[misc]
    """The options of all runs, and those that the algorithms declare."""


class SimulateOptions(RunOptions, _Named):
    pass


class SimulateRequest(SimulateOptions):
    """An MDP, and a learning algorithm to run on it."""

    model_config = ConfigDict(json_schema_extra={"examples": _EXAMPLES})

    mdp: MDPSpec


class _OwnLearner(SimulateRequest):
    algorithm: Any


def read_simulation(document: dict[str, Any]) -> SimulateRequest:
    """Its `algorithm` may be the user's class. Only the library can give one: JSON holds none."""
    return validated(_OwnLearner if callable(document["algorithm"]) else SimulateRequest, document)


class Departure(Answer):
    """A way in which the runs differ from the paper's algorithm."""

    option: str = Field(description="The option that causes it, or the step of the paper.")
    effect: str
    keeps_guarantee: bool = False


class Statistic(Answer):
    """What a run's `statistic` is."""

    name: str
    threshold: float | None = Field(
        description="A run stops at or below it. Null if there is no stopping rule."
    )


class Trace(Answer):
    """The statistic at about ten episodes a decade, and at the last."""

    episodes: list[int]
    statistic: list[float | None] = Field(description="Null where it is still infinite.")


class Checkpoint(Answer):
    """True errors, had the run ended after this many episodes."""

    episodes: int
    error: float
    value_error: float | None = Field(
        description="|V̂* − V*|. Null if the MDP has no rewards, or the learner estimates nothing."
    )


class MeanCheckpoint(Checkpoint):
    runs: int = Field(description="How many got this far. The errors are their means.")


class RunAnswer(Answer):
    run: int
    episodes: int = Field(description="A stopping time only if `stopped`.")
    stopped: bool = Field(description="Whether the algorithm stopped by its own rule.")
    ended_by: Ending
    statistic: float | None = Field(description="The trace's last value.")
    error: float | None = Field(
        description="The true error of the recommendation, as `error_name` says. Null if the run "
        "never began or is not over."
    )
    error_upper: float | None = optional("Reward-free: no reward at all has a larger gap.")
    own_reward_error: float | None = optional("Reward-free: the gap for the MDP's own rewards.")
    failed: bool | None = Field(
        description="Whether `error` exceeds ε. Null unless the run stopped or spent its budget."
    )
    trace: Trace
    checkpoints: list[Checkpoint] | None = optional("Those that the run reached.")
    counts: list[list[list[int]]] | None = optional("The run's visits, `[h][s][a]`.")
    model: list[list[int | float]] | None = optional(
        "p̂ where there are data, as rows `[h, s, a, s', p]`; without h if counts are pooled."
    )

    @property
    def began(self) -> bool:
        return bool(self.trace.episodes)


class Summary(Answer):
    runs: int
    stopped: int
    cut_off: int = Field(description="By `max_episodes` or the time limit, after they began.")
    budget_spent: int = Field(0, description="Whole runs of an algorithm with no stopping rule.")
    never_began: int = Field(0, description="The time limit passed first.")
    mean: float | None = Field(description="Stopping time. Null unless all that began stopped.")
    standard_error: float | None = Field(description="Of `mean`.")
    mean_of_stopped: float | None = Field(description="Too low if other runs were cut off.")
    mean_at_least: float | None = Field(
        description="Mean episodes of all runs that began, if there is a stopping rule."
    )
    quantiles: dict[str, int | None] = Field(
        description="Kaplan–Meier quantiles of the stopping time; null where too few stopped."
    )
    failures: int
    failure_rate: float | None = Field(description="Among those that stopped or spent a budget.")
    mean_error: float | None = Field(None, description="Of the runs that have an `error`.")
    largest_error: float | None = None
    checkpoints: list[MeanCheckpoint] | None = optional()


class Simulation(Answer):
    """Seeded runs of an algorithm, beside the bounds that apply to it."""

    algorithm: str
    mdp: MDPSummary
    epsilon: float
    delta: float
    target: Setting = optional('Of a coverage algorithm. An array is `"array"`.')
    seed: int
    max_episodes: int
    statistic: Statistic
    error_name: str = Field(description="What a run's `error` is.")
    guaranteed: bool = Field(description="Whether a run fails with probability at most δ.")
    departures: list[Departure]
    summary: Summary
    bounds: dict[str, QuantityAnswer] = Field(description="A `rate` is no number of episodes.")
    runs: list[RunAnswer]
    warnings: list[str]
    version: str
    seconds: float

    @property
    def ran_out_of_time(self) -> bool:
        return any(run.ended_by == "time_limit" for run in self.runs)
