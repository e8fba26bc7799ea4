"""Sharing, scheduling, the time limit and what is said of several quantities together."""

import math
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation import context as problem
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import Estimate, Refinement
from phistar.solvers.measures.evaluation.scheduler import Scheduler, Track
from phistar.solvers.measures.evaluation.workspace import Task, Workspace
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.measures.relations import compare
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket
from tests.measures.support import BRACKETED, assert_overlap, catalogued, measures
from tests.support.random_mdps import random_mdp

PATIENT = {"time_limit": 900}


def ends(evaluation):
    return {name: (found.lower, found.upper) for name, found in evaluation.measures.items()}


@pytest.fixture
def flows_begun(monkeypatch):
    begun, narrow_flow = [], problem.narrow_flow

    def counted(mdp, target, **options):
        begun.append(target)
        return narrow_flow(mdp, target, **options)

    monkeypatch.setattr(problem, "narrow_flow", counted)
    return begun


def test_equal_flow_problems_are_solved_once(flows_begun):
    mdp = random_mdp(1).build()
    names = (
        "coverage",
        "coverage_episodes_lower",
        "covgame",
        "concentrability",
        "reward_free",
        "pce",
    )
    measures(mdp, names, target=Target(np.full(mdp.live_triples, 7.0)), epsilon=1e-6)
    assert [target.proportional for target in flows_begun] == [False, True]


def test_a_workspace_saves_what_the_changed_input_does_not_touch(flows_begun):
    mdp = catalogued("frozen_lake", 6)
    workspace = Workspace(mdp)
    evaluate(mdp, BRACKETED, Inputs(epsilon=0.01), workspace=workspace, **PATIENT)
    flows_begun.clear()
    evaluate(mdp, BRACKETED, Inputs(epsilon=0.01, delta=0.2), workspace=workspace, **PATIENT)
    assert flows_begun == []
    again = evaluate(mdp, BRACKETED, Inputs(epsilon=0.002), workspace=workspace, **PATIENT)
    assert ends(again) == ends(evaluate(mdp, BRACKETED, Inputs(epsilon=0.002), **PATIENT))


def test_a_workspace_keeps_nothing_that_was_cut_short():
    mdp = catalogued("frozen_lake", 8)
    workspace = Workspace(mdp)
    assert evaluate(mdp, BRACKETED, workspace=workspace, time_limit=1e-9).pending
    assert ends(evaluate(mdp, BRACKETED, workspace=workspace, **PATIENT)) == ends(
        evaluate(mdp, BRACKETED, **PATIENT)
    )


def test_the_numbers_do_not_depend_on_threads_and_progress_only_holds_them():
    mdp, reports = catalogued("frozen_lake", 12), []
    alone = evaluate(mdp, BRACKETED, threads=1, **PATIENT)
    assert ends(evaluate(mdp, BRACKETED, threads=4, progress=reports.append, **PATIENT)) == ends(
        alone
    )
    assert reports[0].pending
    assert alone.pending == ()
    for report in reports:
        for name, found in report.measures.items():
            assert_overlap(found, alone.measures[name])


@pytest.mark.parametrize("solver", ["highs", "cvxpy"])
def test_general_solvers_agree_on_the_stage_sums(solver):
    mdp, names = catalogued("frozen_lake", 8), ["coverage_stagewise", "gap_visitation"]
    own, other = (
        measures(mdp, names, epsilon=0.001),
        measures(mdp, names, epsilon=0.001, solver=solver),
    )
    assert_overlap(own["coverage_stagewise"], other["coverage_stagewise"])
    assert_overlap(*(found["gap_visitation"].terms["design"] for found in (own, other)))
    assert {found.status for found in (*own.values(), *other.values())} == {"optimal"}


def test_on_a_large_mdp_no_quantity_begins_once_time_is_up(monkeypatch):
    """On this clock, each takes a second to begin, and nothing else takes time."""

    def slowly(function):
        def plan(context):
            begun.append(function)
            yield from function(context)

        return plan

    begun, names = [], ["coverage", "coverability", "moca", "pedel", "principle"]
    monkeypatch.setattr(clock, "now", lambda: len(begun))
    for name in names:
        declared = QUANTITIES[name]
        monkeypatch.setitem(QUANTITIES, name, replace(declared, function=slowly(declared.function)))
    found = evaluate(catalogued("garnet", 100, states=1000), [*names, "rf_ucrl"], time_limit=1.6)
    assert (len(begun), found.pending) == (3, tuple(names))
    assert found.measures["coverage"].upper < found.measures["pedel"].upper == math.inf
    assert "time_limit" in found.measures["pedel"].reason


def test_an_endless_quantity_starves_no_other_and_its_own_tasks_take_turns(monkeypatch):
    ticks = count()
    monkeypatch.setattr(clock, "now", lambda: next(ticks) / 1000)
    endless, short = [Task(count(), takes_turns=True) for _ in range(3)], Task(iter(range(20)))
    tracks = [
        Track(iter([Refinement(tasks, lambda: Estimate(UNKNOWN))])) for tasks in (endless, [short])
    ]
    Scheduler(random_mdp(1).build(), tracks, 1.5, 1).run(1.5, lambda: None)
    assert short.done
    assert all(task.latest > 0 for task in endless)


