"""The answer of `POST /v1/analyze`, which is also the library's result."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

from phistar.app.schema.mdp import NUMBER, nested
from phistar.solvers.flow.engines.order import Solver
from phistar.solvers.inputs.values import as_plain, read_array
from phistar.solvers.measures.evaluation import results
from phistar.solvers.measures.evaluation.results import Kind, Status
from phistar.solvers.numerics.arrays import Floats

if TYPE_CHECKING:
    from phistar.app.schema.analyze import AnalyzeOptions
    from phistar.solvers.mdp.model import MDP

_Array = Annotated[
    Floats,
    PlainValidator(lambda value: read_array(value, "the array")),
    PlainSerializer(np.ndarray.tolist, when_used="json"),
]
Array = Annotated[_Array, WithJsonSchema(nested(NUMBER, 3))]  # [h][s][a]
Matrix = Annotated[_Array, WithJsonSchema(nested(NUMBER, 2))]


def _numbers(value: Any) -> Any:
    """A number, or an array of any shape, empty too. Whole numbers stay whole."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError("It must hold only finite numbers.")
    array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64, "C", copy=False)
    return array if array.ndim else array.item()


def _setting(value: Any) -> Any:
    """A name, numbers, or policies by name."""
    if isinstance(value, dict):
        return {str(name): _setting(part) for name, part in value.items()}
    return value if isinstance(value, str | None) else _numbers(value)


_AS_LISTS = PlainSerializer(as_plain, when_used="json")
_ANY_ARRAY = {"anyOf": [NUMBER, {"type": "array"}]}
Numbers = Annotated[Any, PlainValidator(_numbers), _AS_LISTS, WithJsonSchema(_ANY_ARRAY)]
_ANY_SETTING = {
    "anyOf": [{"type": "string"}, {"type": "object"}, NUMBER, *nested(NUMBER, 2, 3)["anyOf"]]
}
Setting = Annotated[Any, PlainValidator(_setting), _AS_LISTS, WithJsonSchema(_ANY_SETTING)]


def optional(description: str | None = None) -> Any:
    """A field that is left out of the JSON when it is None."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


def finite(number: float) -> float | None:
    """An end of a bracket, as answers hold it."""
    return float(number) if math.isfinite(number) else None


class Answer(BaseModel):
    """Unknown fields are ignored, so that a client can read a newer server's answers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        """What the server would send, as plain dicts and lists."""
        return self.model_dump(mode="json")

    def to_json(self) -> bytes:
        return orjson.dumps(self.model_dump(), option=orjson.OPT_SERIALIZE_NUMPY)

    @classmethod
    def holding(cls, other: "Answer") -> Self:
        """The fields of `other`, which are neither copied nor checked again."""
        held = cls.__new__(cls)
        held.__setstate__(other.__getstate__())
        return held

    @classmethod
    def relay(cls, listener: Callable[[Self], None] | None) -> Callable[["Answer"], None] | None:
        """A listener for plain answers, from one for this kind."""
        return None if listener is None else lambda other: listener(cls.holding(other))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Answer) and self.to_json() == other.to_json()


class MDPSummary(Answer):
    states: int
    actions: int
    horizon: int
    live_triples: int = Field(description="Reachable (stage, state, available action) triples.")
    deterministic: bool = Field(description="Every live transition before the last is certain.")
    reward_scale: float = Field(description="Gaps and ε are divided by it, for rewards in [0, 1].")
    discount: float = 1.0
    index_base: int = Field(0, description="The first number of a stage, a state or an action.")
    catalog: str | None = optional("The catalogue entry that it was made from.")
    parameters: dict[str, Any] | None = optional("All the parameters of that entry.")
    fingerprint: str | None = optional("A hash of its start and its live transitions and rewards.")
    state_names: tuple[str, ...] | None = optional()
    action_names: tuple[str, ...] | None = optional()

    @classmethod
    def of(cls, mdp: "MDP", *, names: bool = True, fingerprint: str | None = None) -> Self:
        return cls(
            states=mdp.states,
            actions=mdp.actions,
            horizon=mdp.horizon,
            live_triples=mdp.live_triples,
            deterministic=mdp.deterministic,
            reward_scale=mdp.reward_scale,
            discount=mdp.table.discount,
            index_base=mdp.table.index_base,
            catalog=mdp.table.catalog,
            parameters=dict(mdp.table.parameters) if names and mdp.table.parameters else None,
            fingerprint=fingerprint,
            state_names=mdp.table.state_names if names else None,
            action_names=mdp.table.action_names if names else None,
        )


class Validation(Answer):
    """The request is sound."""

    mdp: MDPSummary
    warnings: list[str]


class Place(Answer):
    stage: int
    state: int
    action: int
    state_name: str | None = optional()
    action_name: str | None = optional()


class Bottleneck(Place):
    share: float = Field(description="Of Σ λ·c, the numerator of the lower end.")


class Term(Answer):
    """A bracket on a part of a quantity."""

    value: float | None
    lower: float | None
    upper: float | None


class Proof(Answer):
    """One step of a certificate. Its arrays go by live triple or node, and count from 0."""

    kind: str
    arrays: dict[str, Numbers]


_Index = Annotated[int, Field(ge=-1, lt=2**53)]
_Rewards = list[tuple[_Index, _Index, _Index, float] | tuple[_Index, _Index, float]]
_Transitions = list[
    tuple[_Index, _Index, _Index, _Index, float] | tuple[_Index, _Index, _Index, float]
]


