"""MOCA and PRINCIPLE beside the route that a researcher would take with HiGHS.

That route solves an LP for each stage (MOCA) or each triple (PRINCIPLE's targets). It is timed on
an evenly spaced sample and scaled up. Only HiGHS's own run is counted: not building the LPs, not
reachability or gaps, and not PRINCIPLE's final flow. phistar's times include all of those.
"""

import time

import highspy
import numpy as np
from scipy import sparse

from benchmarks.conservation import conservation
from phistar import MDP
from phistar.solvers.inputs.catalog import catalog_table
from phistar.solvers.mdp.gaps import value_gaps
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation.inputs import Inputs

RULE = "|---|---|---|---|---|"
SAMPLE = 12
EPSILON = 0.01
LAKES = ("4x4", 20), ("8x8", 50)


def timed(table, names, epsilon):
    mdp = MDP.from_table(table)
    began = time.perf_counter()
    found = evaluate(mdp, names, Inputs(epsilon=epsilon), time_limit=120)
    assert not found.pending
    return time.perf_counter() - began, found.measures


def up_to(mdp, matrix, start, stage):
    nodes, triples = mdp.network.first_node[stage + 1], mdp.first_triple_of_stage[stage + 1]
    return matrix[:nodes, :triples], start[:nodes]


def highs_seconds(cost, least, matrix, low, high):
    highs, matrix = highspy.Highs(), sparse.csc_array(matrix)
    highs.setOptionValue("output_flag", False)
    highs.addRows(low.size, low, high, 0, [], [], [])
    entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
    highs.addCols(cost.size, cost, least, np.full(cost.size, np.inf), *entries)
    began = time.perf_counter()
    highs.run()
    return time.perf_counter() - began


def sample(count):
    return ((np.arange(SAMPLE) + 0.5) * count / SAMPLE).astype(int)


def moca_by_highs(mdp):
    matrix, start = conservation(mdp)
    gaps = value_gaps(mdp)
    best = gaps.optimal_policy > 0
    effective = np.where(best, np.inf, gaps.scaled)
    effective[best] = np.minimum.reduceat(effective, mdp.network.first_triple[:-1])
    target = (
        EPSILON / np.maximum(effective, EPSILON / mdp.reachability.values[mdp.triple_node])
    ) ** 2
    seconds = []
    for stage in sample(mdp.horizon):
        flows, entering = up_to(mdp, matrix, start, stage)
        least = np.append((target * (mdp.triple_stage == stage))[: flows.shape[1]], 0)
        cost, zero = np.eye(1, least.size, least.size - 1)[0], np.zeros(entering.size)
        seconds.append(
            highs_seconds(cost, least, sparse.hstack([flows, -entering[:, None]]), zero, zero)
        )
    return np.mean(seconds) * mdp.horizon


def principle_by_highs(mdp):
    matrix, start = conservation(mdp)
    gaps = value_gaps(mdp).scaled
    seconds = []
    for triple in sample(mdp.live_triples):
        flows, entering = up_to(mdp, matrix, start, mdp.triple_stage[triple])
        count = flows.shape[1]
        rows = sparse.vstack([flows, gaps[None, :count]])
        bounds = np.append(entering, -np.inf), np.append(entering, EPSILON)
        seconds.append(highs_seconds(-np.eye(1, count, triple)[0], np.zeros(count), rows, *bounds))
    return np.mean(seconds) * mdp.live_triples


def main():
    timed(catalog_table("frozen_lake", {}, 20), ["principle", "moca"], EPSILON)  # loads the kernels
    print(f"| MDP | quantity | phistar, s | HiGHS from {SAMPLE} LPs, s | ratio |\n{RULE}")
    for size, horizon in LAKES:
        table = catalog_table("frozen_lake", {"map": size}, horizon)
        for name, peer in ("principle", principle_by_highs), ("moca", moca_by_highs):
            runs = [timed(table, [name], EPSILON) for _ in range(3)]
            assert all(found[name].status == "optimal" for _, found in runs)
            ours = np.median([seconds for seconds, _ in runs])
            theirs = peer(MDP.from_table(table))
            row = f"{ours:.3g} | {theirs:.3g} | {theirs / ours:.1f}"
            print(f"| FrozenLake {size}, H={horizon} | `{name}` | {row} |", flush=True)


if __name__ == "__main__":
    main()
