"""Steady bandits, short and long: `counts` with nothing set, against peers that update sooner.

Each run draws fresh rates from its family. The peers update after every round, and Gapweight
only each time the total count has grown by 2 %, unless the problem itself comes in batches.
"""

import csv
import statistics
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from typing import Any, NamedTuple

import numpy as np

import gapweight
from benchmarks.regret import bandit_peers
from benchmarks.regret.report import OURS, Result, Target, report

THOMPSON, SQUARECB = "Thompson sampling", "SquareCB, γ = 10√t"
DIRECTED = "Information-directed sampling"
SEED = 20270102


class Family(NamedTuple):
    name: str
    rates: Callable[[np.random.Generator], Any]
    rounds: int
    runs: int
    batch: int = 1
    normal: bool = False
    """Rewards have unit normal noise. Otherwise they are coins."""


@cache
def open_bandit_rates() -> Any:
    """Each item's click rate under uniform play, in the Open Bandit Dataset's sample (ZOZO)."""
    path = distribution("obp").locate_file("obp/dataset/obd/random/men/men.csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    items, clicks = (np.array([int(row[name]) for row in rows]) for name in ("item_id", "click"))
    return np.bincount(items, clicks) / np.bincount(items)


SHORT = (
    Family("10 arms from U(0, 1)", lambda rng: rng.uniform(0, 1, 10), 500, 1000),
    Family("10 arms from U(0.25, 0.75)", lambda rng: rng.uniform(0.25, 0.75, 10), 500, 1000),
    Family("10 arms from Beta(1, 8)", lambda rng: rng.beta(1, 8, 10), 500, 1000),
    Family("10 arms from Beta(8, 1)", lambda rng: rng.beta(8, 1, 10), 500, 1000),
    Family("10 arms from N(0, 1)", lambda rng: rng.normal(0, 1, 10), 1000, 500, normal=True),
)
LONG = (
    Family("2 arms at 8–12 %", lambda rng: rng.uniform(0.08, 0.12, 2), 40_000, 600),
    Family("4 arms at 0.5–1.2 %", lambda rng: rng.uniform(0.005, 0.012, 4), 200_000, 300),
    Family("8 arms at 60–90 %", lambda rng: rng.uniform(0.6, 0.9, 8), 20_000, 400),
    Family("25 arms near 4 %", lambda rng: rng.beta(4, 96, 25), 80_000, 150),
    Family("100 arms at 1–30 %", lambda rng: rng.uniform(0.01, 0.3, 100), 50_000, 100),
    Family(
        "10 arms at 2–6 %, a week of hourly batches of 800",
        lambda rng: rng.uniform(0.02, 0.06, 10),
        168 * 800,
        200,
        800,
    ),
    Family(
        "Open Bandit Dataset, 34 items",
        lambda rng: rng.permutation(open_bandit_rates()),
        150_000,
        100,
    ),
)


def main() -> None:
    short = [_run(family, THOMPSON, DIRECTED) for family in SHORT]
    report("Short runs", short, [Target(THOMPSON, mean=0.72)])
    long = [_run(family, THOMPSON, SQUARECB) for family in LONG]
    report("Long runs", long, [Target(THOMPSON, mean=0.8), Target(SQUARECB, mean=0.5)])
    tail = statistics.geometric_mean(run.tail(OURS) / run.tail(THOMPSON) for run in short + long)
    print(f"\nOver both, our 95th percentile is {tail:.2f} of {THOMPSON}'s (at most 1.05).")


def _run(family: Family, *peers: str) -> Result:
    regrets = {method: _regrets(family, method) for method in (OURS, *peers)}
    return Result(f"{family.name}, T = {family.rounds:,}", regrets)


def _regrets(family: Family, method: str) -> list[float]:
    """Every method meets the same rates."""
    regrets = []
    for run in range(family.runs):
        rng = np.random.default_rng([SEED, family.rounds, run])
        rates = family.rates(rng)
        counts = METHODS[method](rates, family.normal, family.rounds, family.batch, rng)
        regrets.append(counts @ (rates.max() - rates))
    return regrets


def _ours(rates: Any, normal: bool, rounds: int, batch: int, rng: np.random.Generator) -> Any:
    (counts, sums, squares), done = np.zeros((3, len(rates))), 0
    while done < rounds:
        model = {"kind": "bandit", "means": sums / np.maximum(counts, 1), "counts": counts}
        if normal:
            spread = np.maximum(squares - sums * model["means"], 0)
            model["variances"] = spread / np.maximum(counts - 1, 1)
        size = min(batch if batch > 1 else 1 + done // 50, rounds - done)
        p = gapweight.decide(model=model, key="k").probabilities
        pulls = rng.multinomial(size, p)
        counts += pulls
        if normal:
            arms = np.repeat(np.arange(len(rates)), pulls)
            rewards = rng.normal(rates[arms])
            sums += np.bincount(arms, rewards, len(rates))
            squares += np.bincount(arms, rewards**2, len(rates))
        else:
            sums += rng.binomial(pulls, rates)
        done += size
    return counts


METHODS: dict[str, Callable[..., Any]] = {
    OURS: _ours,
    THOMPSON: bandit_peers.thompson,
    SQUARECB: bandit_peers.squarecb,
    DIRECTED: bandit_peers.information_directed,
}
