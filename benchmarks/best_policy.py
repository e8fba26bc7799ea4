"""MOCA and PRINCIPLE beside the route that a researcher would take with HiGHS, and whole answers.

That route solves an LP for each stage (MOCA) or each triple (PRINCIPLE's targets). It is timed on
an evenly spaced sample and scaled up. Only HiGHS's own run is counted: not building the LPs, not
reachability or gaps, and not PRINCIPLE's final flow. phistar's times include all of those.
Whole answers are the default ones, less the three lower bounds that search.
"""

import resource
import time

import gymnasium
import highspy
import numpy as np
from scipy import sparse

from benchmarks.conservation import conservation
from phistar import MDP
from phistar.solvers.inputs.catalog import catalog_table
from phistar.solvers.mdp.gaps import value_gaps
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES, evaluate
from phistar.solvers.measures.evaluation.inputs import Inputs

RULE = "|---|---|---|---|---|"
SAMPLE = 12
EPSILON = 0.01
LAKES = ("4x4", 20), ("8x8", 50)
LOWER_BOUNDS = "bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound"
WHOLE = [name for name in DEFAULT_QUANTITIES if name not in LOWER_BOUNDS]


def taxi(horizon, rainy):
    return MDP.from_gymnasium(gymnasium.make("Taxi-v4", is_rainy=rainy), horizon=horizon).table


def answers():
    """(label, table, ε), from the smallest up, as the peak of memory only rises."""
    yield "DoubleChain 31", catalog_table("double_chain", {"length": 31}, 20), 0.1
    yield "FrozenLake 4x4", catalog_table("frozen_lake", {"map": "4x4"}, 20), 0.01
    yield "Garnet 50", catalog_table("garnet", {"states": 50}, 10), 0.05
    yield "RiverSwim 30", catalog_table("river_swim", {"states": 30}, 60), 0.1
    yield "four rooms", catalog_table("four_rooms", {}, 20), 0.1
    yield "FrozenLake 4x4", catalog_table("frozen_lake", {"map": "4x4"}, 100), 0.1
    yield "FrozenLake 8x8", catalog_table("frozen_lake", {"map": "8x8"}, 50), 0.01
    yield "FrozenLake 8x8", catalog_table("frozen_lake", {"map": "8x8"}, 100), 0.1
    yield "Taxi", taxi(20, rainy=False), 0.5
    yield "rainy Taxi", taxi(30, rainy=True), 0.5
    yield "Taxi", taxi(200, rainy=False), 0.5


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
    for table in catalog_table("frozen_lake", {"map": "4x4"}, 20), taxi(2, rainy=False):
        timed(table, WHOLE, EPSILON)  # loads the kernels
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

    columns = f"{len(WHOLE)} quantities, s | `principle` alone, s | peak so far, MB"
    print(f"\n| MDP | ε | {columns} | PEDEL upper/lower |\n{RULE}---|")
    for label, table, epsilon in answers():
        seconds, found = timed(table, WHOLE, epsilon)
        alone, principle = timed(table, ["principle"], epsilon)
        assert principle["principle"].status == "optimal"
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        width = found["pedel"].upper / found["pedel"].lower
        row = f"{epsilon} | {seconds:.3g} | {alone:.3g} | {peak} | {width:.2f}"
        print(f"| {label}, H={table.horizon} | {row} |", flush=True)


if __name__ == "__main__":
    main()
