"""Real experiments, with drift and late conversions: `experiment` against other splits.

A run starts with an even split, and updates once a period. Its regret is given as a share of an
even split's. The rule's constants were chosen on the even-numbered experiments of each source,
and this suite runs the odd-numbered ones.
"""

import csv
import json
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gapweight
from benchmarks.regret import period_peers as peers
from benchmarks.regret.period_peers import Table
from benchmarks.regret.report import OURS, Result, Target, report

DATA = Path(__file__).parents[1] / "data"
SEED, RUNS = 20270104, 396
PERIODS = np.arange(48)
TOLD = "Gapweight, with `remaining`"
THOMPSON, GROWTHBOOK = "Thompson sampling, pooled", "GrowthBook's rule, rebuilt"
BY_PERIOD, TO_THE_END = "Thompson sampling by period", "Thompson sampling by period, told the end"
DIRECTED = "Information-directed sampling"

Method = Callable[[Table, np.random.Generator], Any]


class Run(NamedTuple):
    rates: Any
    """[arms]: the chance of ever converting, at a level of 1."""
    visitors: Any
    """[periods]"""
    levels: Any
    """[periods]: the factor on every rate."""
    waiting: Any = None
    """[ages][arms]: the share of conversions still to come. By default, none."""
    last_joins: int = 0
    revenue: bool = False


@cache
def upworthy() -> list[Any]:
    """Each test's click rates, where they differ."""
    tests: dict[int, list[float]] = {}
    for row in csv.DictReader((DATA / "upworthy.csv").read_text().splitlines()):
        tests.setdefault(int(row["test"]), []).append(int(row["clicks"]) / int(row["views"]))
    return [np.array(rates) for test, rates in tests.items() if test % 2 and np.ptp(rates)]


@cache
def asos() -> list[dict[str, Any]]:
    return json.loads((DATA / "asos.json").read_text())[1::2]


def steady(run: int, rng: np.random.Generator) -> Run:
    rates = rng.permutation(upworthy()[run % len(upworthy())])
    return Run(rates, np.full(len(PERIODS), 2000), np.ones(len(PERIODS)))


def fading(run: int, rng: np.random.Generator) -> Run:
    cycle = 1 + 0.2 * np.sin(2 * np.pi * (PERIODS / 24 + rng.random()))
    return steady(run, rng)._replace(levels=(0.4 + 0.6 * np.exp(-PERIODS / 16)) * cycle)


def rising(run: int, rng: np.random.Generator) -> Run:
    return steady(run, rng)._replace(levels=0.6 + 0.8 * PERIODS / 48)


def late_arm(run: int, rng: np.random.Generator) -> Run:
    return fading(run, rng)._replace(last_joins=16)


def retail(run: int, rng: np.random.Generator, slower: Any = 1.0) -> Run:
    test = asos()[run % len(asos())]
    days = np.arange(len(test["visitors"]))[:, None]
    waiting = (1 - test["same_day"]) * np.exp(-days / (test["delay"] * slower))
    rates = test["rate"] * np.array(test["lifts"])
    return Run(rates, np.array(test["visitors"]), np.ones(len(days)), waiting)


def five_arms(run: int, rng: np.random.Generator, slower: Any = 1.0) -> Run:
    real = retail(run, rng, slower)
    visitors = np.rint(real.visitors * 200_000 / real.visitors.sum()).astype(int)
    return real._replace(rates=real.rates[0] * np.exp(rng.normal(0, 0.04, 5)), visitors=visitors)


def revenue(run: int, rng: np.random.Generator) -> Run:
    """As fading, where each conversion pays a log-normal amount with σ = 1.5."""
    return fading(run, rng)._replace(revenue=True)


def unequal_delays(run: int, rng: np.random.Generator) -> Run:
    """Five arms, each with its delay scaled by 0.7 to 1.4, which the period model leaves out."""
    return five_arms(run, rng, 2 ** rng.uniform(-0.5, 0.5, 5))


