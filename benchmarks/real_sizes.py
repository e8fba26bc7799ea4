"""Real-sized MDPs through HTTP, each as the first request to a new server."""

import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import orjson
import psutil
from icu_sepsis import ICUSepsisEnv

from benchmarks.flow.instances import catalogued, taxi
from phistar import MDP
from phistar.solvers.inputs.sparse_form import sparse_fields
from tests.support.server import running_server

BOTH = "coverage", "concentrability"


def icu_sepsis(horizon):
    dynamics = ICUSepsisEnv().dynamics
    admissible = np.zeros(dynamics["tx_mat"].shape[:2], bool)
    for state, actions in enumerate(dynamics["admissible_actions"]):
        admissible[state, actions] = True
    fields = {"initial": dynamics["d_0"], "available": admissible, "horizon": horizon}
    mdp = MDP.from_arrays(dynamics["tx_mat"], terminal_states=[713, 714, 715], **fields)
    return sparse_fields(mdp.table)


def grid(size, horizon):
    return catalogued("gridworld", horizon, size=size, slip=0.2)


def lake(horizon):
    return catalogued("frozen_lake", horizon, map="8x8")


CASES = (
    ("FrozenLake 8x8", lambda: lake(100), BOTH),
    ("Taxi", lambda: taxi(200, rainy=False), BOTH),
    ("Taxi rainy", lambda: taxi(200, rainy=True), BOTH),
    ("ICU-Sepsis", lambda: icu_sepsis(20), BOTH),
    ("slippery grid 30x30", lambda: grid(30, 70), BOTH[1:]),
    ("slippery grid 60x60", lambda: grid(60, 120), BOTH),
    ("Taxi", lambda: taxi(2000, rainy=False), BOTH),
)


@contextmanager
def watching_memory(server):
    """Collects the resident size of the server's largest process, every 50 ms."""
    sizes, done = [], threading.Event()

    def watch():
        while not sizes or not done.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                sizes.append(max(process.memory_info().rss for process in server.descendants()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    yield sizes
    done.set()
    watcher.join()


def main():
    print("| MDP | H | live triples | quantity | result | s | worker's peak, MB |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for label, make, names in CASES:
        fields = make()
        for name in names:
            request = {"mdp": fields, "quantities": [name]}
            body = orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY)
            with running_server() as server, watching_memory(server) as sizes:
                began = time.perf_counter()
                response = server.http.post("/v1/analyze", content=body)
                seconds = time.perf_counter() - began
            answer = orjson.loads(response.content)
            found, mdp = answer["quantities"][name], answer["mdp"]
            result = f"{found['upper']:,.7g}"
            if found["status"] != "optimal":
                result = f"[{found['lower']:,.5g}, {found['upper']:,.5g}]"
            print(
                f"| {label} | {mdp['horizon']} | {mdp['live_triples']:,} | `{name}` | {result} "
                f"| {seconds:.2f} | {max(sizes) / 1e6:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
