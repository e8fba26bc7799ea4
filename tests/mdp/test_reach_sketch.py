import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.solve import narrow_between
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.log_visits import log_reachability
from phistar.solvers.mdp.reach_sketch import ReachSketch
from phistar.solvers.numerics.logs import LogRange
from tests.support.flows import minimum_flow
from tests.support.random_mdps import random_mdp


def sketched(mdp):
    sketch = ReachSketch(mdp)
    while not sketch.advance():
        pass
    return sketch.narrowed(LogRange(np.full(mdp.live_triples, -np.inf), np.zeros(mdp.live_triples)))


def assert_holds_reachability(mdp):
    (low, high), exact = sketched(mdp), log_reachability(mdp)
    assert (low <= exact.high).all() and (exact.low <= high).all()
    return np.exp((high - low).max())


@pytest.mark.parametrize("seed", range(40))
def test_it_holds_the_reachability_of_random_mdps(seed):
    assert_holds_reachability(random_mdp(seed, states=3 + seed, horizon=25).build())


def test_it_stops_early_where_the_mdp_mixes():
    mdp = MDP.from_catalog("garnet", {"states": 300}, horizon=40)
    assert 1.01 < assert_holds_reachability(mdp) < 2


def test_it_holds_what_underflows_single_precision():
    rows = [[s, 0, to, p] for s in range(30) for to, p in [(min(s + 1, 29), 1e-3), (0, 0.999)]]
    assert assert_holds_reachability(MDP.from_sparse(rows, horizon=40)) == np.inf


def test_a_flow_between_its_ends_holds_the_concentrability():
    mdp = MDP.from_catalog("garnet", {"states": 60}, horizon=20)
    exact = minimum_flow(mdp, Target(np.ones(mdp.live_triples), proportional=True))
    *_, bracket = narrow_between(mdp, *(Target(np.exp(end)) for end in sketched(mdp)))
    assert bracket.lower <= exact.lower <= exact.upper <= bracket.upper < 2 * bracket.lower
