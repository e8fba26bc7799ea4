"""From a table to its live network. Liveness comes from the support graph, never a threshold."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.network import Network, frozen_network
from phistar.solvers.mdp.table import ENDS, ROW_SUM_SLACK, Table, run_starts
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen
from phistar.solvers.numerics.compiled import kernel, lean_kernel

_NO_DEAD_END = -1
_SPARSE = 32  # groups for each live one, from which sorting these beats looking at all


class Unrolled(NamedTuple):
    network: Network
    table_row: Ints  # by row of the network
    ending: Floats  # by row of the network: the probability that the episode ends


def unroll(table: Table, limits: Limits) -> Unrolled:
    # A group is the rows of one state (and stage); the live groups become the sites.
    key = table.state if table.stage is None else table.stage * table.states + table.state
    first_row = run_starts(key)
    group_stage, group_state = np.divmod(key[first_row[:-1]], table.states)
    layers = 1 if table.stage is None else table.horizon
    first_group = np.searchsorted(group_stage, np.arange(layers + 1))
    first_outcome = frozen(table.first_outcome, np.int64)
    next_state = frozen(table.next_state, np.int64)

    first_node, node_group, next_group, dead_end = _walk(
        table.horizon,
        table.states,
        first_group,
        group_state,
        first_row,
        first_outcome,
        next_state,
        frozen(table.start_state, np.int64),
        limits.live_triples,
    )
    last = table.name_stage(first_node.size - 1)
    if dead_end != _NO_DEAD_END:
        raise InputError(
            f"{table.name_state(dead_end)} is reachable at {last} but has no available "
            "action. Give it one, or list it in terminal_states if it ends the episode."
        )
    if first_node.size <= table.horizon:
        raise LimitError(
            f"The MDP has more than {limits.live_triples:,} live (stage, state, action) triples, "
            f"which is the limit; it is passed at {last}. Lower the horizon."
        )

    is_live = np.zeros(group_state.size, np.bool_)
    is_live[node_group] = True
    site_of_group = np.cumsum(is_live) - 1
    actions = np.diff(first_row)
    table_row = np.flatnonzero(np.repeat(is_live, actions))
    kept_outcome, successor, probability, ending, total = _gather_rows(
        table_row,
        first_outcome,
        next_state,
        frozen(table.probability, np.float64),
        next_group,
        site_of_group,
    )
    _check_row_sums(table, table_row, total)
    network = Network(
        first_node=first_node,
        site=site_of_group[node_group].astype(np.uint32),
        first_triple=_offsets(actions[node_group]),
        first_row=_offsets(actions[is_live]),
        first_outcome=kept_outcome,
        successor=successor,
        probability=probability,
        start=table.start_mass.copy(),
    )
    return Unrolled(frozen_network(network), table_row, ending)


def _offsets(counts: Ints) -> Indices:
    offsets = np.zeros(counts.size + 1, np.uint32)
    offsets[1:] = np.cumsum(counts)
    return offsets


def _check_row_sums(table: Table, table_row: Ints, total: Floats) -> None:
    usable = (total > 0) & np.isfinite(total)
    wrong = np.flatnonzero(~(usable if table.normalize else np.abs(total - 1) <= ROW_SUM_SLACK))
    if wrong.size == 0:
        return
    row, row_sum = table_row[wrong[0]], total[wrong[0]]
    remedy = (
        "Give it transitions, mark the action as not available in `available`, or list the "
        "state in terminal_states."
        if row_sum == 0
        else "Mend the row, or set normalize to true to rescale it."
    )
    others = f" {wrong.size - 1:,} more live rows are off too." if wrong.size > 1 else ""
    raise InputError(
        f"The transitions of {table.name_row(row)} sum to {row_sum:.9g}, not 1. {remedy}{others}"
    )


@kernel
def _walk(
    horizon: int,
    states: int,
    first_group: Ints,
    group_state: Ints,
    first_row: Ints,
    first_outcome: Ints,
    next_state: Ints,
    start_state: Ints,
    max_triples: int,
) -> tuple[Indices, Indices, Ints, int]:
    """The live groups of each stage, and the group that each followed outcome enters (or -1).

    Stops with fewer stages at a state with no action, which it returns, or past `max_triples`.
    """
    stationary = first_group.size == 2
    first_node = np.zeros(horizon + 1, np.uint32)
    node_group = np.empty(1024, np.uint32)
    next_group = np.full(next_state.size, -1, np.int64)
    group_of = np.zeros(states, np.int64)  # 1 + the state's group in the latest layer that has it
    seen_at = np.zeros(group_state.size, np.int64)
    frontier = np.empty(group_state.size + 1, np.uint32)
    nodes = triples = size = 0
    settled = False
    for h in range(horizon):
        layer = 0 if stationary else h
        if h == 0 or not stationary:
            for group in range(first_group[layer], first_group[layer + 1]):
                group_of[group_state[group]] = group + 1
        if h == 0:
            for state in start_state:
                if group_of[state] == 0:
                    return first_node[:1], node_group, next_group, state
                frontier[size] = group_of[state] - 1
                size += 1
        elif not settled:
            size = 0
            previous = node_group[first_node[h - 1] : first_node[h]]
            for source in previous:
                outcomes = first_outcome[first_row[source]], first_outcome[first_row[source + 1]]
                for outcome in range(outcomes[0], outcomes[1]):
                    state = next_state[outcome]
                    if state == ENDS:
                        continue
                    group = group_of[state] - 1
                    if group < first_group[layer]:
                        return first_node[: h + 1], node_group, next_group, state
                    next_group[outcome] = group
                    if seen_at[group] != h:
                        seen_at[group] = h
                        frontier[size] = group
                        size += 1
            if first_group[layer + 1] - first_group[layer] > _SPARSE * size:
                _sort(frontier, np.int64(0), size)
            else:
                size = 0
                for group in range(first_group[layer], first_group[layer + 1]):
                    frontier[size] = group
                    size += seen_at[group] == h
            settled = size == previous.size
            for i in range(size if settled else 0):
                settled = settled and frontier[i] == previous[i]
        for i in range(size):
            triples += first_row[frontier[i] + 1] - first_row[frontier[i]]
        if triples > max_triples:
            return first_node[: h + 1], node_group, next_group, _NO_DEAD_END
        if nodes + size > node_group.size:
            grown = np.empty(2 * (nodes + size), np.uint32)
            for i in range(nodes):
                grown[i] = node_group[i]
            node_group = grown
        for i in range(size):
            node_group[nodes + i] = frontier[i]
        nodes += size
        first_node[h + 1] = nodes
    return first_node, node_group[:nodes], next_group, _NO_DEAD_END


@kernel
def _gather_rows(
    table_row: Ints,
    first_outcome: Ints,
    next_state: Ints,
    probability: Floats,
    next_group: Ints,
    site_of_group: Ints,
) -> tuple[Indices, Indices, Floats, Floats, Floats]:
    """The live rows, rescaled to sum to 1, with repeated successors added up."""
    kept_first = np.zeros(table_row.size + 1, np.uint32)
    successor = np.empty(next_state.size, np.uint32)
    kept = np.empty(next_state.size)
    ending = np.zeros(table_row.size)
    total = np.zeros(table_row.size)
    mass = np.zeros(site_of_group.size)
    count = 0
    for i, row in enumerate(table_row):
        first = count
        in_order = True
        for outcome in range(first_outcome[row], first_outcome[row + 1]):
            total[i] += probability[outcome]
            if next_state[outcome] == ENDS:
                ending[i] += probability[outcome]
            elif next_group[outcome] >= 0:
                site = site_of_group[next_group[outcome]]
                if mass[site] == 0:
                    in_order = in_order and (count == first or successor[count - 1] < site)
                    successor[count] = site
                    count += 1
                mass[site] += probability[outcome]
        if not in_order:
            _sort(successor, first, count)
        for k in range(first, count):
            kept[k] = mass[successor[k]] / total[i]
            mass[successor[k]] = 0
        ending[i] /= total[i]
        kept_first[i + 1] = count
    return kept_first, successor[:count], kept[:count], ending, total


@lean_kernel
def _sort(values: Indices, first: int, last: int) -> None:
    """Shell's sort. numba's own takes a second to compile."""
    gap = last - first
    while gap > 1:
        gap = 1 if gap < 12 else gap * 3 // 7 | 1
        for i in range(first + gap, last):
            value, j = values[i], i
            while j - gap >= first and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value
