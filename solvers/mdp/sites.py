"""The network read against its direction, for recursions that start from a block of sites."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, Ints
from phistar.solvers.numerics.compiled import inlined, kernel, lean_kernel


class Sites(NamedTuple):
    first_source: Indices
    source: Indices  # the sites with an outcome into each site
    earliest: Ints  # the first and last stage at which each site is live
    latest: Ints
    start: Floats


def describe_sites(network: Network) -> Sites:
    return Sites(*_describe_sites(network))


@kernel
def _describe_sites(network: Network) -> tuple[Indices, Indices, Ints, Ints, Floats]:
    sites = network.first_row.size - 1
    first_source = np.zeros(sites + 2, np.uint32)
    source = np.empty(network.successor.size, np.uint32)
    for filling in (False, True):
        last_source = np.full(sites, -1, np.int64)
        for site in range(sites):
            first = network.first_outcome[network.first_row[site]]
            for to in network.successor[first : network.first_outcome[network.first_row[site + 1]]]:
                if last_source[to] != site:
                    last_source[to] = site
                    if filling:
                        source[first_source[to + 1]] = site
                        first_source[to + 1] += 1
                    else:
                        first_source[to + 2] += 1
        for site in range(0 if filling else sites):
            first_source[site + 2] += first_source[site + 1]
    earliest = np.full(sites, network.first_node.size, np.int64)
    latest = np.zeros(sites, np.int64)
    for h in range(network.first_node.size - 1):
        for node in range(network.first_node[h], network.first_node[h + 1]):
            earliest[network.site[node]] = min(earliest[network.site[node]], h)
            latest[network.site[node]] = h
    start = np.zeros(sites)
    for node in range(network.start.size):
        start[network.site[node]] = network.start[node]
    return first_source, source, earliest, latest, start


@lean_kernel
def list_sources(sites: Sites, active: Indices, before: int, listed: Bools, found: Indices) -> int:
    """List the sites that lead into `active` and are live before the given stage, or more.

    Many are listed in order, so that their rows are read in order.
    """
    first_source, source, earliest, _, _ = sites
    count, everywhere = 0, 2 * active.size > listed.size
    for i in range(0 if everywhere else active.size):
        for k in range(first_source[active[i]], first_source[active[i] + 1]):
            if not listed[source[k]] and earliest[source[k]] < before:
                listed[source[k]], found[count] = True, source[k]
                count += 1
    if everywhere or 8 * count > listed.size:
        count = 0
        for site in range(listed.size):
            found[count] = site
            count += earliest[site] < before if everywhere else listed[site]
    for i in range(count):
        listed[found[i]] = False
    return count


@lean_kernel
def write_to_nodes(network: Network, stage: int, goals: Ints, values: Floats, out: Floats) -> None:
    """To the nodes that `goals` have at this stage, found by bisection. Most goals increase."""
    first, end = np.int64(network.first_node[stage]), np.int64(network.first_node[stage + 1])
    node = first
    for lane, goal in enumerate(goals):
        if node > first and network.site[node - 1] >= goal:
            node = first
        beyond = end
        while node < beyond and network.site[node] < goal:
            middle = (node + beyond + 1) // 2
            if middle < beyond and network.site[middle] <= goal:
                node = middle
            else:
                node, beyond = node + 1, middle
        if node < end and network.site[node] == goal:
            out[node] = values[lane]
            node += 1


def components(network: Network) -> Indices:
    """By site, the least of those that transitions connect it with."""
    root = np.arange(network.first_row.size - 1, dtype=np.uint32)
    if network.start.size > 1:
        _join_linked(network, root)
        return root
    return np.zeros_like(root)


@lean_kernel
def _join_linked(network: Network, root: Indices) -> None:
    for site in range(root.size):
        first, last = network.first_row[site], network.first_row[site + 1]
        for k in range(network.first_outcome[first], network.first_outcome[last]):
            one, other = _root_of(root, site), _root_of(root, int(np.int64(network.successor[k])))
            root[max(one, other)] = min(one, other)
    for site in range(root.size):
        root[site] = root[root[site]]


@inlined
def _root_of(root: Indices, site: int) -> int:
    while root[site] != site:
        root[site] = root[root[site]]
        site = int(np.int64(root[site]))
    return site
