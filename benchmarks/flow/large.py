"""Where users wait: the first call after installing, and MDPs too large to finish in a minute."""

import math
import os
import subprocess
import sys
import tempfile
import time

import phistar

FIRST_CALL = """
import phistar
mdp = phistar.MDP.from_catalog({name!r}, horizon=20)
assert phistar.analyze(mdp, quantities={quantities})["coverage"].status == "optimal"
"""
NEED_W = ("concentrability", "coverability", "coverage_reachability", "behavior_all_policy")
LARGE = (
    ("gridworld", {"size": 60, "slip": 0.2}, 120, NEED_W[:1]),
    ("garnet", {"states": 50_000, "actions": 4, "branching": 5}, 20, (*NEED_W, "reward_free")),
)


def first_call(name, quantities):
    """Seconds from the start of Python, with no kernel in any cache."""
    with tempfile.TemporaryDirectory() as empty:
        places = {"NUMBA_CACHE_DIR": empty, "XDG_CACHE_HOME": empty}
        command = [sys.executable, "-c", FIRST_CALL.format(name=name, quantities=quantities)]
        began = time.perf_counter()
        subprocess.run(command, env=os.environ | places, check=True)
        return time.perf_counter() - began


def main():
    print("| the first answer | quantities | s |\n|---|---|--:|")
    for name, asked in (
        ("deep_sea", ["coverage"]),
        ("frozen_lake", ["coverage"]),
        ("frozen_lake", None),
    ):
        seconds = first_call(name, asked)
        print(
            f"| `{name}`, H=20 | {'`coverage`' if asked else 'default'} | {seconds:.1f} |",
            flush=True,
        )
    if "--first" in sys.argv:
        return
    print("\n| MDP | quantity | lower | upper | ratio | s |\n|---|---|--:|--:|--:|--:|")
    for name, parameters, horizon, quantities in LARGE:
        mdp = phistar.MDP.from_catalog(name, parameters, horizon=horizon)
        answer = phistar.analyze(mdp, quantities=list(quantities), time_limit=60)
        label = ", ".join([name, *(f"{key}={value}" for key, value in parameters.items())])
        for quantity in quantities:
            lower, upper = answer[quantity].lower, answer[quantity].upper or math.inf
            ends = f"{lower:,.6g} | {upper:,.6g} | {upper / lower:.5f}"
            print(f"| {label}, H={horizon} | `{quantity}` | {ends} | {answer.seconds:.0f} |")


if __name__ == "__main__":
    main()