SIX = {
    "Steady": steady,
    "Fading": fading,
    "Rising": rising,
    "Late arm": late_arm,
    "Retail": retail,
    "Retail, five arms": five_arms,
}
HARDER = {"Heavy-tailed revenue": revenue, "Unequal delays": unequal_delays}


def ours(table: Table, rng: np.random.Generator, told: bool = False) -> Any:
    visitors, totals, squares = (column.ravel() for column in table[:3])
    period, arm = np.divmod(np.arange(len(visitors)), table.visitors.shape[1])
    model = {"kind": "experiment", "period": period, "arm": arm, "visitors": visitors}
    binary = (totals == squares).all()
    model |= {"conversions": totals} if binary else {"total": totals, "squares": squares}
    model["remaining"] = table.remaining if told else None
    return gapweight.decide(model, key="k").probabilities


METHODS: dict[str, Method] = {
    OURS: ours,
    TOLD: partial(ours, told=True),
    THOMPSON: peers.thompson,
    GROWTHBOOK: peers.growthbook,
    BY_PERIOD: peers.period_thompson,
    TO_THE_END: peers.period_thompson_to_the_end,
    DIRECTED: peers.information_directed,
}


def main() -> None:
    six, harder = (
        {name: {m: regrets(make, METHODS[m]) for m in METHODS} for name, make in settings.items()}
        for settings in (SIX, HARDER)
    )
    untold = (THOMPSON, GROWTHBOOK, BY_PERIOD, DIRECTED)
    targets = [Target(THOMPSON, mean=0.8), Target(GROWTHBOOK, mean=0.5)]
    report("Real experiments", _results(six, OURS, untold), targets)
    told = _results(six, TOLD, (THOMPSON, TO_THE_END))
    report("Real experiments, with `remaining`", told, [Target(THOMPSON, mean=0.75)])
    report("Heavy tails, and a broken model", _results(harder, OURS, untold), [])


def regrets(make: Callable[[int, np.random.Generator], Run], method: Method) -> list[float]:
    """Every method meets the same runs."""
    generators = (np.random.default_rng([SEED, run]) for run in range(RUNS))
    return [play(make(run, rng), method, rng) for run, rng in enumerate(generators)]


def play(run: Run, method: Method, rng: np.random.Generator) -> float:
    """The regret of one run, as a share of an even split's."""
    visitors, totals, squares = np.zeros((3, len(run.visitors), len(run.rates)))
    pending, lost, even = np.zeros(visitors.shape, int), 0.0, 0.0
    waiting = np.zeros((len(visitors), 1)) if run.waiting is None else run.waiting
    hazard = 1 - waiting / np.vstack([np.ones_like(waiting[:1]), waiting[:-1]]).clip(1e-300)
    for j, (size, level) in enumerate(zip(run.visitors, run.levels, strict=True)):
        arms = len(run.rates) - (j < run.last_joins)
        seen = (np.ascontiguousarray(column[:j, :arms]) for column in (visitors, totals, squares))
        remaining = float(run.visitors[j:].sum())
        p = method(Table(*seen, remaining), rng) if j else np.full(arms, 1 / arms)
        rates = level * run.rates[:arms]
        visitors[j, :arms] = entered = rng.multinomial(size, p)
        pending[j, :arms] = rng.binomial(entered, rates)
        arrived = rng.binomial(pending[: j + 1], hazard[j::-1])
        pending[: j + 1] -= arrived
        if run.revenue:
            for a, count in enumerate(arrived[j]):
                amounts = rng.lognormal(0, 1.5, count)
                totals[j, a], squares[j, a] = amounts.sum(), amounts @ amounts
        else:
            totals[: j + 1] += arrived
            squares[: j + 1] += arrived
        lost += entered @ (rates.max() - rates)
        even += size * (rates.max() - rates.mean())
    return lost / even


def _results(runs: dict[str, Any], us: str, others: tuple[str, ...]) -> Iterator[Result]:
    for name, found in runs.items():
        yield Result(name, {OURS: found[us], **{peer: found[peer] for peer in others}})
