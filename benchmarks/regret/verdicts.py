"""The report's promises: coverage over whole runs, width, and visitors to a winner.

Every run is split by Gapweight itself, and looked at after every period. The constants were
chosen on even steady splits and on the even-numbered Upworthy tests, and this runs the odd ones.
"""

import dataclasses
import math

import numpy as np
from gbstats.frequentist.tests import SequentialTwoSidedTTest
from gbstats.models.statistics import ProportionStatistic
from scipy.stats import norm

import gapweight
from benchmarks.regret.experiments import upworthy
from fixtures.looks import World, errors, lognormal, looks, pareto, profit
from gapweight.solvers.bandit.sequences import Cells, Pairs

SEED, RUNS, PERIODS = 20270105, 400, 30
MOST_VISITORS = 50_000_000


def _world(rates: list[float], visitors: int, **more: object) -> World:
    late = {"drift": True, "delays": [3.0] * len(rates)}
    return World(rates, [visitors] * PERIODS, **late | more)


FORWARD = _world([0.1, 0.1], 5000, delays=[5, 2])
WORLDS = {
    "A/A, steady, no delay": _world([0.05] * 2, 2000, drift=False, delays=None),
    "A/A": _world([0.05] * 2, 2000),
    "A/A, 20 arms": _world([0.05] * 20, 10_000),
    "Four close arms, one joining late": _world([0.05, 0.052, 0.048, 0.053], 5000, joins=10),
    "Rates that start near 60 %": _world([0.6, 0.606, 0.58], 5000),
    "Rare conversions, 0.1 %": _world([0.001, 0.001, 0.0013], 5000),
    "Tiny samples, 12 visitors a period": _world([0.4, 0.4, 0.6], 12),
    "Log-normal revenue, σ = 2": _world([0.05] * 3, 5000, order=lognormal, prices=[1, 1.1, 1.05]),
    "Pareto revenue with no variance, A/A": _world([0.05] * 2, 5000, order=pareto),
    "Tiny samples of revenue, A/A": _world([0.5] * 2, 12, order=lognormal),
    "Profit, of either sign, steady, no delay": _world(
        [0.1, 0.11], 2000, drift=False, delays=None, order=profit, signed=True
    ),
    "An arm only brings conversions forward": dataclasses.replace(FORWARD, settles=True),
    "The same, without `settled`": FORWARD,
}


def main() -> None:
    coverage()
    width()
    visitors_to_a_winner()


def coverage(runs: int = RUNS) -> None:
    print(f"\n### Runs, of {runs}, in which some interval ever missed / a winner was false\n")
    _head("Experiment", "`dec`", "`identify`", "Ordinary, under `dec`", "Ordinary, read once")
    for number, (name, world) in enumerate(WORLDS.items()):
        rng, wrong = np.random.default_rng([SEED, number]), np.zeros((runs, 4, 2), bool)
        for run in wrong:
            for model in looks(world, "dec", rng):
                run[3] = _ordinary_errors(world, model)
                run[2] |= run[3]
                run[0] |= run[0].all() or errors(world, model)
            for model in looks(world, "identify", rng):
                run[1] |= run[1].all() or errors(world, model)
        _row(name, *(f"{missed:.1f} / {false:.1f} %" for missed, false in 100 * wrong.mean(axis=0)))


def _ordinary_errors(world: World, model: gapweight.Experiment) -> tuple[bool, bool]:
    """Normal intervals on pooled means, with Bonferroni's correction for the arms."""
    cells, truth = model.cells(settled=True), world.means()
    n, total, squares = (np.bincount(cells.arm, column, len(truth)) for column in cells[2:])
    z = norm.isf(0.025 / (len(truth) - 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        means = total / n
        noise = (squares - total * means) / (n - 1) / n
        if not world.signed:
            means, noise, truth = np.log(means), noise / means**2, np.log(truth)
        off = means - truth
        missed = np.abs(off - off[0]) > z * np.sqrt(noise + noise[0])
        leader = int(np.nan_to_num(means, nan=-np.inf).argmax())
        beaten = means[leader] - means > z * np.sqrt(noise + noise[leader])
    return missed.any(), beaten.sum() == len(truth) - 1 and (truth >= truth[leader]).sum() > 1


def width() -> None:
    sizes = [100, 300, 1000, 3000, 10_000, 30_000, 100_000]
    print("\n### Our width over GrowthBook's sequential test's, by conversions in all\n")
    _head("Rate", *(f"{size:,}" for size in sizes), "Mean")
    rng = np.random.default_rng(SEED)
    for rate in (0.005, 0.02, 0.08, 0.25):
        ratios = [np.mean([_width_ratio(rate, size, rng) for _ in range(40)]) for size in sizes]
        _row(f"{100 * rate:g} %", *(f"{ratio:.2f}" for ratio in [*ratios, np.mean(ratios)]))


def _width_ratio(rate: float, conversions: int, rng: np.random.Generator) -> float:
    visitors = round(conversions / rate / 2)
    won = rng.binomial(visitors, [rate, 1.05 * rate]).tolist()
    model = gapweight.Experiment(arm=[0, 1], visitors=[visitors] * 2, conversions=won)
    ours = gapweight.report(model).arms[1].lift
    theirs = SequentialTwoSidedTTest(*(ProportionStatistic(n=visitors, sum=y) for y in won))
    lower, upper = theirs.compute_result().ci
    return (ours.upper - ours.lower) / (upper - lower)


def visitors_to_a_winner() -> None:
    """Each period has 2,000 visitors, or a tenth of those so far if that is more."""
    tests, sizes = upworthy(), [2000]
    while sum(sizes) < MOST_VISITORS:
        sizes.append(min(max(2000, sum(sizes) // 10), MOST_VISITORS - sum(sizes)))
    print(f"\n### Visitors to a winner, on {len(tests)} Upworthy tests\n")
    _head("Split", "Median", "Over an even split's ± s.e.", "No winner by 50 million", "False")
    even = None
    for name, strategy in (("Even", None), ("`identify`", "identify"), ("`dec`", "dec")):
        rng = np.random.default_rng(SEED)
        runs = [_first_winner(World(rates.tolist(), sizes), strategy, rng) for rates in tests]
        needed, undecided, false = np.array(runs, float).T
        even = needed if even is None else even
        logs = np.log(needed / even)
        ratio = math.exp(logs.mean())
        error = ratio * logs.std() / math.sqrt(len(logs))
        shares = (f"{100 * each.mean():.1f} %" for each in (undecided, false))
        _row(name, f"{np.median(needed):,.0f}", f"{ratio:.2f} ± {error:.2f}", *shares)


def _first_winner(
    world: World, strategy: str | None, rng: np.random.Generator
) -> tuple[float, bool, bool]:
    """The visitors so far, whether there was none, and whether the winner is false."""
    arms, means = len(world.rates), world.means()
    for model in looks(world, strategy, rng):
        cells = Cells(*model.cells())
        rates = np.bincount(cells.arm, cells.totals) / np.bincount(cells.arm, cells.visitors)
        behind = Pairs(cells, arms, rates.argmax(), "conversions").excess(
            np.zeros(arms), 0.1 / arms
        )
        close = (behind < -0.9).sum() == arms - 1  # Otherwise a report would be time wasted.
        if close and (winner := gapweight.report(model).winner) is not None:
            return cells.visitors.sum(), False, (means >= means[winner]).sum() > 1
    return MOST_VISITORS, True, False


def _head(*names: str) -> None:
    _row(*names)
    _row(*["---"] * len(names))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
