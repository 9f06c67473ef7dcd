"""The confidence sequences and the chances, against enumeration and plain sampling."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom, norm

from gapweight.solvers.bandit.sequences import Cells, Pairs
from gapweight.solvers.bandit.standings import chance_best
from gapweight.solvers.deadline import Deadline


def side_by_side(visitors, totals):
    """Many pairs of arms at once. Pair i has period i, and is arm i + 1 against arm 0."""
    pairs = len(totals)
    arm = np.column_stack([np.zeros(pairs, int), np.arange(1, pairs + 1)]).ravel()
    visitors, totals = (np.ravel(x).astype(float) for x in (visitors, totals))
    return Cells(np.arange(2 * pairs) // 2, arm, visitors, totals, totals), pairs + 1


@pytest.mark.parametrize("visitors", [(1, 1), (1, 6), (5, 3)])
@pytest.mark.parametrize("rates", [(0.1, 0.1), (0.2, 0.4)])
def test_the_score_has_mean_0_and_the_variance_predicted_even_in_tiny_periods(visitors, rates):
    outcomes = np.array(list(itertools.product(*(range(n + 1) for n in visitors))))
    chances = binom.pmf(outcomes, visitors, rates).prod(axis=1)
    cells, arms = side_by_side([visitors] * len(outcomes), outcomes)
    pairs, truth = (
        Pairs(cells, arms, 0, "conversions"),
        np.full(arms, math.log(rates[1] / rates[0])),
    )
    score, _, predicted = pairs.sums(truth)
    assert chances @ score[1:] == pytest.approx(0, abs=1e-12)
    assert chances @ predicted[1:] == pytest.approx(chances @ score[1:] ** 2, rel=0.03)


@pytest.mark.parametrize("share", [0.5, 0.01])
def test_the_truth_is_seldom_ever_rejected_however_lopsided_the_split(share):
    rng, runs, alpha = np.random.default_rng(0), 4000, 0.005
    split, totals, rejected = np.array([1 - share, share]), np.zeros((runs, 2)), False
    steps = np.ceil(np.geomspace(20, 1e5, 100) / share)
    for step, size in zip(steps, steps.cumsum(), strict=True):
        totals += rng.poisson(step * split * 0.01, (runs, 2))
        cells, arms = side_by_side(np.tile(size * split * 100, (runs, 1)), totals)
        rejected |= np.abs(Pairs(cells, arms, 0, "conversions").excess(np.zeros(arms), alpha)) > 1
    assert alpha / 5 < rejected.sum() / runs <= alpha


@pytest.mark.parametrize("alpha", [0.05, 1e-30])
def test_the_far_tail_of_a_small_arm_keeps_within_alpha(alpha):
    won = np.arange(600)
    for size in (100, 1000, 10_000):
        cells, arms = side_by_side([(1e9, size)] * len(won), [(1e7, y) for y in won.clip(0, size)])
        excess = Pairs(cells, arms, 0, "conversions").excess(np.zeros(arms), alpha)[1:]
        assert binom.pmf(won, size, 0.01) @ (np.abs(excess) > 1) < alpha


def test_a_small_noisy_arm_is_not_taken_to_be_as_quiet_as_the_control():
    rng, sizes, noise = np.random.default_rng(3), np.array([100_000, 1000]), np.array([1, 10])
    totals = rng.normal(0, noise * np.sqrt(sizes), (2000, 2))
    cells, arms = side_by_side(np.tile(sizes, (2000, 1)), totals)
    cells = cells._replace(squares=np.tile(sizes * noise**2.0, 2000))
    excess = Pairs(cells, arms, 0, "signed").excess(np.zeros(arms), 0.05)
    assert (np.abs(excess) > 1).mean() < 0.01


@pytest.mark.parametrize("metric", ["conversions", "amounts", "signed"])
def test_the_ends_are_where_a_fine_grid_puts_them(metric):
    rng = np.random.default_rng(1)
    period, arm = np.divmod(np.arange(24), 4)
    visitors = rng.integers(20, 900, 24).astype(float)
    totals = rng.binomial(visitors.astype(int), 0.05 + 0.03 * arm).astype(float)
    pairs = Pairs(Cells(period, arm, visitors, totals, totals), 4, 1, metric)
    grid = np.linspace(-1.5, 1.5, 1501) * (0.1 if metric == "signed" else 1)
    kept = np.array([np.abs(pairs.excess(np.full(4, x), 0.05)) < 1 for x in grid])
    start = np.array([np.median(grid[column]) for column in kept.T])
    lower, upper = (pairs.end(side, start, 0.05, Deadline()) for side in (-1, 1))
    for a in (0, 2, 3):
        expected = grid[kept[:, a]][[0, -1]]
        assert [lower[a], upper[a]] == pytest.approx(expected, abs=grid[1] - grid[0])


def test_chances_match_sampling_when_the_errors_differ_widely():
    rng = np.random.default_rng(2)
    for arms in (2, 3, 8, 30):
        means, errors = rng.normal(0, 0.1, arms), 10 ** rng.uniform(-4, 0.5, arms)
        draws = rng.normal(means, errors, (100_000, arms)).argmax(axis=1)
        sampled = np.bincount(draws, minlength=arms) / len(draws)
        assert chance_best(means, errors, Deadline()) == pytest.approx(sampled, abs=0.006)
    two = chance_best(np.array([0.0, 1.0]), np.array([0.3, 0.4]), Deadline())
    assert two[0] == pytest.approx(norm.cdf(-2), rel=0.02)