@pytest.mark.parametrize("named", [True, False])
def test_an_estimate_is_never_mixed_into_a_certified_bracket(monkeypatch, named):
    def plan(context):
        found = Estimate(Bracket(0.0, 0.5), trials=100, passes=99)
        yield Refinement((), lambda: found if context.inputs.named else Estimate(UNKNOWN))

    # Were it certain, `coverability` ≤ 0.5 would follow.
    declared = QUANTITIES["concentrability"]
    declared = replace(declared, function=plan, demand=None, estimated=True, kind="upper_bound")
    monkeypatch.setitem(QUANTITIES, "concentrability", declared)
    names = ["coverability", "concentrability"] if named else None
    found = evaluate(catalogued("bandit"), names).measures
    assert found["coverability"].status == "optimal" and found["coverability"].value > 1
    own = found["concentrability"]
    expected = ("estimated", 0.5, 99) if named else ("bounded", None, None)
    assert (own.status, own.value, own.passes, own.lower) == (*expected, -math.inf)


def test_exhaustive_narrows_pedel_beyond_the_default():
    mdp = catalogued("double_chain", 6, length=7)
    default = measures(mdp, ["pedel"])["pedel"]
    closed = measures(mdp, ["pedel"], exhaustive=True, tolerance=0.02)["pedel"]
    assert (default.status, closed.status) == ("bounded", "optimal")
    assert all(a <= b for a, b in pairwise([default.lower, closed.upper, default.upper]))


@pytest.mark.parametrize(
    ("moca", "pedel", "smallest", "words"),
    [
        ((1, 2), (3, 9), "moca", "MOCA has the smallest"),
        ((8, 9), (6, 7), "principle", "PRINCIPLE has the smallest"),
        ((8, 9), (3, math.inf), None, "cannot tell whether PEDEL or PRINCIPLE"),
    ],
)
def test_the_comparison_claims_only_what_the_brackets_prove(moca, pedel, smallest, words):
    brackets = {"moca": moca, "pedel": pedel, "principle": (4, 5)}
    found = compare({name: Estimate(Bracket(*ends)) for name, ends in brackets.items()})
    assert (found.smallest, found.caveat) == (smallest, None)
    assert words in found.summary


@pytest.mark.parametrize(
    ("lower_order", "words"),
    [
        ((1, 1), None),
        ((2, 3), "may change the winner"),
        ((9, 9), "changes the winner: with it, MOCA"),
    ],
)
def test_the_comparison_says_where_the_lower_order_term_bears_on_it(lower_order, words):
    principle = Estimate(Bracket(4, 5), lower_order=Bracket(*lower_order))
    found = compare({"moca": Estimate(Bracket(7, 7)), "principle": principle})
    assert found.smallest == "principle"
    assert words in found.caveat and found.caveat in found.summary if words else not found.caveat


def test_principle_warns_where_its_lower_order_term_is_the_larger():
    river = evaluate(catalogued("river_swim", 20, states=12), ["principle", "coverage"], **PATIENT)
    lower_order = river.measures["principle"].lower_order
    assert lower_order.upper == pytest.approx(20**3 * river.measures["coverage"].value * 11)
    assert "lower-order" in river.warnings[0]
    assert river.comparison is None
    assert evaluate(catalogued("bandit"), ["principle"], Inputs(epsilon=1e-3)).warnings == ()


def test_the_reading_of_the_least_policy_gap_is_noted_where_it_matters():
    mdp = catalogued("bandit", means=[0.9, 0.5])
    for epsilon, noted in (0.1, True), (0.4, False):
        for found in measures(mdp, ["min_policy_gap", "pedel"], epsilon=epsilon).values():
            assert ("count as one" in (found.note or "")) == noted


def test_targets_that_differ_at_one_triple_share_no_flow():
    mdp = catalogued("frozen_lake", 12)
    workspace, uppers = Workspace(mdp), set()
    for triple in range(1, 9):
        weights = np.ones(mdp.live_triples)
        weights[triple] = 1e6 * triple
        found = evaluate(mdp, ["coverage"], Inputs(target=Target(weights)), workspace=workspace)
        assert found.measures["coverage"].lower >= weights[triple]
        uppers.add(found.measures["coverage"].upper)
    assert len(uppers) == 8


@pytest.mark.parametrize("quick_pass", [0, math.inf])
def test_with_no_time_a_flow_still_has_the_bracket_of_uniform_play(monkeypatch, quick_pass):
    monkeypatch.setattr("phistar.solvers.measures.evaluation.plan._QUICK_PASS", quick_pass)
    dense = random_mdp(3, states=20, horizon=10)
    mdp = dense.build()
    found = evaluate(mdp, ["coverage"], time_limit=0).measures["coverage"]
    uniform = evaluate(mdp, ["behavior_coverage"]).measures["behavior_coverage"]
    assert found.status == "bounded" and found.lower > 0
    assert found.upper == pytest.approx(uniform.upper, rel=1e-9)


def test_a_flow_is_the_same_on_one_core_and_two():
    rng, size = np.random.default_rng(0), 40
    transitions = np.zeros((3 * size, 2, 3 * size))
    for states in np.arange(3 * size).reshape(3, size):
        transitions[np.ix_(states, [0, 1], states)] = rng.dirichlet(np.full(size, 0.1), (size, 2))
    found = [
        evaluate(mdp, ["concentrability"], threads=threads, **PATIENT).measures["concentrability"]
        for threads in (1, 2)
        for mdp in [MDP.from_arrays(transitions, horizon=16, initial="uniform")]
    ]
    assert found[0].status == "optimal"
    assert np.array_equal(found[0].policy, found[1].policy)
