"""Classification as a contextual bandit: one shuffled pass, and a reward of 1 for the right label.

Regret is the number of wrong labels. Gapweight gets the raw features. Vowpal Wabbit runs on raw
and on standardised features, with costs of 0/1 and of -1/0, and is credited with its best of the
four on each data set.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale
from vowpalwabbit import Workspace

import gapweight
from benchmarks.regret.report import OURS, Result, Target, report
from gapweight.client import Learner, Outcome, RidgeEstimator, Trial
from gapweight.client.estimators.ridge import WIDTH
from gapweight.schemas.fields.arrays import Floats, Ints

VOWPAL_WABBIT = "Vowpal Wabbit `--squarecb`"
FIRST_SEED = 10_000
DATA = {
    "Digits": (datasets.load_digits, 20),
    "Wine": (datasets.load_wine, 100),
    "Breast cancer": (datasets.load_breast_cancer, 100),
}

Method = Callable[[Floats, Ints, int], int]
"""From features [T][d], labels [T] and a seed to the number of mistakes."""


def ours(features: Floats, labels: Ints, seed: int) -> int:
    learner = Learner(_ridge(features, labels), seed=seed)
    mistakes = 0
    for context, label in zip(features, labels.tolist(), strict=True):
        decision = learner.decide(context)
        learner.update(decision, decision.choice.index == label)
        mistakes += decision.choice.index != label
    return mistakes


def squarecb(ridge: RidgeEstimator, context: Floats, key: str) -> int:
    """With Vowpal Wabbit's default schedule, γ = 10·√t."""
    model = {"kind": "bandit", "means": ridge.predict(context).means}
    gamma = 10 * math.sqrt(ridge.seen + 1)
    return gapweight.decide(model, gamma=gamma, strategy="squarecb", key=key).choice.index


def linucb(ridge: RidgeEstimator, context: Floats, key: str) -> int:
    """The highest upper end. It does better without our extra reach for neglected arms."""
    means, errors, _ = ridge.predict(context)
    return int(np.argmax(means + WIDTH * math.sqrt(math.log(ridge.seen + 3)) * errors))


def on_our_regressor(choose: Callable[[RidgeEstimator, Floats, str], int]) -> Method:
    def method(features: Floats, labels: Ints, seed: int) -> int:
        ridge, mistakes = _ridge(features, labels), 0
        for t, (context, label) in enumerate(zip(features, labels.tolist(), strict=True)):
            arm = choose(ridge, context, f"{seed}/{t}")
            ridge.observe(Trial(context, arm, np.empty(0)), Outcome(float(arm == label)))
            mistakes += arm != label
        return mistakes

    return method


def vowpal_wabbit(flags: str, standardise: bool, cost_of_right: int) -> Method:
    def method(features: Floats, labels: Ints, seed: int) -> int:
        workspace = Workspace(f"--cb_explore_adf --squarecb -q sa --quiet {flags}")
        rng, mistakes = np.random.default_rng(seed), 0
        arms = [f"|a arm{arm}" for arm in range(labels.max() + 1)]
        rows = (scale(features) if standardise else features).tolist()
        for row, label in zip(rows, labels.tolist(), strict=True):
            shared = " ".join(f"{j}:{value:.6g}" for j, value in enumerate(row) if value)
            lines = [f"shared |s {shared}", *arms]
            p = np.array(workspace.predict(lines))
            arm = int(p.cumsum().searchsorted(rng.random() * p.sum()))
            lines[arm + 1] = f"0:{cost_of_right + (arm != label)}:{p[arm]} {arms[arm]}"
            workspace.learn(lines)
            mistakes += arm != label
        workspace.finish()
        return mistakes

    return method


def results() -> Iterator[Result]:
    for name, (load, runs) in DATA.items():
        yield _result(name, *load(return_X_y=True), runs)


def _result(name: str, features: Floats, labels: Ints, runs: int) -> Result:
    def regrets(method: Method) -> list[int]:
        seeds = range(FIRST_SEED, FIRST_SEED + runs)
        orders = {seed: np.random.default_rng([seed, 1]).permutation(len(labels)) for seed in seeds}
        return [method(features[order], labels[order], seed) for seed, order in orders.items()]

    def best_setup(flags: str) -> list[int]:
        setups = product((False, True), (0, -1))
        return min((regrets(vowpal_wabbit(flags, *setup)) for setup in setups), key=sum)

    return Result(
        name,
        {
            OURS: regrets(ours),
            VOWPAL_WABBIT: best_setup(""),
            "The same with `--gamma_scale 1000`": best_setup("--gamma_scale 1000"),
            "SquareCB on our regressor": regrets(on_our_regressor(squarecb)),
            "LinUCB on our regressor": regrets(on_our_regressor(linucb)),
        },
    )


def _ridge(features: Floats, labels: Ints) -> RidgeEstimator:
    return RidgeEstimator(arms=int(labels.max()) + 1, dimension=features.shape[1])


def main() -> None:
    report("Contextual bandits", results(), [Target(VOWPAL_WABBIT, 0.75)])
