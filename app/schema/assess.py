"""The request and the answer of `POST /v1/assess`, which are also those of `phistar.assess`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, WithJsonSchema

from phistar.app.schema.answer import Answer, Array, Numbers, optional
from phistar.app.schema.base import Integer, Model, OneOrMany
from phistar.app.schema.mdp import NUMBER, MDPSpec, nested, or_null


def _in_order(ends: list[float]) -> list[float]:
    if not -1e100 < ends[0] <= ends[1] < 1e100:
        raise ValueError("Give the least and then the most, each below 1e100 in size.")
    return ends


def _columns(log: Any) -> Any:
    """Never a path, which would let a request read the server's files."""
    if not isinstance(log, Mapping):
        raise ValueError("It must be an object of columns.")
    return log


_TEXT, _LIST = {"type": "string"}, {"type": "array"}
_LABEL = {"anyOf": [_TEXT, NUMBER]}
_Range = Annotated[
    list[float], Field(min_length=2, max_length=2), OneOrMany, AfterValidator(_in_order)
]
_Labels = Annotated[Any, or_null({"type": "integer", "minimum": 1}, nested(_LABEL, 1))]
_Policies = dict[str, Annotated[Any, WithJsonSchema({"anyOf": [_LIST, {"type": "object"}]})]]
_Log = Annotated[
    Any,
    PlainValidator(_columns),
    WithJsonSchema({"type": "object", "additionalProperties": {"anyOf": [_LIST, _TEXT]}}),
]
EXAMPLE: dict[str, Any] = {
    "log": {
        "episode": [0, 0, 1, 1],
        "state": [0, 1, 0, 0],
        "action": [1, 0, 0, 1],
        "reward": [0, 1, 0, 0],
    },
    "states": 2,
    "actions": 2,
    "horizon": 2,
    "reward_range": [0, 1],
    "independent_policies": {"rule": [1, 0]},
}


class AssessOptions(Model):
    unboxes = False  # a list of one may be a list of names

    states: _Labels = Field(None, description="Their number, or their names.")
    actions: _Labels = Field(None, description="Their number, or their names.")
    horizon: Annotated[Integer, Field(ge=1)] | None = Field(
        None, description="The most decisions in an episode."
    )
    reward_range: _Range | None = Field(None, description="The least and the most of one step.")
    return_range: _Range | None = Field(
        None, description="The least and the most of a whole episode, with its discount."
    )
    rewards: Annotated[Any, or_null(_LIST)] = Field(
        None, description="Known means, `[s][a]` or `[h][s][a]`, in place of the log's."
    )
    available: Annotated[Any, or_null(_LIST)] = Field(
        None, description="`[s][a]` or `[h][s][a]`. By default, every action is available."
    )
    discount: Annotated[float, Field(gt=0, le=1)] | None = Field(None, description="By default, 1.")
    pooled_counts: bool = Field(False, description="The process is the same at all stages.")
    known_support: bool = Field(False, description="Actions lead only where they can in `mdp`.")
    policies: _Policies = Field(
        {},
        description="By name: actions as `[s]` or `[h][s]`, or probabilities as `[s][a]` or "
        "`[h][s][a]`. They may owe anything to the log.",
    )
    independent_policies: _Policies = Field(
        {}, description="The same, but chosen without the log. Their intervals are far narrower."
    )
    epsilon: float = Field(0.1, gt=0, description="The gap that is enough, in the rewards' units.")
    delta: float = Field(0.05, ge=1e-100, lt=1, description="The risk, for all claims together.")
    seed: Integer = Field(0, ge=0, description="Of the replay. Never choose it by the answer.")
    names: dict[str, str | None] = Field(
        {}, description='Which column is which, such as `{"state": "cell"}`.'
    )
    time_limit: float = Field(60.0, gt=0, description="Seconds, after which `next` is left out.")


class AssessRequest(AssessOptions):
    """A log of episodes, and what is known of the process behind it."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    log: _Log = Field(
        description="The columns `episode`, `step`, `state`, `action`, `reward`, `next_state`, "
        '`terminated` and `truncated`; or a CSV or Parquet file as `{"name": …, "base64": …}`.'
    )
    mdp: MDPSpec | None = Field(
        None,
        description="It gives defaults for the states, actions, horizon, discount and `available`, "
        "and the support if that is known. Its probabilities and rewards are not used.",
    )


class Interval(Answer):
    lower: float
    upper: float
    reason: str | None = optional("If it says little: why, and what would narrow it.")


class PolicyValue(Interval):
    method: Literal["replay", "row_sets"]
    replayed: int | None = optional("The episodes of this policy that the log held.")
    estimate: float = Field(description="From the estimated model.")
    concentrability: float | None = Field(
        description="From the estimated model: the largest ratio of its visits to a row to the "
        "log's. Null if it reaches a row that the log never tried."
    )


class Recommended(Answer):
    policy: Numbers = Field(description="`[h][s]`: actions, by their positions from 0.")
    gap: float = Field(description="At least V* minus its value.")


class NextEpisodes(Answer):
    episodes: int = Field(description="From the estimated model: how many more make it enough.")
    policy: Array = Field(description="`[h][s][a]`: the probabilities to play them with.")


class RowShortfall(Answer):
    stage: int | None = Field(description="From 0. Null where the stages are pooled.")
    state: int | str | None = Field(description="Null for the start distribution.")
    action: int | str | None
    share: float = Field(description="Of the gap, from the estimated model.")
    count: int
    needed: int | None = Field(description="Its count after `next`, from the estimated model.")


class Assessment(Answer):
    """All intervals and `gap` hold together with probability 1−δ."""

    optimal_value: Interval
    policies: dict[str, PolicyValue]
    recommended: Recommended
    enough: bool = Field(description="Whether `gap` is at most ε.")
    next: NextEpisodes | None = Field(description="Null if it is enough, or as a warning says.")
    bottlenecks: list[RowShortfall] = Field(description="The rows that hold the answer back most.")
    estimated: tuple[str, ...] = Field(
        ("estimate", "concentrability", "next", "bottlenecks"),
        description="The fields that come from the estimated model, and have no guarantee.",
    )
    value_range: list[float] = Field(description="What was known of every value without the log.")
    episodes: int
    steps: int
    states: int
    actions: int
    horizon: int
    discount: float
    epsilon: float
    delta: float
    pooled_counts: bool
    known_support: bool
    warnings: list[str]
    version: str
    seconds: float
