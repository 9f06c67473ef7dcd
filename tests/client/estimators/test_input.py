"""What the estimators refuse."""

import pytest

from gapweight.client import (
    CountEstimator,
    Learner,
    RidgeEstimator,
    TabularEstimator,
    VovkEstimator,
)
from tests.client.estimators.teaching import CLASS, teach


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: CountEstimator(0), "arms"),
        (lambda: CountEstimator("abc"), "arms"),
        (lambda: CountEstimator(["a", "a"]), r"arms\[1\]: repeats"),
        (lambda: CountEstimator(10**12), "limit"),
        (lambda: Learner(CountEstimator(2)).decide([1.0]), "context"),
        (lambda: RidgeEstimator(arms=2, dimension=1.5), "dimension"),
        (lambda: RidgeEstimator(arms=2, dimension=10**10), "limit"),
        (lambda: TabularEstimator(10**6, 2, 2), "limit"),
        (lambda: TabularEstimator(2, 2, 2, reward_range=(1, 1)), "reward_range"),
        (lambda: TabularEstimator(2, 2, 2, terminal=[2]), "terminal"),
        (lambda: TabularEstimator(2, 1, 2, available=[[True], [False]]), r"available\[1\]"),
        (lambda: VovkEstimator([[0.5, 1.5]]), "rate"),
        (lambda: VovkEstimator(CLASS, "gaussian"), "sigma"),
        (lambda: VovkEstimator(CLASS, delta=1), "delta"),
        (lambda: teach(VovkEstimator(CLASS), 0, 0.5), "0 or 1"),
        (lambda: teach(VovkEstimator([[0, 1], [0, 0]]), 0, 1), "impossible"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
