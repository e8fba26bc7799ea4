"""Three ways in which logs come about, and whether all of an assessment's claims are true."""

import numpy as np

from tests.support.logs import joined


def fixed_policy(process, episodes, rng):
    return process.play(process.uniform, episodes, rng)


def learner(process, episodes, rng):
    """Mostly greedy for the mean rewards so far, and it may stop after a lucky batch."""
    logs, policy = [], process.uniform
    for first in range(0, episodes, episodes // 10):
        logs.append(process.play(policy, episodes // 10, rng, first))
        policy = 0.8 * trained(process, joined(*logs)) + 0.2 * process.uniform
        if len(logs) > 4 and logs[-1]["reward"].mean() > 1.05 * logs[-2]["reward"].mean():
            break
    return joined(*logs)


def parallel(process, episodes, rng):
    """Ten episodes in each environment, numbered as they end."""
    log = fixed_policy(process, episodes, rng)
    ends = np.bincount(log["episode"]).reshape(-1, 10).cumsum(axis=1).ravel()
    return log | {"episode": ends.argsort(kind="stable").argsort()[log["episode"]]}


def trained(process, log):
    earned, visits = np.zeros(process.shape), np.ones(process.shape)
    np.add.at(earned, (log["step"], log["state"], log["action"]), log["reward"])
    np.add.at(visits, (log["step"], log["state"], log["action"]), 1)
    return np.eye(process.shape[2])[(earned / visits).argmax(axis=2)]


def all_true(report, process, policies, discount=1.0):
    best, chosen = process.solve(None, discount)[0], report.recommended.policy
    values = [
        (report.policies[name], process.solve(p, discount)[0]) for name, p in policies.items()
    ]
    gap = best - process.solve(np.eye(process.shape[2])[chosen], discount)[0]
    return gap <= report.recommended.gap + 1e-12 and all(
        one.lower - 1e-12 <= value <= one.upper + 1e-12
        for one, value in [(report.optimal_value, best), *values]
    )


COLLECTORS = fixed_policy, learner, parallel
