"""`assess`: python -m benchmarks.logs widths | split | claims | next | speed"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import phistar
from phistar.solvers.evidence.check import CheckPlan, check
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from tests.support.log_collectors import COLLECTORS, all_true, trained
from tests.support.logs import Process, frozen_lake, joined, random_process

DELTA = 0.05
UNIT = {"reward_range": (0, 1), "return_range": (0, 1)}


def taxi():
    import gymnasium

    env = gymnasium.make("Taxi-v4").unwrapped
    transitions, rewards = np.zeros((2, 500, 6, 501))
    for state, actions in env.P.items():
        for action, ((_, arrival, reward, ends),) in actions.items():
            place = state, action, 500 if ends else arrival
            transitions[place], rewards[place] = 1, reward
    return Process(transitions, rewards, env.initial_state_distrib, 20)


def icu_sepsis():
    """With the clinicians' policy. Death, survival and the state after them end an episode."""
    from icu_sepsis import ICUSepsisEnv

    env = ICUSepsisEnv()
    model = (env.dynamics[name][:713] for name in ("tx_mat", "r_mat", "d_0"))
    process = Process(*model, 20)
    return process, np.broadcast_to(env.expert_policy[:713], process.shape)


def importance_sampling(log, policy, behavior, returns):
    """The intervals of vw-estimators, from each whole episode's weight, for returns in a range."""
    from estimators.bandits import clopper_pearson, cressieread, cs

    place, starts = (log["step"], log["state"], log["action"]), np.flatnonzero(log["step"] == 0)
    chances = (np.multiply.reduceat(one[place], starts) for one in (behavior, policy))
    gains = (np.add.reduceat(log["reward"], starts) - returns[0]) / np.ptp(returns)
    methods = clopper_pearson.Interval(), cs.Interval(), cressieread.Interval()
    for logged, predicted, gain in zip(*chances, gains, strict=True):
        for method in methods:
            method.add_example(p_log=logged, r=gain, p_pred=predicted)
    return [
        np.where(np.isnan(ends), (0, 1), ends).clip(0, 1) * np.ptp(returns) + returns[0]
        for ends in (np.array(method.get(DELTA), float) for method in methods)
    ]


def widths():
    """Medians over the logs, as shares of the returns' range. (k) counts the misses."""
    lake, cab, (ward, clinicians) = frozen_lake(), taxi(), icu_sepsis()
    fares = {"reward_range": (-10, 20), "return_range": (-200, 20)}
    sizes = (2_000, 20_000)
    cases = [("FrozenLake", lake, UNIT, lake.uniform, mix, n, 9) for mix in (0, 0.5) for n in sizes]
    cases += [("Taxi", cab, fares, cab.uniform, mix, 20_000, 3) for mix in (0, 0.5, 0.9)]
    cases += [("ICU-Sepsis", ward, UNIT, clinicians, mix, 20_000, 3) for mix in (0, 0.5, 0.9)]
    print("log | optimal | episodes | replay | row sets | V* | V* upper | CP | CS | Cressie-Read")
    for name, process, ranges, other, mix, episodes, logs in cases:
        (value, best), returns, found, uppers = process.solve(), ranges["return_range"], [], []
        behavior = mix * best + (1 - mix) * other
        for seed in range(logs):
            log = process.play(behavior, episodes, np.random.default_rng(seed))
            named = {"policies": {"a": best}, "independent_policies": {"b": best}, "epsilon": 1e3}
            report = phistar.assess(log, **process.sizes, **ranges, **named, pooled_counts=True)
            ours = (report.policies["b"], report.policies["a"], report.optimal_value)
            found.append([(one.lower, one.upper) for one in ours])
            found[-1] += importance_sampling(log, best, behavior, returns)
            uppers.append(report.optimal_value.upper)
        low, high = np.moveaxis(found, 2, 0)
        width = np.median(high - low, axis=0) / np.ptp(returns)
        misses = np.sum((low > value + 1e-9) | (high < value - 1e-9), axis=0)
        cells = [f"{w:.3f}" + f" ({k})" * bool(k) for w, k in zip(width, misses, strict=True)]
        cells.insert(3, f"{np.median(uppers):.3f}")
        print(f"{name}, V* = {value:.3f}", mix, episodes, *cells, sep=" | ", flush=True)


