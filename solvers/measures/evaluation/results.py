"""What an evaluation returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.inputs import Triple
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket

Status = Literal["optimal", "proved", "estimated", "bounded", "infinite", "not_applicable"]
Kind = Literal["coefficient", "lower_bound", "upper_bound", "worst_case_lower_bound", "rate"]


@dataclass(frozen=True, eq=False)
class Certificate:
    """The proof of a quantity that is factor·φ*(target). Arrays are by live triple."""

    target: Target
    factor: Bracket
    policy: Floats  # achieves the upper end
    prices: Floats  # prove the lower end


@dataclass(frozen=True, eq=False, kw_only=True)
class Details:
    """What comes with a bracket."""

    lower_order: Bracket | None = None  # of `principle`
    certificate: Certificate | None = None
    proofs: Callable[[], Sequence[Proof]] = tuple  # of this very bracket, made only on request
    policy: Floats | None = None  # by live triple; it achieves the upper end
    note: str | None = None  # how to read the number
    explanation: tuple[str, ...] = ()  # sentences on what makes the number what it is
    trials: int | None = None  # if the upper end is no certainty, the seeded trials that confirm it
    passes: int | None = None  # those of the trials that succeeded


@dataclass(frozen=True, eq=False)
class Measure(Details):
    """One quantity's result. An end that is unknown or beyond floating point is ±inf."""

    status: Status
    kind: Kind
    lower: float
    upper: float
    value: float | None = None  # only if optimal, proved or estimated
    reason: str | None = None  # unless optimal
    witness: Triple | None = None  # only if infinite
    terms: Mapping[str, Bracket] = field(default_factory=dict)
    assumes: str | None = None


@dataclass(frozen=True)
class Comparison:
    """Which of MOCA, PEDEL and PRINCIPLE is smallest, of those asked for."""

    compared: tuple[str, ...]
    smallest: str | None  # None if the brackets cannot tell
    candidates: tuple[str, ...]  # those that may be the smallest
    summary: str
    caveat: str | None = None  # if a lower-order term bears on the winner; it ends the summary too


@dataclass(frozen=True, eq=False)
class Evaluation:
    measures: Mapping[str, Measure]  # in the order asked for
    scaled_epsilon: float
    comparison: Comparison | None  # needs two of the three
    warnings: tuple[str, ...]
    pending: tuple[str, ...]  # still being narrowed, or cut off by the time limit
