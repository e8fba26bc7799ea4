"""A request's `mdp`. The types here make the JSON schema; `build` checks the values.

Checking arrays number by number would be slow, and would word errors unlike the library does.
"""

import math
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, SkipValidation, WithJsonSchema

from phistar.app.schema.base import Model
from phistar.solvers.inputs.readers.rewards import REWARD_AXES
from phistar.solvers.inputs.reading import LAYOUTS
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from phistar.solvers.inputs.constructors import MDP


def nested(item: dict[str, Any], *ranks: int, **innermost: int) -> dict[str, Any]:
    """The schema of an array of `item` with one of these numbers of axes."""
    schemas = [item]
    for rank in range(max(ranks)):
        schemas.append({"type": "array", "items": schemas[-1]} | ({} if rank else innermost))
    return {"anyOf": [schemas[rank] for rank in ranks]} if ranks[1:] else schemas[ranks[0]]


def or_null(*schemas: dict[str, Any]) -> WithJsonSchema:
    choices = [choice for schema in schemas for choice in schema.get("anyOf", [schema])]
    return WithJsonSchema({"anyOf": [*choices, {"type": "null"}]})


def _rows(least: int) -> WithJsonSchema:
    """Of numbers, or a data frame by row or by column."""
    frames = nested({"type": "object"}, 0, 1)
    return or_null(nested(NUMBER, 2, minItems=least, maxItems=5), frames)


def _numbered(item: dict[str, Any]) -> dict[str, Any]:
    keys = {"pattern": "^[0-9]+$"}
    return {"type": "object", "propertyNames": keys, "additionalProperties": item}


NUMBER = {"type": "number"}
_COUNT = {"type": "integer", "minimum": 1}
_INDEX = {"type": "integer", "minimum": 0}
_NAME = {"type": "string"}
_FLAG = {"anyOf": [{"type": "boolean"}, {"type": "integer", "enum": [0, 1]}]}
_OUTCOME = {
    "type": "array",
    "prefixItems": [NUMBER, _INDEX, NUMBER, _FLAG],
    "minItems": 4,
    "maxItems": 4,
}
_Switch = Annotated[Any, or_null({"type": "boolean"})]
_Labels = Annotated[Any, or_null(_COUNT, nested(_NAME, 1))]


