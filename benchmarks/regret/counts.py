"""`CountEstimator`'s periods against pooled `counts`: what they cost when steady, and save if not.

Both see the same problems and the same luck, and are told only of conversions. To keep it quick,
each split serves until the visitors have grown by a fortieth.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import gapweight
from benchmarks.regret.report import OURS, Result, Target, report
from gapweight.client import CountEstimator, Outcome, Trial

POOLED = "Pooled `counts`"

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Problem:
    rates: Callable[[np.random.Generator], Floats]
    visitors: int
    runs: int
    level: Callable[[Floats], Floats] = np.ones_like
    """The factor on every rate, by the share of the run that has passed."""
    delay: float = 0.0
    """A conversion's mean delay, as a share of the run."""
    joins: float = 0.0
    """When the last arm joins."""


def around(rate: float, spread: float, arms: int) -> Callable[[np.random.Generator], Floats]:
    return lambda rng: rate * np.exp(rng.normal(0, spread, arms))


def fading(passed: Floats) -> Floats:
    return 0.4 + 0.6 * np.exp(-3 * passed)


STEADY = {
    "2 arms, U(0, 1), 300 visitors": Problem(lambda rng: rng.random(2), 300, 150),
    "10 arms, U(0.25, 0.75), 500": Problem(lambda rng: rng.uniform(0.25, 0.75, 10), 500, 40),
    "5 arms, Beta(1, 8), 2,000": Problem(lambda rng: rng.beta(1, 8, 5), 2_000, 100),
    "3 arms near 20 %, 10,000": Problem(around(0.2, 0.2, 3), 10_000, 120),
    "6 arms near 4 %, 50,000": Problem(around(0.04, 0.3, 6), 50_000, 70),
}
MOVING = {
    "Fading": Problem(around(0.08, 0.2, 5), 20_000, 50, fading),
    "Fading, and an arm joins": Problem(around(0.08, 0.2, 4), 20_000, 50, fading, joins=1 / 3),
    "Six cycles of ±50 %": Problem(
        around(0.08, 0.2, 5), 20_000, 50, lambda x: 1 + np.sin(38 * x) / 2
    ),
    "Late by a quarter of the run": Problem(around(0.08, 0.2, 5), 20_000, 50, delay=0.25),
    "Late, and an arm joins": Problem(around(0.08, 0.2, 4), 20_000, 50, delay=0.25, joins=1 / 3),
}


class Pooled:
    def __init__(self, arms: int) -> None:
        self.table = [[0, 0] for _ in range(arms)]

    def add_arm(self, id: int) -> None:
        self.table.append([0, 0])

    def expose(self, trial: Trial) -> None:
        self.table[trial.index][0] += 1

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        self.table[trial.index][1] += 1

    def request(self, context: None, key: str) -> dict[str, object]:
        counts, conversions = np.transpose(self.table)
        means = conversions / np.maximum(counts, 1)
        return {"model": {"kind": "bandit", "means": means, "counts": counts}}


def regret(problem: Problem, build: type[CountEstimator | Pooled], seed: int) -> float:
    rng, size = np.random.default_rng(seed), problem.visitors
    rates, levels = problem.rates(rng), problem.level(np.arange(size) / size)
    luck, seen = rng.random((len(rates), size)), [0] * len(rates)
    arrivals = (np.arange(size) + rng.exponential(problem.delay * size, size)).astype(int).tolist()
    arms, joins = len(rates) - bool(problem.joins), int(problem.joins * size) or None
    estimator, due, lost, until = build(arms), defaultdict(list), 0.0, 0
    for t in range(size):
        if t == joins:
            estimator.add_arm(arms)
            arms, until = arms + 1, t
        if t == until:
            p = gapweight.decide(**estimator.request(None, ""), key="-").probabilities
            until, gap = t + 1 + t // 40, rates[:arms].max() - p @ rates[:arms]
            drawn = iter(np.searchsorted(p.cumsum()[:-1], rng.random(until - t)).tolist())
        trial = Trial(None, arm := next(drawn), p, t)
        estimator.expose(trial)
        if luck[arm, seen[arm]] < levels[t] * rates[arm]:
            due[arrivals[t]].append(trial)
        seen[arm], lost = seen[arm] + 1, lost + levels[t] * gap
        for converted in due.pop(t, ()):
            estimator.observe(converted, Outcome(1.0))
    return lost


def measure(name: str, problem: Problem) -> Result:
    methods = {OURS: CountEstimator, POOLED: Pooled}
    seeds = range(problem.runs)
    return Result(
        name, {m: [regret(problem, build, s) for s in seeds] for m, build in methods.items()}
    )


def main() -> None:
    for title, problems, most in (("steady", STEADY, 1.1), ("moving", MOVING, 1.0)):
        results = (measure(*each) for each in problems.items())
        report(f"`CountEstimator`, on {title} rates", results, [Target(POOLED, most)])
