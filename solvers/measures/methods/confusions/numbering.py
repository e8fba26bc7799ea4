"""A numbering of the states that follows from the MDP alone, and so the same search for any other.

It is colour refinement: a state's colour is a hash of its rows and of its neighbours' colours.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.measures.methods.confusions.check import Change, Confusion, Means
from phistar.solvers.measures.methods.confusions.contrast import Rows
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.numerics.arrays import Ints

_MOST_WORK = 5e6  # outcomes that all rounds may read, and triples of which a copy is made


def renumbered(hypotheses: Hypotheses) -> tuple[Hypotheses, Callable[[Confusion], Confusion]]:
    """The same MDP in that numbering, and the function that takes its confusions back."""
    mdp, table = hypotheses.mdp, hypotheses.mdp.table
    if max(mdp.live_triples, table.next_state.size, table.states) > _MOST_WORK:
        return hypotheses, lambda confusion: confusion
    if hypotheses.reward_free:
        table = table._replace(reward=None, terminal_reward=None, outcome_reward=None)
    old = np.argsort(_colours(table), kind="stable")
    limits = Limits(live_triples=mdp.live_triples)
    copy = replace(hypotheses, mdp=MDP.from_table(_permuted(table, old), limits=limits))
    model, theirs = hypotheses.model, copy.model
    node = model.node_cell.searchsorted(theirs.node_stage * mdp.states + old[theirs.node_state])
    moved = model.network.first_triple[node].astype(np.int64) - theirs.network.first_triple[:-1]
    node, taken = np.append(node, ENDS), {}

    def back(triple: Ints, *columns: Any) -> list[Any]:
        triple = triple + moved[theirs.triple_node[triple]]
        order = np.argsort(triple, kind="stable")
        return [column[order] for column in (triple, *columns)]

    def restored(confusion: Confusion) -> Confusion:
        first, second = (
            Change(Rows(*back(triple, node[successor], chance)), Means(*back(*means)))
            for (triple, successor, chance), means in confusion.changes
        )
        if (own := confusion.rewards) and id(own) not in taken:  # shared rewards stay shared
            taken[id(own)] = own, Means(*back(*own))
        return confusion._replace(changes=(first, second), rewards=own and taken[id(own)][1])

    return copy, restored


def _colours(table: Table) -> NDArray[np.uint64]:
    state, to = table.by_outcome(table.state), table.next_state
    stage = 0 * table.state if table.stage is None else table.stage
    reward = 0 * stage if table.reward is None else np.atleast_2d(table.reward).sum(axis=0)
    reward = reward / (abs(reward).max() or 1)
    row = _hashed(_hashed(stage * table.actions + table.action) + _bits(reward))
    edge = _hashed(table.by_outcome(row) + _bits(table.probability))
    colour, distinct = np.zeros(table.states + 1, np.uint64), 0  # the last is that of the end
    colour[table.start_state] = _bits(table.start_mass)
    for _ in range(int(_MOST_WORK / max(to.size, table.states))):
        colour, before = _hashed(colour), colour
        np.add.at(colour, state, _hashed(edge + before[to]))
        np.add.at(colour, to, _hashed(edge ^ ~before[state]))
        if distinct == (distinct := np.unique(colour).size):
            break
    return colour[:-1]


def _bits(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    """The leading ones, which the order of a sum leaves alone."""
    return np.asarray(((numbers + 0.0).view(np.uint64) + 2**27) >> 28)


def _hashed(keys: NDArray[Any]) -> NDArray[np.uint64]:
    golden = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
    mixed = (keys.astype(np.uint64) + 1) * golden
    return np.asarray(mixed ^ (mixed >> 29))


def _permuted(table: Table, old: Ints) -> Table:
    """State `old[s]` becomes state s. Rows and outcomes are sorted again."""
    new = np.append(np.argsort(old), ENDS)
    keys = new[table.state], *(() if table.stage is None else (table.stage,))
    table = table.with_rows(np.lexsort(keys))
    row = table.by_outcome(np.arange(table.state.size))
    outcome = np.lexsort((table.probability, new[table.arrivals()], row))
    start = np.argsort(new[table.start_state])
    return table._replace(
        state=new[table.state],
        next_state=new[table.next_state[outcome]],
        entered=new[table.arrivals()[outcome]],
        probability=table.probability[outcome],
        outcome_reward=None if table.outcome_reward is None else table.outcome_reward[..., outcome],
        start_state=new[table.start_state[start]],
        start_mass=table.start_mass[start],
        terminal=None if table.terminal is None else table.terminal[old],
        terminal_reward=None if table.terminal_reward is None else table.terminal_reward[old],
    )
