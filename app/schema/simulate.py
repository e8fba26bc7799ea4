"""The request and answer of `POST /v1/simulate`, which `phistar.simulate` shares."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, WithJsonSchema

from phistar.app.schema.analyze import TargetSpec
from phistar.app.schema.answer import Answer, MDPSummary, QuantityAnswer, optional
from phistar.app.schema.base import Integer, Model, one_of
from phistar.app.schema.mdp import MDPSpec, nested
from phistar.solvers.learners.batch import Ending
from phistar.solvers.learners.settings import MAX_EPISODES, Sampling
from phistar.solvers.learners.table import ALGORITHMS
from phistar.solvers.measures.evaluation.inputs import Inputs

MAX_RUNS = 10_000
NAMED_POLICIES = ("optimal", "uniform")

_ARRAYS = nested({"type": "number", "minimum": 0}, 2, 3)["anyOf"]
_Policy = Annotated[
    Any, WithJsonSchema({"anyOf": [{"type": "string", "enum": list(NAMED_POLICIES)}, *_ARRAYS]})
]
_FORK = {
    "horizon": 2,
    "transitions": [[[0.8, 0.2], [0.3, 0.7]], [[1, 0], [0, 1]]],
    "rewards": [[0, 0.2], [1, 0.5]],
}
_EXAMPLES: list[Any] = [
    {"mdp": _FORK, "algorithm": "bpi_ucrl", "epsilon": 0.2, "runs": 5},
    {"mdp": _FORK, "algorithm": "covgame", "target": 100, "known_transitions": True},
]


class SimulateOptions(Model):
    algorithm: Annotated[str, *one_of("algorithm", ALGORITHMS)]
    runs: Integer = Field(10, ge=1, le=MAX_RUNS)
    seed: Integer = Field(0, ge=0, lt=2**63, description="With its index, it fixes each run.")
    max_episodes: Annotated[Integer, Field(ge=1, le=MAX_EPISODES)] | None = Field(
        None,
        description="Where a run is cut off, and the budget of `ucbvi`. By default, a round "
        "number that an MDP of this size reaches in a second or a few.",
    )
    time_limit: float = Field(60.0, gt=0, description="Seconds for the whole request.")
    epsilon: float = Field(Inputs.epsilon, gt=0, description="Accuracy, in the rewards' units.")
    delta: float = Field(Inputs.delta, gt=0, lt=1, description="Risk.")
    target: TargetSpec = "uniform"
    policy: _Policy = Field(
        "optimal",
        description='What `policy` plays: the `"optimal"` exploration policy for the target, the '
        '`"uniform"` one, or your own as `[s][a]` or `[h][s][a]`.',
    )
    known_transitions: bool = Field(
        False, description="`covgame` and `indicator` play a best response in place of UCBVI."
    )
    sigma: float = Field(Inputs.sigma, gt=0, description="The Gaussian reward noise of `eprl`.")
    sampling: Sampling = Field("max_diameter", description="The sampling rule of `eprl`.")
    bonus_scale: float = Field(
        1.0, ge=1e-9, le=1e9, description="Multiplies every confidence width. No guarantee but 1."
    )
    clip: bool = Field(True, description="Whether bounds are clipped to the range of values.")
    pooled_counts: bool = Field(False, description="Count all stages' transitions together.")
    exact_reachability: bool = Field(
        False, description="Hand `pce` the true reachability, which it otherwise estimates."
    )


class SimulateRequest(SimulateOptions):
    """An MDP, and a learning algorithm to run on it."""

    model_config = ConfigDict(json_schema_extra={"examples": _EXAMPLES})

    mdp: MDPSpec


class Departure(Answer):
    """An option in force that gives up the paper's guarantee."""

    option: str
    effect: str


class Statistic(Answer):
    """What a run's `statistic` is."""

    name: str
    threshold: float | None = Field(description="A run stops at or below it. Null for `ucbvi`.")


class Trace(Answer):
    """The statistic at about ten episodes a decade, and at the last."""

    episodes: list[int]
    statistic: list[float | None] = Field(description="Null where it is still infinite.")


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
    failed: bool | None = Field(description="Whether `error` exceeds ε. Null unless `stopped`.")
    trace: Trace


class Summary(Answer):
    runs: int
    stopped: int
    cut_off: int = Field(description="By `max_episodes` or the time limit, begun or not.")
    mean: float | None = Field(description="Stopping time. Null unless all that began stopped.")
    standard_error: float | None = Field(description="Of `mean`.")
    mean_of_stopped: float | None = Field(description="Too low if other runs were cut off.")
    mean_at_least: float | None = Field(description="Mean episodes of all runs that began.")
    quantiles: dict[str, int | None] = Field(
        description="Kaplan–Meier quantiles of the stopping time; null where too few stopped."
    )
    failures: int
    failure_rate: float | None = Field(description="Among the runs that stopped.")


class Simulation(Answer):
    """Seeded runs of an algorithm, beside the bounds that apply to it."""

    algorithm: str
    mdp: MDPSummary
    epsilon: float
    delta: float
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
