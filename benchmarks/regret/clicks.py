"""Clicks at rates of 1 to 10 %, against Thompson sampling on the true model's form.

Regret is the expected clicks given up. Every method meets the same problems and the same luck.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from benchmarks.regret.policies import ON_OUR_MODEL, Policy, learning
from benchmarks.regret.report import OURS, Result, Target, report
from gapweight.client import RidgeEstimator
from gapweight.schemas.fields.arrays import Floats

THOMPSON = "Thompson sampling"
FIRST_SEED = 20_000
ROUNDS = 20_000


class Visit(NamedTuple):
    context: Any
    rates: Floats
    truth: Any
    """What the peer is told: each arm's cell, or each arm's row of the true design."""


class Problem(NamedTuple):
    arms: int | None
    visits: Iterator[Visit]
    prior: tuple[Floats, Floats] | None = None
    """The true means and deviations of the logistic weights, or None for a table of rates."""


def segments(rng: Generator, rates: Floats) -> Problem:
    """Visitors come from segments of equal size, with rates [S][K]."""
    cells = np.arange(rates.size).reshape(rates.shape)
    visits = [Visit({"segment": f"s{s}"}, rates[s], cells[s]) for s in range(len(rates))]
    return Problem(rates.shape[1], (visits[s] for s in rng.integers(len(rates), size=ROUNDS)))


def random_segments(rng: Generator, size: int, arms: int, common: float, own: float) -> Problem:
    """Log-lifts have a deviation of `common` for an arm, and `own` for an arm in a segment."""
    lifts = rng.normal(0, common, arms) + rng.normal(0, own, (size, arms))
    bases = np.exp(rng.uniform(np.log(0.015), np.log(0.07), (size, 1)))
    return segments(rng, np.clip(bases * np.exp(lifts), 0.01, 0.1))


def visitors(rng: Generator, arms: int, features: int) -> Problem:
    """Each arm's log-odds are linear in the visitor's normal features."""
    deviations = np.tile(np.append(0.3, np.full(features, 0.4 / features**0.5)), arms)
    means = np.tile(np.append(logit(0.04), np.zeros(features)), arms)
    weights = rng.normal(means, deviations)

    def visits() -> Iterator[Visit]:
        for x in rng.normal(size=(ROUNDS, features)):
            design = (np.eye(arms)[:, :, None] * np.append(1.0, x)).reshape(arms, -1)
            yield Visit(x, expit(design @ weights), design)

    return Problem(arms, visits(), (means, deviations))


def catalogue(rng: Generator, shown: int, every: int, kinds: int, groups: int) -> Problem:
    """The oldest item leaves `every` so many rounds. Log-odds add up an item's own appeal, its
    price, and how the visitor's group likes its kind."""
    items = shown + ROUNDS // every
    kind, price = rng.integers(kinds, size=items), rng.normal(size=items)
    deviations = np.r_[0.3, 0.2, np.full(items, 0.25), np.full(groups * kinds, 0.35)]
    means = np.r_[logit(0.035), np.zeros(len(deviations) - 1)]
    weights = rng.normal(means, deviations)

    def visit(group: int, listed: list[int]) -> Visit:
        tastes = np.eye(groups * kinds)[group * kinds + kind[listed]]
        design = np.c_[np.ones(shown), price[listed], np.eye(items)[listed], tastes]
        rows = [
            {
                "group": f"g{group}",
                "item": f"i{i}",
                "kind": f"k{kind[i]}",
                "price": 20 + 5 * price[i],
            }
            for i in listed
        ]
        return Visit(rows, expit(design @ weights), design)

    def visits() -> Iterator[Visit]:
        for first in range(ROUNDS // every):
            seen = [visit(group, [*range(first, first + shown)]) for group in range(groups)]
            yield from (seen[group] for group in rng.integers(groups, size=every))

    return Problem(None, visits(), (means, deviations))


PROBLEMS: dict[str, tuple[int, Callable[[Generator], Problem]]] = {
    "2 segments, 4 % against 3 %": (24, lambda rng: segments(rng, 0.03 + np.eye(2) / 100)),
    "4 segments, 5 arms": (6, lambda rng: random_segments(rng, 4, 5, 0.0, 0.35)),
    "10 segments, 4 arms": (6, lambda rng: random_segments(rng, 10, 4, 0.25, 0.2)),
    "5 numbers, 5 arms": (5, lambda rng: visitors(rng, 5, 5)),
    "8 items, a new one in 1,000": (3, lambda rng: catalogue(rng, 8, 1000, 3, 3)),
    "15 items, a new one in 400": (2, lambda rng: catalogue(rng, 15, 400, 5, 2)),
}
"""The runs of each problem, and what makes one."""

Method = Callable[[Problem, int], Callable[[Visit, Any], int]]


def ours(policy: Policy = learning, estimator: type = RidgeEstimator) -> Method:
    def method(problem: Problem, seed: int) -> Callable[[Visit, Any], int]:
        play = policy(estimator(arms=problem.arms), seed)
        return lambda visit, clicks: play(visit.context, clicks)

    return method


def thompson(problem: Problem, seed: int) -> Callable[[Visit, Any], int]:
    """A Beta(1, 1) for each cell, or a logistic model with the true prior, filtered by Laplace."""
    rng = np.random.default_rng([seed, 2])
    if problem.prior is None:
        counts = np.ones((2, 1000))

        def by_cell(visit: Visit, clicks: Any) -> int:
            arm = int(rng.beta(counts[1, visit.truth], counts[0, visit.truth]).argmax())
            counts[int(clicks[arm]), visit.truth[arm]] += 1
            return arm

        return by_cell
    mean, root = problem.prior[0].copy(), np.diag(problem.prior[1])

    def by_design(visit: Visit, clicks: Any) -> int:
        arm = int((visit.truth @ (mean + root @ rng.standard_normal(len(mean)))).argmax())
        white = visit.truth[arm] @ root
        variance, direction = white @ white, root @ white
        rate = expit(
            visit.truth[arm] @ mean + variance / 2
        )  # The mean of a small, log-normal rate.
        shrink = 1 / (1 + variance * rate * (1 - rate))
        mean[:] += shrink * (clicks[arm] - rate) * direction
        root[:] -= np.outer(direction * ((1 - shrink**0.5) / variance), white)
        return arm

    return by_design


def regret(build: Callable[[Generator], Problem], method: Method, seed: int) -> float:
    rng = np.random.default_rng([seed, 1])
    problem, total = build(rng), 0.0
    play = method(problem, seed)
    for visit, luck in zip(problem.visits, rng.random(ROUNDS), strict=True):
        total += visit.rates.max() - visit.rates[play(visit, luck < visit.rates)]
    return total


def results() -> Iterator[Result]:
    methods = {OURS: ours(), THOMPSON: thompson}
    methods |= {name: ours(policy) for name, policy in ON_OUR_MODEL.items()}
    for name, (runs, build) in PROBLEMS.items():
        seeds = range(FIRST_SEED, FIRST_SEED + runs)
        yield Result(name, {t: [regret(build, m, s) for s in seeds] for t, m in methods.items()})


def main() -> None:
    report("Clicks, with `RidgeEstimator`", results(), [Target(THOMPSON, 0.9)])
