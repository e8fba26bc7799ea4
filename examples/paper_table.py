"""A paper's table and figure over six environments: python examples/paper_table.py FOLDER

It needs Gymnasium. It writes environments.tex, environments.csv and environments.pdf.
"""

import argparse
from pathlib import Path

import gymnasium

import phistar
from phistar import MDP

QUANTITIES = [
    *("coverage", "concentrability", "reward_free"),
    *("bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound"),
    *("moca", "pedel", "principle"),
]


def environments(horizon: int) -> dict[str, MDP]:
    return {
        "FrozenLake": MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), horizon=horizon),
        "CliffWalking": MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"), horizon=horizon),
        "RiverSwim": MDP.from_catalog("river_swim", horizon=horizon),
        "DoubleChain": MDP.from_catalog("double_chain", {"length": 11}, horizon=horizon),
        "DeepSea": MDP.from_catalog("deep_sea", {"size": 8}),
        "Garnet": MDP.from_catalog("garnet", {"states": 12}, horizon=horizon),
    }


def main(folder: Path, horizon: int, time_limit: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    found = phistar.sweep(
        environments(horizon), quantities=QUANTITIES, epsilon=0.1, time_limit=time_limit
    )
    (folder / "environments.tex").write_text(found.to_latex(digits=3), "utf-8")
    (folder / "environments.csv").write_text(found.to_csv(), "utf-8", newline="")
    phistar.plot(found, folder / "environments.pdf")
    print(found.to_text(digits=3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--horizon", type=int, default=15)
    parser.add_argument("--time-limit", type=float, default=60, help="seconds an environment")
    main(**vars(parser.parse_args()))