def split():
    """The gap by a plan from a log's first quarter, checked on the rest. The plan is favoured: it
    has the optimal policy, the start, all of δ, one reading, and the best θ in hindsight."""
    lake = frozen_lake()
    best = lake.solve()[1]
    for pooled, episodes in (True, 20_000), (True, 200_000), (False, 20_000), (False, 200_000):
        log = lake.play((best + lake.uniform) / 2, episodes, np.random.default_rng(0))
        known = Knowledge.declared(np.ones(lake.shape, bool), pooled=pooled, reward_range=(0, 1))
        known = known._replace(value_range=np.tile([0.0, 1.0], (20, 1)), start=np.eye(17)[0])
        row, rest = (
            known.row[log["step"], log["state"], log["action"]],
            log["episode"] >= episodes / 4,
        )
        seen, stages = np.bincount(row[~rest], minlength=known.rows), 20 if pooled else 1
        quota = np.maximum(3 * seen - 2.5 * np.sqrt(12 * seen), 0) // stages
        steps = np.flatnonzero(rest)[np.argsort(row[rest], kind="stable")]
        row = row[steps]
        stage = (np.arange(row.size) - np.searchsorted(row, row)) // np.maximum(quota[row], 1)
        used = (stage < stages) & (quota[row] > 0)
        cell, steps = (row + 64 * stage.astype(int))[used], steps[used]
        outcomes = np.minimum(log["next_state"][steps], 16), log["reward"][steps]
        samples = Outcomes.tally(known.cell_row.size, cell, *outcomes)
        plans = (
            CheckPlan(best.argmax(axis=2), quota[known.cell_row], 5.0 * 2**k) for k in range(7)
        )
        gap = min(check(known, plan, samples, DELTA) for plan in plans)
        ours = phistar.assess(log, **lake.sizes, **UNIT, pooled_counts=pooled, epsilon=9.0)
        print(f"{pooled=}, {episodes=}: plan {min(gap, 1):.3f}, assess {ours.recommended.gap:.3f}")


def claims():
    for collect in COLLECTORS:
        rng, true = np.random.default_rng(0), 0
        for run in range(1000):
            process = random_process(rng, horizon=1 + run % 4, staged=run % 8 < 4)
            log = collect(process, 1000, rng)
            named = {"trained": trained(process, log)}, {"even": process.uniform}
            options = {"policies": named[0], "independent_policies": named[1], "epsilon": 9.0}
            options |= {"reward_range": (0, 1), "pooled_counts": run % 8 >= 4, "delta": 0.2}
            report = phistar.assess(log, **process.sizes, **options)
            true += all_true(report, process, named[0] | named[1])
        print(f"{collect.__name__}: all claims held in {true} of 1000 logs at δ = 0.2", flush=True)


def next_episodes():
    lake, small = frozen_lake(), random_process(np.random.default_rng(1), 4, 2, 4)
    transitions, rewards = phistar.MDP.from_catalog("river_swim", horizon=10).to_arrays()
    river = Process(transitions, rewards[..., None], np.eye(len(rewards))[0], 10)
    for name, process, episodes, options in (
        ("FrozenLake, pooled", lake, 2000, UNIT | {"epsilon": 0.1, "pooled_counts": True}),
        ("FrozenLake, pooled", lake, 30, UNIT | {"epsilon": 0.2, "pooled_counts": True}),
        ("river_swim, pooled", river, 200, {"epsilon": 0.3, "pooled_counts": True}),
        ("random, by stage", small, 100, {"epsilon": 0.2}),
    ):
        options, named, enough = process.sizes | {"reward_range": (0, 1)} | options, [], []
        for rng in map(np.random.default_rng, range(10)):
            log = process.play(process.uniform, episodes, rng)
            plan = phistar.assess(log, **options).next
            more = process.play(plan.policy, 2 * plan.episodes, rng, episodes)
            kept = (more["episode"] < episodes + x * plan.episodes for x in (0.5, 1, 2))
            longer = (joined(log, {role: more[role][k] for role in more}) for k in kept)
            enough.append([phistar.assess(one, **options).enough for one in longer])
            named.append(plan.episodes)
        said = f"{name}, {episodes} episodes: named {np.median(named):,.0f}"
        print(f"{said}; enough at 0.5, 1 and 2 times that in {np.sum(enough, axis=0)} of 10")


def speed():
    lake, rng = frozen_lake(), np.random.default_rng(0)
    options = lake.sizes | UNIT | {"pooled_counts": True, "epsilon": 0.01}
    options |= {"policies": {"a": lake.uniform}, "independent_policies": {"b": lake.solve()[1]}}
    phistar.assess(lake.play(lake.uniform, 100, rng), **options)  # loads the kernels
    with tempfile.TemporaryDirectory() as folder:
        for parts in 10, 100:
            path = Path(folder, "log.csv")
            tables = (
                pa.table(lake.play(lake.uniform, 13_700, rng, 13_700 * i)) for i in range(parts)
            )
            with pyarrow.csv.CSVWriter(
                path, pa.table(lake.play(lake.uniform, 1, rng)).schema
            ) as file:
                for table in tables:
                    file.write(table)
            wall, cpu = time.perf_counter(), time.process_time()
            steps = phistar.assess(path, **options).steps
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(f"{steps:,} steps of CSV: {wall:.2f} s, {cpu:.2f} s of CPU, peak {peak:.2f} GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (widths, split, claims, speed)}
    (parts | {"next": next_episodes})[sys.argv[1]]()
