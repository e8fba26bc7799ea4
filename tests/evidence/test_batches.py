"""Whole batches, against episodes that are played one by one."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from phistar.solvers.evidence.batches import Sampler, apportion, filled_cells, next_action
from phistar.solvers.evidence.knowledge import Knowledge
from tests.evidence.support import Tiny

PAIRS = {
    (0, 0): [(0, 0, 0.6), (1, 0, 0.4)],
    (0, 1): [(1, 0, 0.8), (2, 0, 0.2)],
    (1, 0): [(0, 0, 0.3), (1, 0, 0.7)],
    (1, 1): [(0, 0, 0.5), (2, 0, 0.5)],
}
ROWS = {(h, *pair): row for h in range(2) for pair, row in PAIRS.items()}
MDP = Tiny(ROWS, [(0, 0, 0.75), (1, 0, 0.25)], np.zeros((2, 2, 2)))
SHARES = np.array([[[0.7, 0.3], [0.5, 0.5]], [[1, 0], [0.35, 0.65]]])
QUOTA = np.array([1.0, 1, 0, 1, 2, 1, 1, 1, 2])


def sampler(pooled=False, sigma=0.0):
    knowledge = Knowledge.declared(MDP.available, pooled=pooled)._replace(sigma=sigma)
    return knowledge, Sampler(knowledge, MDP.model(), np.random.default_rng(0))


def all_logs(episodes):
    """Each log of (stage, cell, number of the outcome) in the order of play, with its chance."""
    for picks in itertools.product(itertools.product((0, 1), repeat=3), repeat=episodes):
        taken, log, chance = np.zeros(SHARES.shape), [], 1.0
        for start, *later in picks:
            state, _, p = MDP.start[start]
            log, chance = [*log, (-1, SHARES.size, start)], chance * p
            for h, pick in enumerate(later):
                if state == 2:
                    chance /= 2
                    continue
                action = next_action(SHARES[h, state], taken[h, state])
                taken[h, state, action] += 1
                log.append((h, (h * 2 + state) * 2 + action, pick))
                state, _, p = PAIRS[state, action][pick]
                chance *= p
        yield log, chance


def exact_law(knowledge, by_stage):
    law = Counter()
    for log, chance in all_logs(3):
        _, cells, picks = np.array(sorted(log, key=lambda step: step[0]) if by_stage else log).T
        filled = filled_cells(knowledge, QUOTA.copy(), knowledge.cell_row[cells])
        law[tuple(np.bincount((2 * filled + picks)[filled >= 0], minlength=18))] += chance
    return law


@pytest.mark.parametrize("pooled", [False, True])
def test_a_batch_has_the_law_of_episodes_played_one_by_one(pooled):
    """Where stages share rows, the order of reading matters: a batch is read stage by stage."""
    knowledge, drawn = sampler(pooled)
    law, runs = exact_law(knowledge, by_stage=pooled), 10_000
    seen = Counter(tuple(drawn.played(QUOTA, SHARES, 3).weight) for _ in range(runs))
    assert set(seen) <= set(law)
    table = np.array([(seen[key], runs * chance) for key, chance in law.items()])
    rare = table[:, 1] < 10
    assert stats.chisquare(*np.vstack([table[~rare], table[rare].sum(axis=0)]).T).pvalue > 1e-3


def test_a_visit_fills_the_first_open_cell_of_its_row():
    knowledge, room = sampler(pooled=True)[0], QUOTA.copy()
    filled = filled_cells(knowledge, room, np.array([0, 2, 0, 2, 0, 0, 4]))
    assert filled.tolist() == [0, 6, 4, -1, 4, -1, 8]
    assert room.tolist() == [0, 1, 0, 1, 0, 1, 0, 1, 1]


def test_visits_are_shared_out_as_they_would_be_one_by_one():
    random = np.random.default_rng(0)
    even = [np.full(3, 1 / 3), np.array([0, 0.25, 0.25, 0.5]), np.array([0.0, 1.0]), np.ones(1)]
    for shares in [*even, *random.dirichlet(np.full(5, 0.3), 20)]:
        taken, at_once = np.zeros((2, shares.size))
        for visits in range(100):
            apportion(shares, float(visits), at_once)
            assert at_once.tolist() == taken.tolist()
            taken[next_action(shares, taken)] += 1
        apportion(shares, 1e12, at_once)
        assert at_once.sum() == 1e12 and np.abs(at_once - 1e12 * shares).max() < shares.size


@pytest.mark.parametrize("episodes", [1e4, 1e12])
def test_any_number_of_episodes_is_drawn_at_once(episodes):
    drawn, quota = sampler()[1], np.full(QUOTA.size, episodes)
    counts = np.array([drawn.played(quota, SHARES, episodes).weight for _ in range(500)])
    assert (counts[:, :8].sum(axis=1) == episodes).all()
    for cell, chance in (8, 0.75), (0, 0.6), (6, 0.3):
        n = counts[:, 2 * cell] + counts[:, 2 * cell + 1]
        deviations = (counts[:, 2 * cell] - n * chance) / np.sqrt(n * chance * (1 - chance))
        assert stats.kstest(deviations, "norm").pvalue > 1e-3


def test_gaussian_rewards_have_the_noise_of_their_counts():
    drawn, quota = sampler(sigma=3.0)[1], 7 * QUOTA
    batches = [drawn.full(quota) for _ in range(1000)]
    assert all((batch.totals == quota).all() for batch in batches)
    sums = [batch.reward[:2] @ batch.weight[:2] for batch in batches]
    assert stats.kstest(sums, "norm", (0, 3 * 7**0.5)).pvalue > 1e-3
