"""After the warm-up, no request waits for a kernel."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext

EVERY_QUANTITY = ["double_chain", "deep_sea", "frozen_lake", "garnet", "tree", "minimax_hard"]


def loaded_kernels():
    import gc

    from phistar.solvers.numerics.compiled import Kernel

    kernels = (found.dispatcher for found in gc.get_objects() if type(found) is Kernel)
    return {(k.__module__, k.__name__, n) for k in kernels for n in range(len(k.signatures))}


def kernels_that_the_warm_up_misses():
    import phistar
    from phistar.app.core.warmup import warm_up
    from phistar.solvers.inputs.catalog import CATALOG
    from phistar.solvers.learners.registry import ALGORITHMS
    from phistar.solvers.measures.registry import QUANTITIES

    warm_up()
    warm = loaded_kernels()
    flows = ["coverage", "concentrability"]
    for name in CATALOG:
        mdp = phistar.MDP.from_catalog(name)
        phistar.analyze(mdp, quantities=flows, time_limit=1)
        if name in EVERY_QUANTITY:
            phistar.analyze(mdp, quantities=list(QUANTITIES), time_limit=1)
    wide = phistar.MDP.from_catalog("gridworld", {"size": 12, "slip": 0.2}, horizon=36)
    phistar.analyze(wide, quantities=flows)  # large enough to be dissected
    tree = phistar.MDP.from_catalog("tree")
    phistar.analyze(tree, quantities=flows, solver="highs")
    phistar.MDP.from_arrays([[[1.0]]], horizon=1)
    phistar.MDP.from_sparse([[0, 0, 0, 0, 1]], sparse_rewards=[[0, 0, 1]], horizon=1)
    small = phistar.MDP.from_catalog("tree", {"depth": 2}, horizon=2)
    for algorithm in ALGORITHMS:
        phistar.simulate(small, algorithm=algorithm, runs=1, max_episodes=20)
    return sorted(loaded_kernels() - warm)


def test_the_warm_up_loads_every_kernel():
    # In a new process, as other tests load kernels too.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        assert process.submit(kernels_that_the_warm_up_misses).result() == []


def test_a_missing_kernel_starts_one_other_compiler(monkeypatch):
    from numba.core.event import trigger_event

    from phistar.app.core import compile_ahead

    started = []
    monkeypatch.setattr(compile_ahead, "cores", lambda: 2)
    monkeypatch.setattr(compile_ahead, "_begun", threading.Event())
    monkeypatch.setattr(compile_ahead, "Child", lambda *call: nullcontext(started.append(call)))
    for names in ["coverage"], ["coverage", "pedel"], None:
        with compile_ahead.compiling_ahead(names), trigger_event("numba:compile"):
            pass
    ((function, names),) = started
    assert names == ["pedel"]
    function(names)
