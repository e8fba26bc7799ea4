"""The table of quantities, and faults that must not hide."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from matplotlib.mathtext import MathTextParser

import phistar
from phistar.solvers.errors import InternalError
from phistar.solvers.measures.evaluation.plan import settled
from phistar.solvers.measures.registry import QUANTITIES, declared_in
from phistar.solvers.numerics.bracket import Bracket


def test_two_quantities_of_one_name_are_an_error():
    first = QUANTITIES["coverage"]
    imported, twin = SimpleNamespace(coverage=first), SimpleNamespace(twin=replace(first))
    assert declared_in([imported, imported]) == {"coverage": first}
    with pytest.raises(ValueError, match="Two quantities are named coverage"):
        declared_in([imported, twin])


def test_labels_and_symbols_are_distinct_and_can_be_set():
    assert len({q.label for q in QUANTITIES.values()}) == len(QUANTITIES)
    assert len({q.symbol for q in QUANTITIES.values()}) == len(QUANTITIES)
    for declared in QUANTITIES.values():
        assert MathTextParser("path").parse(f"${declared.symbol}$").width > 0
        assert set(declared.at_most) <= set(QUANTITIES)


def test_ends_that_cross_are_an_internal_error(monkeypatch):
    def faulty(_):
        yield settled(Bracket(2.0, 1.0))

    monkeypatch.setitem(
        QUANTITIES, "coverability", replace(QUANTITIES["coverability"], function=faulty)
    )
    with pytest.raises(InternalError, match="cross"):
        phistar.analyze(phistar.MDP.from_catalog("bandit"), quantities="coverability")
