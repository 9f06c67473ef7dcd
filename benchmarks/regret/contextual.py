"""Classification as a contextual bandit: one shuffled pass, and a reward of 1 for the right label.

Regret is the number of wrong labels. Gapweight gets the raw rows, by name. Vowpal Wabbit runs on
raw and on standardised numbers, with costs of 0/1 and of -1/0, and with its default γ and a hundred
times that. It is credited with its best of the eight on each data set.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.regret.policies import ON_OUR_MODEL, Policy, learning
from benchmarks.regret.report import OURS, Result, Target, report
from benchmarks.regret.supervised import supervised
from benchmarks.regret.tables import Run, reported, shuffled
from gapweight.client import KernelEstimator, RidgeEstimator

VOWPAL_WABBIT = "Vowpal Wabbit"
FIRST_SEED = 10_000
ROWS = 2000
"""The most rows of a short pass."""

Method = Callable[[Run, int], int]
"""From a pass and a seed to the number of mistakes."""


def ours(estimator: type, policy: Policy = learning) -> Method:
    def method(run: Run, seed: int) -> int:
        play, mistakes = policy(estimator(arms=run.arms), seed), 0
        for context, label in zip(run.contexts(), run.labels, strict=True):
            mistakes += play(context, np.arange(run.arms) == label) != label
        return mistakes

    return method


def vowpal_wabbit(gamma_scale: int, standardise: bool, cost_of_right: int) -> Method:
    def method(run: Run, seed: int) -> int:
        flags = f"--cb_explore_adf --squarecb --gamma_scale {gamma_scale} -q sa --quiet"
        workspace, rng, mistakes = Workspace(flags), np.random.default_rng(seed), 0
        arms = [f"|a arm{arm}" for arm in range(run.arms)]
        for shared, label in zip(_lines(run, standardise), run.labels, strict=True):
            lines = [f"shared |s {shared}", *arms]
            p = np.array(workspace.predict(lines))
            arm = int(p.cumsum().searchsorted(rng.random() * p.sum()))
            lines[arm + 1] = f"0:{cost_of_right + (arm != label)}:{p[arm]} {arms[arm]}"
            workspace.learn(lines)
            mistakes += arm != label
        workspace.finish()
        return mistakes

    return method


def _lines(run: Run, standardise: bool) -> list[str]:
    frame = run.frame.copy()
    if standardise:
        numbers = frame.select_dtypes("number")
        frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std().replace(0, 1)
    return [
        " ".join(
            f"c{j}={value.encode().hex()}" if isinstance(value, str) else f"c{j}:{value:.6g}"
            for j, value in enumerate(row)
            if value and value == value
        )
        for row in frame.itertuples(index=False)
    ]


def regrets(name: str, method: Method, rows: int | None) -> list[int]:
    """Two passes, or more of a small set: about 1,000 rounds in all."""
    seeds = range(FIRST_SEED, FIRST_SEED + max(2, 1000 // len(shuffled(name, 0).labels)))
    return [method(shuffled(name, seed, rows), seed) for seed in seeds]


def results(names: list[str], methods: dict[str, Method], rows: int | None) -> Iterator[Result]:
    for name in names:
        setups = product((10, 1000), (False, True), (0, -1))
        tried = [regrets(name, vowpal_wabbit(*setup), rows) for setup in setups]
        peers = {
            VOWPAL_WABBIT: min(tried, key=sum),
            "The same at its default γ": min(tried[:4], key=sum),
        }
        yield Result(name, peers | {t: regrets(name, each, rows) for t, each in methods.items()})


def short_passes() -> None:
    methods = {OURS: ours(KernelEstimator), "`RidgeEstimator`": ours(RidgeEstimator)}
    methods |= {name: ours(KernelEstimator, policy) for name, policy in ON_OUR_MODEL.items()}
    found = results(reported(), methods | {"Told every label": supervised}, ROWS)
    report("Classification, with `KernelEstimator`", found, [Target(VOWPAL_WABBIT, 0.5)])


def whole_passes() -> None:
    names = [name for name in reported() if len(shuffled(name, 0).labels) > ROWS]
    report("The larger sets, whole", results(names, {OURS: ours(KernelEstimator)}, None), [])


def main() -> None:
    short_passes()
    whole_passes()
