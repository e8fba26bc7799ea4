"""From a table to its live network. Liveness comes from the support graph, never a threshold."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.network import Network, frozen_network
from phistar.solvers.mdp.table import ENDS, ROW_SUM_SLACK, Table, rounding_advice, run_starts
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen
from phistar.solvers.numerics.compiled import kernel, lean_kernel

_NO_DEAD_END = -1
_SPARSE = 32  # groups for each live one, from which sorting these beats looking at all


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
    node_group = np.empty(min(most_nodes, limits.live_triples) + groups + 1, np.uint32)
    seen_at = np.zeros(groups, np.uint32)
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
        seen_at,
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

    site = node_group[: first_node[-1]].copy()
    first_triple, first_kept, table_row, actions = _number_sites(first_row, seen_at, site)
    given = first_outcome, next_state, frozen(table.probability, np.float64)
    outcomes, ending, total, most = _gather_rows(table_row, *given, next_group, seen_at)
    _check_row_sums(table, table_row, total)
    network = Network(first_node, site, first_triple, first_kept, *outcomes, table.start_mass)
    return Unrolled(frozen_network(network), table_row, ending, Most(*most, actions))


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
    seen_at: Indices,  # 1 + the latest stage at which each group was seen
) -> tuple[int, int, Indices]:
    """Write the live groups of each stage, until a state has no action or `max_triples` is passed.

    Returns the stages done, that state, and 1 + the group that each followed outcome enters.
    """
    next_group = np.zeros(next_state.size, np.uint32)
    group_of = np.zeros(states, np.int64)  # 1 + each state's group in the latest layer that has it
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
            if high - low > _SPARSE * (end - begin):
                _sort(node_group, begin, end)
            else:
                end = begin
                for group in range(low, high):
                    node_group[end] = group
                    end += seen_at[group] > h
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
def _number_sites(
    first_row: Indices, site_of_group: Indices, site: Indices
) -> tuple[Indices, Indices, Ints, int]:
    """`site_of_group` comes as 0 for a group that is not live, and `site` as each node's group.

    Returns the offsets of the triples and of the live rows, those rows, and the most of one site.
    """
    first_triple = np.zeros(site.size + 1, np.uint32)
    first_kept, table_row = np.zeros(first_row.size, np.uint32), np.empty(first_row[-1], np.int64)
    sites = rows = most = 0
    for group in range(site_of_group.size):
        if site_of_group[group]:
            for row in range(first_row[group], first_row[group + 1]):
                table_row[rows] = row
                rows += 1
            site_of_group[group], first_kept[sites + 1] = sites, rows
            sites, most = sites + 1, max(most, first_row[group + 1] - first_row[group])
    for node in range(site.size):
        group = site[node]
        first_triple[node + 1] = first_triple[node] + first_row[group + 1] - first_row[group]
        site[node] = site_of_group[group]
    return first_triple, first_kept[: sites + 1], table_row[:rows], most


@kernel
def _gather_rows(
    table_row: Ints,
    first_outcome: Indices,
    next_state: Ints,
    probability: Floats,
    next_group: Indices,
    site_of_group: Indices,
) -> tuple[tuple[Indices, Indices, Floats], Floats, Floats, tuple[int, int, int]]:
    """The live rows, rescaled to sum to 1, with repeated successors added up.

    Returns their outcomes, each one's ending and given total, and the first three of `Most`.
    """
    kept_first = np.zeros(table_row.size + 1, np.uint32)
    successor, kept = np.empty(next_state.size, np.uint32), np.empty(next_state.size)
    ending, total = np.zeros(table_row.size), np.zeros(table_row.size)
    mass, entering = np.zeros(site_of_group.size), np.zeros(site_of_group.size, np.int64)
    count = listed = outcomes = sources = 0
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
            entering[successor[k]] += 1
        ending[i] /= total[i]
        kept_first[i + 1] = count
        listed = max(listed, first_outcome[row + 1] - first_outcome[row])
        outcomes = max(outcomes, count - first + (ending[i] > 0))
    for site in range(entering.size):
        sources = max(sources, entering[site])
    return (kept_first, successor[:count], kept[:count]), ending, total, (listed, outcomes, sources)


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
