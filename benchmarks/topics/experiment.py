"""An experiment's table, against Thompson propensities, and as it grows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gapweight
from benchmarks.harness import Comparison, Workload, seconds, side_by_side


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng()
    model = table(rng, 20, 336)
    clicks, counts = (
        np.bincount(model["arm"], model[name]) for name in ("conversions", "visitors")
    )

    def thompson() -> object:
        draws = rng.beta(1 + clicks, 1 + counts - clicks, (10_000, 20))
        return np.bincount(draws.argmax(1), minlength=20) / 10_000

    baseline = "Thompson propensities, 10,000 Beta draws an arm, from counts already pooled"
    for form, sent in (("arrays", model), ("lists with text labels", as_text(model))):
        times = side_by_side(partial(gapweight.decide, sent, key="view-8f31"), thompson)
        yield Comparison(f"`experiment`, 20 arms × 336 periods, as {form}", baseline, *times, 10)
    for arms, periods in ((20, 50_000), (1000, 1000)):
        large, small = table(rng, arms, periods), table(rng, 20, periods * arms // 200)
        ours, tenth = (seconds(partial(gapweight.decide, each)) for each in (large, small))
        work = f"`experiment`, {arms:,} arms × {periods:,} periods"
        yield Comparison(work, "ten times a table of 100,000 rows", ours, 10 * tenth, 0.8)


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    sizes: dict[Any, tuple[int, int]] = {"small": (3, 14), "usual": (20, 336), "large": (60, 1120)}
    for size, shape in sizes.items():
        model = table(rng, *shape)
        total = 40.0 * model["conversions"]
        revenue = model | {"conversions": None, "total": total, "squares": 40 * total}
        signed = revenue | {"total": total - 2 * model["visitors"]}
        signed["squares"] = revenue["squares"] - 4 * total + 4 * model["visitors"]
        order = rng.permutation(len(total))
        requests: dict[str, dict[str, Any]] = {
            "conversions": {"model": model},
            "text labels": {"model": as_text(model)},
            "shuffled": {"model": {k: v if k == "kind" else v[order] for k, v in model.items()}},
            "revenue": {"model": revenue},
            "profit": {"model": signed},
            "identify": {"model": model, "strategy": "identify"},
            "budget and cap": {"model": model, "regret_budget": 0.01, "guardrails": {"cap": 0.6}},
        }
        for name, request in requests.items():
            yield Workload(f"experiment {name}", size, request)
        for name in ("conversions", "text labels", "revenue", "profit"):
            yield Workload(f"report {name}", size, requests[name], "report")


def table(rng: np.random.Generator, arms: int, periods: int) -> dict[str, Any]:
    """A level that cycles, and a split that moves from even toward the best arms."""
    period, arm = np.divmod(np.arange(arms * periods), arms)
    lifts = rng.uniform(0.8, 1.2, arms)
    shares = np.exp(30 * np.linspace(0, 1, periods)[:, None] * lifts)
    visitors = 2 + rng.poisson(200 * arms * shares / shares.sum(1, keepdims=True)).ravel()
    conversions = rng.binomial(visitors, 0.04 * lifts[arm] * (1 + 0.3 * np.sin(period / 4)))
    columns = {"period": period, "arm": arm, "visitors": visitors, "conversions": conversions}
    return {"kind": "experiment", **columns}


def as_text(model: dict[str, Any]) -> dict[str, Any]:
    """As a database driver gives it: lists, in which equal labels are separate strings."""
    labels = {name: [f"{name}-{code}" for code in model[name]] for name in ("period", "arm")}
    return model | labels | {name: model[name].tolist() for name in ("visitors", "conversions")}
