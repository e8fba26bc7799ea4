"""From a table to its live network. Liveness comes from the support graph, never a threshold."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.network import Network, frozen_network
from phistar.solvers.mdp.table import ENDS, ROW_SUM_SLACK, Table, rounding_advice, run_starts
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen, lengths, offsets
from phistar.solvers.numerics.compiled import kernel, lean_kernel

_NO_DEAD_END = -1


class Most(NamedTuple):
    """Over the live rows or sites."""

    listed: int  # outcomes of a row, as the table has them
    outcomes: int  # of a row before the last stage: its successors, and the end
    sources: int  # outcomes that enter a site
    actions: int


class Unrolled(NamedTuple):
    network: Network
    table_row: Ints  # by row of the network
    ending: Floats  # by row of the network: the probability that the episode ends
    most: Most


def unroll(table: Table, limits: Limits) -> Unrolled:
    # A group is the rows of one state (and stage); the live groups become the sites.
    keys = (table.state,) if table.stage is None else (table.state, table.stage)
    first_row = run_starts(*keys).astype(np.uint32)
    heads, groups = first_row[:-1], first_row.size - 1
    if table.stage is None:
        first_group, most_nodes = np.array([0, groups]), groups * table.horizon
    else:
        first_group = table.stage.take(heads).searchsorted(np.arange(table.horizon + 1))
        most_nodes = groups
    first_outcome = table.first_outcome.astype(np.uint32)
    next_state = frozen(table.next_state, np.int64)
    first_node = np.zeros(table.horizon + 1, np.uint32)
    node_group = np.empty(min(most_nodes, limits.live_triples) + groups, np.uint32)
    stages, dead_end, next_group = _walk(
        first_group,
        table.state.take(heads),
        first_row,
        first_outcome,
        next_state,
        frozen(table.start_state, np.int64),
        table.states,
        limits.live_triples,
        first_node,
        node_group,
    )
    if dead_end != _NO_DEAD_END:
        raise InputError(
            f"{table.name_state(dead_end)} is reachable at {table.name_stage(stages)} but has no "
            "available action. Give it one, or list it in terminal_states if it ends the episode."
        )
    if stages < table.horizon:
        raise LimitError(
            f"The MDP has more than {limits.live_triples:,} live (stage, state, action) triples, "
            f"which is the limit; it is passed at {table.name_stage(stages)}. Lower the horizon."
        )

    node_group, actions = node_group[: first_node[-1]], lengths(first_row)
    live = np.zeros(groups, np.bool_)
    live[node_group] = True
    site_of_group, table_row = live.cumsum(dtype=np.uint32) - 1, live.repeat(actions).nonzero()[0]
    given = first_outcome, next_state, frozen(table.probability, np.float64)
    kept_outcome, successor, probability, ending, total = _gather_rows(
        table_row, *given, next_group, site_of_group
    )
    _check_row_sums(table, table_row, total)
    nodes = first_node, site_of_group.take(node_group), offsets(actions.take(node_group))
    rows = offsets(actions[live]), kept_outcome, successor, probability
    most = Most(
        listed=int(lengths(first_outcome).take(table_row).max()),
        outcomes=int((lengths(kept_outcome) + (ending > 0)).max()),
        sources=int(np.bincount(successor, minlength=1).max()),
        actions=int(actions[live].max()),
    )
    network = frozen_network(Network(*nodes, *rows, table.start_mass))
    return Unrolled(network, table_row, ending, most)


def _check_row_sums(table: Table, table_row: Ints, total: Floats) -> None:
    usable = (total > 0) & (total < np.inf) if table.normalize else abs(total - 1) <= ROW_SUM_SLACK
    if usable.all():
        return
    wrong = np.flatnonzero(~usable)
    row, row_sum = table_row[wrong[0]], total[wrong[0]]
    remedy = (
        "Give it transitions, mark the action as not available in `available`, or list the "
        "state in terminal_states."
        if row_sum == 0
        else "Mend the row, or set normalize to true to rescale it."
    )
    others = f" {wrong.size - 1:,} more live rows are off too." if wrong.size > 1 else ""
    given = table.probability[slice(*table.first_outcome[row : row + 2])]
    raise InputError(
        f"The transitions of {table.name_row(row)} sum to {row_sum:.9g}, not 1."
        f"{rounding_advice(given)} {remedy}{others}"
    )


@kernel
def _walk(
    first_group: Ints,
    group_state: Ints,
    first_row: Indices,
    first_outcome: Indices,
    next_state: Ints,
    start_state: Ints,
    states: int,
    max_triples: int,
    first_node: Indices,
    node_group: Indices,
) -> tuple[int, int, Indices]:
    """Write the live groups of each stage, until a state has no action or `max_triples` is passed.

    Returns the stages done, that state, and 1 + the group that each followed outcome enters.
    """
    next_group = np.zeros(next_state.size, np.uint32)
    group_of = np.zeros(states, np.int64)  # 1 + each state's group in the latest layer that has it
    seen_at = np.zeros(group_state.size, np.uint32)  # 1 + the latest stage that has each group
    stationary, settled = first_group.size == 2, False
    previous = begin = end = triples = 0  # the nodes of the stage before, and of this one
    for h in range(first_node.size - 1):
        layer = 0 if stationary else h
        low, high = first_group[layer], first_group[layer + 1]
        for group in range(low, high if layer == h else low):
            group_of[group_state[group]] = group + 1
        for i in range(0 if h else start_state.size):
            if group_of[start_state[i]] == 0:
                return h, start_state[i], next_group
            node_group[end] = group_of[start_state[i]] - 1
            seen_at[node_group[end]] = 1
            end += 1
        for node in range(previous, begin):
            source = node_group[node]
            if settled:
                node_group[end] = source
                end += 1
                continue
            for k in range(first_outcome[first_row[source]], first_outcome[first_row[source + 1]]):
                if next_state[k] != ENDS:
                    next_group[k], group = group_of[next_state[k]], group_of[next_state[k]] - 1
                    if group < low:
                        return h, next_state[k], next_group
                    if seen_at[group] <= h:
                        seen_at[group], node_group[end] = h + 1, group
                        end += 1
        if h and not settled:
            _sort(node_group, begin, end)
            settled = end - begin == begin - previous
            for i in range(end - begin):
                settled = settled and node_group[begin + i] == node_group[previous + i]
        for node in range(begin, end):
            triples += first_row[node_group[node] + 1] - first_row[node_group[node]]
        if triples > max_triples:
            return h, _NO_DEAD_END, next_group
        first_node[h + 1], previous, begin = end, begin, end
    return first_node.size - 1, _NO_DEAD_END, next_group


@kernel
def _gather_rows(
    table_row: Ints,
    first_outcome: Indices,
    next_state: Ints,
    probability: Floats,
    next_group: Indices,
    site_of_group: Indices,
) -> tuple[Indices, Indices, Floats, Floats, Floats]:
    """The live rows, rescaled to sum to 1, with repeated successors added up.

    Returns their offsets, successors and probabilities, and each one's ending and given total.
    """
    kept_first, count = np.zeros(table_row.size + 1, np.uint32), 0
    successor, kept = np.empty(next_state.size, np.uint32), np.empty(next_state.size)
    ending, total = np.zeros(table_row.size), np.zeros(table_row.size)
    mass = np.zeros(site_of_group.size)
    for i in range(table_row.size):
        row, first = table_row[i], count
        in_order = True
        for outcome in range(first_outcome[row], first_outcome[row + 1]):
            total[i] += probability[outcome]
            if next_state[outcome] == ENDS:
                ending[i] += probability[outcome]
            elif next_group[outcome]:
                site = site_of_group[next_group[outcome] - 1]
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
    """Shell's sort. numba's own allocates for each row, and takes a second to compile."""
    gap = last - first
    while gap > 1:
        gap = 1 if gap < 12 else gap * 3 // 7 | 1
        for i in range(first + gap, last):
            value, j = values[i], i
            while j - gap >= first and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value