class MDPSpec(Model):
    """A finite-horizon MDP. Exactly one of `transitions`, `sparse_transitions`, `gymnasium`,
    `next_state` and `catalog` gives the dynamics. Null stands for the default."""

    unboxes = False  # the reader does, as only it can tell [1] from a distribution

    horizon: Annotated[Any, or_null(_COUNT)] = Field(
        None, description="Decisions in an episode. Required, except with `catalog`."
    )
    transitions: Annotated[Any, or_null(nested(NUMBER, 3, 4))] = Field(
        None, description="`[s][a][s']`, or `[h][s][a][s']` with H or H−1 layers."
    )
    layout: Annotated[Any, or_null({"type": "string", "enum": list(LAYOUTS)})] = Field(
        None,
        description="The axes of transitions, and of rewards with an s' axis, after any stage "
        "axis: `[s][a][s']` (the default), `[a][s][s']`, `[s][s'][a]` or `[s'][a][s]`. `[s][a]` "
        "arrays keep their order.",
    )
    sparse_transitions: Annotated[Any, _rows(4)] = Field(
        None,
        description="Rows `[s, a, s', p]`, or `[h, s, a, s', p]` for all H stages. A pair with no "
        "row is unavailable, repeated successors add up, and s' = −1 ends the episode. Rows may "
        "be objects, with the columns of a table as their keys.",
    )
    gymnasium: Annotated[Any, or_null(_numbered(_numbered(nested(_OUTCOME, 1))))] = Field(
        None,
        description="`env.unwrapped.P`: by state and action, a list of `[p, s', reward, "
        "terminated]`. It brings its rewards, and needs `initial`.",
    )
    next_state: Annotated[Any, or_null(nested({"type": "integer", "minimum": -1}, 2))] = Field(
        None, description="`[s][a]`, for a deterministic MDP. −1 ends the episode."
    )
    catalog: SkipValidation[str | None] = Field(None, description="A name from `GET /v1/catalog`.")
    parameters: SkipValidation[dict[str, Any] | None] = Field(
        None, description="The catalogue entry's parameters."
    )
    initial: Annotated[Any, or_null(_INDEX, _NAME, nested(NUMBER, 1))] = Field(
        None,
        description="A state, by number or name, or a distribution, or `uniform`. By "
        "default, the first state.",
    )
    rewards: Annotated[Any, or_null(nested(NUMBER, 1, 2, 3, 4))] = Field(
        None,
        description="Mean rewards of any sign: `[s]` (paid for acting in s), `[s][a]`, "
        "`[h][s][a]`, `[s][a][s']` or `[h][s][a][s']`.",
    )
    sparse_rewards: Annotated[Any, _rows(3)] = Field(
        None,
        description="In place of `rewards`: rows `[s, a, r]` or `[s, a, s', r]`, or either with "
        "h first, up to the last stage. The rest is 0.",
    )
    outcome_rewards: Annotated[Any, or_null(nested(NUMBER, 1, 2))] = Field(
        None,
        description="In place of `rewards`: one for each row of `sparse_transitions`, as `[i]` "
        "or `[h][i]`.",
    )
    reward_axes: Annotated[Any, or_null({"type": "string", "enum": list(REWARD_AXES)})] = Field(
        None, description="How to read three indices of rewards, where both readings fit."
    )
    terminal_rewards: Annotated[Any, or_null(nested(NUMBER, 1))] = Field(
        None, description="`[s]`, paid for the state reached after the last decision."
    )
    discount: Annotated[Any, or_null(NUMBER | {"exclusiveMinimum": 0, "maximum": 1})] = Field(
        None, description="γ. It multiplies the rewards after h decisions by γ^h. By default, 1."
    )
    available: Annotated[Any, or_null(nested(_FLAG, 2, 3))] = Field(
        None, description="`[s][a]` or `[h][s][a]`. By default, every action is available."
    )
    terminal_states: Annotated[
        Any, or_null(nested({"anyOf": [_INDEX, _NAME, {"type": "boolean"}]}, 1))
    ] = Field(
        None,
        description="States whose entry ends the episode, by number or name, or as S flags. The "
        "entering step is rewarded, their own rows are ignored, and start mass on them is lost.",
    )
    terminal_step: _Switch = Field(
        None, description="Act once in a terminal state, and be paid for it, before the end."
    )
    states: _Labels = Field(None, description="A count, or names to echo. Inferred by default.")
    actions: _Labels = Field(None, description="A count, or names to echo. Inferred by default.")
    index_base: Annotated[Any, or_null({"type": "integer", "enum": [0, 1]})] = Field(
        None, description="The number of the first stage, state and action. By default, 0."
    )
    normalize: _Switch = Field(
        None, description="Also rescale rows whose sum is further than 1e-5 from 1."
    )
    zero_below: Annotated[Any, or_null(NUMBER)] = Field(
        None,
        description="Probabilities this close to 0 are dropped as rounding dust. By default, "
        "those within 1e-15, and what cancelling leaves in single precision.",
    )
    notes: Annotated[Any, or_null(nested(_NAME, 1))] = Field(
        None, description="Remarks on how the MDP was read, which the answer's warnings repeat."
    )

    def build(self, limits: Limits = DEFAULT_LIMITS, time_limit: float = math.inf) -> "MDP":
        """Raises `LimitError` before any work that is estimated to outlast `time_limit`."""
        from phistar.solvers.inputs.constructors import MDP

        return MDP.read(dict(self), limits, time_limit)
