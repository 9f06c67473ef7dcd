"""Bandits, against what a NumPy user would write."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import brentq
from xxhash import xxh64_intdigest

import gapweight
from benchmarks.harness import Comparison, Workload, side_by_side


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng()
    yield from (_ten_arms(rng), _counts(rng), _array_call(rng))


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    sizes: dict[Any, int] = {"small": 10, "usual": 1000, "large": 10_000}
    for size, arms in sizes.items():
        means = rng.uniform(0.01, 0.05, arms)
        model, gamma = {"kind": "bandit", "means": means}, 100.0 * arms
        counted = {**model, "counts": rng.integers(0, 5000, arms)}
        requests: dict[str, dict[str, Any]] = {
            **{
                s: {"model": model, "gamma": gamma, "strategy": s}
                for s in ("dec", "igw", "squarecb")
            },
            "hellinger": {"model": {**model, "divergence": "hellinger"}, "gamma": gamma / 10},
            "counts": {"model": counted},
            "counts, ids and a floor": {
                "model": {**counted, "ids": [f"arm-{a}" for a in range(arms)]},
                "guardrails": {"floor": 0.1 / arms},
            },
            "budget": {"model": model, "regret_budget": 0.002},
            "ties, 3 slots": {
                "model": {**model, "means": means.round(2)},
                "gamma": gamma,
                "slots": 3,
            },
            "kl, γ = 1e-3": {"model": {**model, "divergence": "kl"}, "gamma": 1e-3},
            "kl, γ = 1e9": {"model": {**model, "divergence": "kl"}, "gamma": 1e9},
        }
        for name, request in requests.items():
            yield Workload(f"bandit {name}", size, request)


def _ten_arms(rng: np.random.Generator) -> Comparison:
    means, gamma = rng.random(10), 100.0

    def plain() -> object:
        weights = 4 * gamma * (means.max() - means)
        lam = brentq(lambda lam: (1 / (lam + weights)).sum() - 1, 1, len(means))
        p = 1 / (lam + weights)
        return rng.choice(len(p), p=p / p.sum())

    model = {"kind": "bandit", "means": means}
    times = side_by_side(lambda: gapweight.decide(model=model, gamma=gamma, key="view-8f31"), plain)
    baseline = "NumPy, `brentq` and `Generator.choice`"
    return Comparison("`decide`, ten arms", baseline, *times, 2)


def _counts(rng: np.random.Generator) -> Comparison:
    counts = rng.integers(500, 5000, 20)
    clicks = rng.binomial(counts, rng.uniform(0.01, 0.05, 20))

    def thompson() -> object:
        draws = rng.beta(1 + clicks, 1 + counts - clicks, (10_000, 20))
        return np.bincount(draws.argmax(1), minlength=20) / 10_000

    model = {"kind": "bandit", "means": clicks / counts, "counts": counts}
    times = side_by_side(lambda: gapweight.decide(model=model, key="view-8f31"), thompson)
    baseline = "Thompson propensities, 10,000 Beta draws an arm"
    return Comparison("`counts`, 20 arms", baseline, *times, 100)


def _array_call(rng: np.random.Generator) -> Comparison:
    means, gamma = rng.random((1_000_000, 20)), 100.0
    keys = [f"view-{row}" for row in range(len(means))]

    def ours() -> Any:
        return gapweight.decide_many(means, keys, gamma=gamma, strategy="squarecb")

    def vectorised() -> Any:
        rows, best = np.arange(len(means)), means.argmax(1)
        p = 1 / (means.shape[1] + gamma * (means[rows, best, None] - means))
        p[rows, best] += 1 - p.sum(1)
        hashed = np.fromiter(map(xxh64_intdigest, map(str.encode, keys)), np.uint64, len(keys))
        bits = _mix(hashed[:, None] ^ _mix(np.arange(means.shape[1], dtype=np.uint64)))
        choices = (np.log(((bits >> 12) + 0.5) / 2**52) / p).argmax(1)
        return p, choices, p[rows, choices]

    assert (ours().choices == vectorised()[1]).all()
    tracemalloc.start()
    output = sum(array.nbytes for array in ours())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Comparison(
        "`decide_many`, 1,000,000 × 20",
        "the same in vectorised NumPy",
        *side_by_side(ours, vectorised),
        2,
        f"peak memory {peak / output:.2f}× the output (at most 2×)",
    )


def _mix(x: Any) -> Any:
    x = x + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x ^= x >> shift
        x *= np.uint64(factor)
    x ^= x >> 31
    return x
