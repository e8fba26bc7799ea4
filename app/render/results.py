"""Answers that can show themselves: what the library returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from phistar.app.render import (
    assessment_report,
    export,
    latex,
    policy,
    report,
    short_answer,
    simulation_report,
    sweep_report,
)
from phistar.app.render.quantities import is_default
from phistar.app.render.table import Report
from phistar.app.schema import answer, assess, simulate, sweep
from phistar.app.schema.answer import Answer
from phistar.app.schema.parsing import validated
from phistar.solvers.errors import InputError
from phistar.solvers.numerics.digits import DIGITS, MOST_DIGITS

SHORT_DIGITS, _SHORT_SWEEP_DIGITS = 4, 3


class Tabular(Answer, ABC):
    """`digits` are the significant ones. A `full` table has all that was computed."""

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]: ...

    @abstractmethod
    def _table(self, digits: int, full: bool) -> Report: ...

    def table(self, digits: int | None = None, full: bool = False) -> Report:
        if digits is None:
            digits = DIGITS if full else self._usual_digits()
        if type(digits) is not int or not 1 <= digits <= MOST_DIGITS:
            raise InputError(f"digits must be a whole number from 1 to {MOST_DIGITS}.")
        return self._table(digits, full)

    def _usual_digits(self) -> int:
        return DIGITS

    def to_csv(self) -> str:
        """The rows, with all their digits."""
        return export.to_csv(Report.of(self.rows()))

    def to_latex(self, digits: int | None = None, full: bool = False) -> str:
        return latex.to_latex(self.table(digits, full))

    def to_text(self, digits: int | None = None, full: bool = False) -> str:
        return export.to_text(self.table(digits, full))

    def to_html(self, digits: int | None = None, full: bool = False) -> str:
        return export.to_html(self.table(digits, full))

    def render(self, form: str, digits: int | None = None, full: bool = False) -> bytes:
        """The file of a format: json, csv, latex or table, which is plain text."""
        if form == "json":
            return self.to_json()
        if form == "table":
            return f"{self.to_text(digits, full)}\n".encode()
        return (self.to_csv() if form == "csv" else self.to_latex(digits, full)).encode()

    def __str__(self) -> str:
        return self.to_text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.to_html()


class Analysis(Tabular, answer.Analysis):
    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each quantity, as `pandas.DataFrame` takes them."""
        columns = ("status", "value", "lower", "upper", "kind", "unit", "reason")
        warned = {"warnings": " ".join(self.warnings)} if self.warnings else {}
        return [
            {"quantity": name}
            | {column: getattr(quantity, column) for column in columns}
            | sweep_report.flat(quantity)
            | warned
            for name, quantity in self.quantities.items()
        ]

    def _table(self, digits: int, full: bool) -> Report:
        whole = report.table(self, digits)
        if full or not is_default(self.quantities):
            return whole
        rest = replace(whole, heading="All the quantities")
        return replace(short_answer.table(self, digits), folded=rest)

    def _usual_digits(self) -> int:
        return SHORT_DIGITS if is_default(self.quantities) else DIGITS

    def to_text(self, digits: int | None = None, full: bool = False) -> str:
        table = self.table(digits, full)
        return export.to_text(table) if table.has_head else short_answer.to_text(table)

    def policy_rows(self, name: str = policy.EXPLORATION) -> list[dict[str, Any]]:
        """Stage, state, action and probability, as `pandas.DataFrame` takes them.

        `name` may also be "optimal_policy", or a quantity whose policy the answer includes.
        """
        return policy.rows(self, name)

    def policy_csv(self, name: str = policy.EXPLORATION) -> str:
        return export.to_csv(Report.of(self.policy_rows(name)))


class Simulation(Tabular, simulate.Simulation):
    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each run, as `pandas.DataFrame` takes them."""
        return [
            run.model_dump(exclude={"trace", "checkpoints", "counts", "model"}) for run in self.runs
        ]

    def _table(self, digits: int, full: bool) -> Report:
        return simulation_report.table(self, digits)


class Assessment(Tabular, assess.Assessment):
    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each claim, as `pandas.DataFrame` takes them."""
        return assessment_report.rows(self)

    def _table(self, digits: int, full: bool) -> Report:
        return assessment_report.table(self, digits, full)

    def _usual_digits(self) -> int:
        return SHORT_DIGITS


class SweepPoint(sweep.SweepPoint):
    result: Analysis | Simulation | None


class Sweep(Tabular, sweep.Sweep):
    points: list[SweepPoint]  # type: ignore[assignment]

    @classmethod
    def holding(cls, other: Answer) -> Self:
        assert isinstance(other, sweep.Sweep)
        points = [
            SweepPoint.holding(point).model_copy(
                update={"result": point.result and read_answer(point.result)}
            )
            for point in other.points
        ]
        return super().holding(other).model_copy(update={"points": points})

    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each point, as `pandas.DataFrame` takes them."""
        return sweep_report.rows(self)

    def _table(self, digits: int, full: bool) -> Report:
        return sweep_report.table(self, digits, full)

    def _usual_digits(self) -> int:
        return _SHORT_SWEEP_DIGITS if sweep_report.has_short_form(self) else DIGITS


Result = Analysis | Simulation | Sweep | Assessment


def read_answer(given: object) -> Result:
    """An answer, or its JSON, whose kind is not stated."""
    fields = dict(given) if isinstance(given, Answer | Mapping) else {}
    kinds: dict[str, type[Result]] = {
        "quantities": Analysis,
        "runs": Simulation,
        "points": Sweep,
        "recommended": Assessment,
    }
    for mark, kind in kinds.items():
        if mark in fields:
            return kind.holding(given) if isinstance(given, Answer) else validated(kind, given)
    raise InputError("Give the answer of an analysis, a simulation, a sweep or an assessment.")
