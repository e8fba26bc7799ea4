"""Each quantity alone, through the library, HTTP and the command line, on two sizes of MDP.

Arguments name the quantities to time, in place of all.
"""

import json
import subprocess
import sys
from functools import partial

import phistar
from benchmarks.timing import best_time
from phistar.solvers.measures.registry import QUANTITIES
from tests.support.server import PHISTAR, running_server

MDPS = {
    "RiverSwim 6, H=20": {"catalog": "river_swim"},
    "four rooms, H=40": {"catalog": "four_rooms", "horizon": 40},
}


def milliseconds(action):
    seconds, _ = best_time(action)
    return f"{1e3 * seconds:,.{0 if seconds > 0.01 else 1}f}"


def library(request):
    phistar.analyze(phistar.MDP.from_fields(**request["mdp"]), quantities=request["quantities"])


def http(server, request):
    server.http.post("/v1/analyze", json=request).raise_for_status()


def command(request):
    body = json.dumps(request).encode()
    subprocess.run([PHISTAR, "analyze", "-", "--json"], input=body, capture_output=True, check=True)


def main():
    print("Milliseconds, as library / HTTP / command line.\n")
    print(f"| quantity | {' | '.join(MDPS)} |\n|---|--:|--:|")
    library({"mdp": {"catalog": "river_swim"}, "quantities": None})  # loads the kernels
    with running_server() as server:
        routes = library, partial(http, server), command
        for name in [*(sys.argv[1:] or QUANTITIES), None]:
            requests = [{"mdp": mdp, "quantities": name and [name]} for mdp in MDPS.values()]
            cells = [" / ".join(milliseconds(partial(go, r)) for go in routes) for r in requests]
            print(f"| {f'`{name}`' if name else 'the default'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
