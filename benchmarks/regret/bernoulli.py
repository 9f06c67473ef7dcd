"""Bernoulli bandits: `counts` with nothing set, against Thompson sampling and SquareCB.

Each run draws fresh rates from its family. The peers update after every round, and Gapweight
only each time the total count has grown by 2 %, unless the problem itself comes in batches.
"""

import csv
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from typing import Any, NamedTuple

import numba
import numpy as np

import gapweight
from benchmarks.regret.report import OURS, Result, Target, report

THOMPSON, SQUARECB = "Thompson sampling", "SquareCB, γ = 10√t"
SEED = 20270102


class Family(NamedTuple):
    name: str
    rates: Callable[[np.random.Generator], Any]
    rounds: int
    runs: int
    batch: int = 1


@cache
def open_bandit_rates() -> Any:
    """Each item's click rate under uniform play, in the Open Bandit Dataset's sample (ZOZO)."""
    path = distribution("obp").locate_file("obp/dataset/obd/random/men/men.csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    items, clicks = (np.array([int(row[name]) for row in rows]) for name in ("item_id", "click"))
    return np.bincount(items, clicks) / np.bincount(items)


FAMILIES = (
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
    targets = [Target(THOMPSON, mean=0.8, tail=1.0), Target(SQUARECB, mean=0.5)]
    report("Bernoulli bandits", map(_run, FAMILIES), targets)


def _run(family: Family) -> Result:
    regrets: dict[str, list[float]] = {OURS: [], THOMPSON: [], SQUARECB: []}
    for run in range(family.runs):
        rng = np.random.default_rng([SEED, family.rounds, run])
        rates = family.rates(rng)
        pulls = {
            OURS: _ours(rates, family.rounds, family.batch, rng),
            THOMPSON: _peer(True, rates, family.rounds, family.batch, rng),
            SQUARECB: _peer(False, rates, family.rounds, family.batch, rng),
        }
        for method, counts in pulls.items():
            regrets[method].append(counts @ (rates.max() - rates))
    return Result(f"{family.name}, T = {family.rounds:,}", regrets)


def _ours(rates: Any, rounds: int, batch: int, rng: np.random.Generator) -> Any:
    counts, clicks, done = np.zeros(len(rates)), np.zeros(len(rates)), 0
    while done < rounds:
        model = {"kind": "bandit", "means": clicks / np.maximum(counts, 1), "counts": counts}
        size = min(batch if batch > 1 else 1 + done // 50, rounds - done)
        pulls = rng.multinomial(size, gapweight.decide(model=model, key="k").probabilities)
        counts += pulls
        clicks += rng.binomial(pulls, rates)
        done += size
    return counts


@numba.njit
def _peer(thompson: bool, rates: Any, rounds: int, batch: int, rng: Any) -> Any:
    """Both start from a uniform prior: SquareCB's estimate is the posterior mean."""
    counts, clicks = np.zeros(len(rates)), np.zeros(len(rates))
    wins, losses, scores = clicks + 1, clicks + 1, np.empty(len(rates))
    for done in range(rounds):
        for a in range(len(rates)):
            if done % batch == 0:
                wins[a], losses[a] = 1 + clicks[a], 1 + counts[a] - clicks[a]
            scores[a] = (
                rng.beta(wins[a], losses[a]) if thompson else wins[a] / (wins[a] + losses[a])
            )
        arm = scores.argmax()
        if not thompson:  # Propose any arm, and accept it with K times its probability.
            other = int(rng.random() * len(rates))
            weight = len(rates) + 10 * np.sqrt(done) * (scores[arm] - scores[other])
            arm = other if rng.random() * weight < len(rates) else arm
        counts[arm] += 1
        clicks[arm] += rng.random() < rates[arm]
    return counts