class Changes(Answer):
    """What another MDP has in place of this one's. With `pooled_counts`, rows have no `h`."""

    transitions: _Transitions = Field(
        description="Rows `[h, s, a, s', p]`, which replace all of each triple's. −1 is the end."
    )
    rewards: _Rewards = Field(description="Rows `[h, s, a, r]`, with the new mean.")


class Confusion(Answer):
    """Two MDPs that an algorithm must tell apart."""

    weight: float
    order: float | None = Field(description="Of the divergence. Null if it counts by coupling.")
    mix: float
    first: Changes
    second: Changes
    rewards: _Rewards | None = Field(
        None, description="For the reward-free bound: rows `[h, s, a, r]`, and 0 elsewhere."
    )


class Accuracy(Answer):
    epsilon: float
    delta: float


class QuantityAnswer(Answer):
    status: Status
    value: float | None = Field(
        description="If `optimal`, `proved` or `estimated`: `lower` for a lower bound, otherwise "
        "`upper`."
    )
    lower: float | None = Field(description="Null if unknown or beyond floating point.")
    upper: float | None = Field(description="Null if unknown or beyond floating point.")
    kind: Kind
    unit: str = Field(description="What the number counts. Compare only numbers of one unit.")
    assumes: str | None = optional("In a few words, such as which algorithms a bound is about.")
    proved_for: Accuracy | None = optional(
        "In a sweep: the looser ε and δ of the point that found this lower bound."
    )
    trials: int | None = optional("If `estimated`: the seeded trials that confirm `upper`.")
    passes: int | None = optional("Those of the trials that succeeded.")
    reason: str | None = optional("Why the status is not `optimal`.")
    note: str | None = optional("How to read the number.")
    explanation: list[str] | None = optional("What makes the number what it is.")
    witness: Place | None = optional("If `infinite`, a triple whose target cannot be met.")
    terms: dict[str, Term] | None = optional("They add up to the quantity.")
    lower_order: Term | None = optional("What PRINCIPLE's theorem adds to its leading term.")
    bottlenecks: list[Bottleneck] | None = optional("The triples that most force the number up.")
    tied_bottlenecks: int | None = optional("How many more tie for the next place.")
    tied_examples: list[Place] | None = optional("A few of the triples that tie.")
    policy: Array | None = optional("`[h][s][a]`; proves `upper`.")
    prices: Array | None = optional("λ as `[h][s][a]`; proves `lower`.")
    target: Array | None = optional("`[h][s][a]`: the quantity is a multiple of φ* of this.")
    confusions: list[Confusion] | None = optional("They prove a lower bound on episodes.")
    proofs: list[Proof] | None = optional("The rest of its certificate.")


class Comparison(Answer):
    """Which of MOCA, PEDEL and PRINCIPLE is smallest."""

    compared: list[str]
    smallest: str | None = Field(description="Null if the brackets cannot tell.")
    candidates: list[str] = Field(description="Those that may be the smallest.")
    summary: str
    caveat: str | None = optional("If PRINCIPLE's lower-order term bears on the winner.")

    @classmethod
    def of(cls, comparison: results.Comparison | None) -> Self | None:
        return cls.model_validate(comparison, from_attributes=True) if comparison else None


class Settings(Answer):
    """The options that define the numbers, with their defaults filled in."""

    epsilon: float
    delta: float
    sigma: float
    tolerance: float
    target: Setting = optional('As it was given. In a report of progress, an array is `"array"`.')
    collected: Setting = optional()
    behavior_policy: Setting = optional()
    pooled_counts: bool | None = optional()
    known_support: bool | None = optional()
    exhaustive: bool | None = optional()
    solver: Solver | None = optional()

    @classmethod
    def of(cls, options: "AnalyzeOptions", *, arrays: bool = True) -> Self:
        given = {name: getattr(options, name) for name in cls.model_fields}
        given["target"] = "uniform" if options.target is None else options.target
        for name, value in () if arrays else given.items():
            if isinstance(value, dict) or np.ndim(value):
                given[name] = "array"
        return cls.model_validate(given)


class Analysis(Answer):
    """Each quantity, as a bracket that holds its true value."""

    mdp: MDPSummary
    settings: Settings
    scaled_epsilon: float = Field(description="ε divided by the reward scale.")
    quantities: dict[str, QuantityAnswer]
    comparison: Comparison | None = optional()
    unfinished: list[str] | None = optional("The quantities that were still being narrowed.")
    exploration_policy: Array | None = optional("`[h][s][a]`; achieves `coverage`'s `upper`.")
    targets: Array | None = optional("The request's target c, as `[h][s][a]`.")
    visits: Array | None = optional(
        "Expected visits in `coverage`'s `upper` episodes of that policy."
    )
    gaps: Array | None = optional("Value gaps as `[h][s][a]`, in the rewards' units.")
    optimal_policy: Array | None = optional("`[h][s][a]`; earns `optimal_value`.")
    reachability: Matrix | None = optional("W as `[h][s]`.")
    live_states: list[list[int]] | None = optional(
        "Beside any policy: by stage, the positions in `[s]` of the states that can be reached."
    )
    map: tuple[str, ...] | None = optional("With `visits`, the rows of a catalogue grid.")
    warnings: list[str]
    version: str
    seconds: float

    def __getitem__(self, name: str) -> QuantityAnswer:
        return self.quantities[name]

    @property
    def ran_out_of_time(self) -> bool:
        return bool(self.unfinished)
