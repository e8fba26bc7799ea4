"""The network read against its direction, for recursions that start from a block of sites."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.network import Network, outcomes_by_site
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, Ints, lengths
from phistar.solvers.numerics.columns import grouped
from phistar.solvers.numerics.compiled import lean_kernel


class Sites(NamedTuple):
    first_source: Indices
    source: Indices  # the sites with an outcome into each site, once for each outcome
    earliest: Ints  # the first and last stage at which each site is live
    latest: Ints
    start: Floats


def describe_sites(network: Network) -> Sites:
    count, widths = network.first_row.size - 1, lengths(network.first_node)
    first_source, outcome = grouped(network.successor.copy(), count)
    source = np.arange(count, dtype=np.uint32).repeat(outcomes_by_site(network)).take(outcome)
    stage, site = np.arange(widths.size).repeat(widths), network.site.astype(np.int64)
    earliest, latest = np.full(count, widths.size), np.zeros(count, np.int64)
    np.minimum.at(earliest, site, stage)
    np.maximum.at(latest, site, stage)
    start = np.bincount(site[: network.start.size], network.start, count)
    return Sites(first_source, source, earliest, latest, np.asarray(start, np.float64))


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
    """To the nodes that `goals` have at this stage. Most goals follow each other."""
    first, end = np.int64(network.first_node[stage]), np.int64(network.first_node[stage + 1])
    node = first
    for lane, goal in enumerate(goals):
        if not (node < end and network.site[node] == goal):
            node = first + np.searchsorted(network.site[first:end], goal)
        if node < end and network.site[node] == goal:
            out[node] = values[lane]
            node += 1


def components(network: Network) -> Ints:
    """By site, a label that it shares with those that transitions connect it with."""
    count, first = network.first_row.size - 1, network.first_outcome.take(network.first_row)
    if network.start.size == 1:
        return np.zeros(count, np.int64)
    from scipy.sparse import csgraph, csr_array

    links = csr_array((network.probability, network.successor, first), (count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)
