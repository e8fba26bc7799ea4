"""How the quantities are described to callers."""

from pydantic import Field

from phistar.app.schema.answer import Answer
from phistar.solvers.measures.evaluation.results import Kind


class QuantityEntry(Answer):
    name: str
    label: str
    symbol: str = Field(description="As the papers write it, in LaTeX.")
    kind: Kind
    unit: str = Field(description="What the number counts. Compare only numbers of one unit.")
    formula: str
    meaning: str
    assumptions: str
    source: str
    depends_on: tuple[str, ...] = Field(
        description="The inputs that change it, beside the dynamics."
    )
