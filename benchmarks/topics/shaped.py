"""`shaped` against the same program in CVXPY, how it and `feedback` grow, and their workloads."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, Literal

import numpy as np

import gapweight
from benchmarks.harness import Comparison, Workload, side_by_side
from fixtures.cvxpy_shaped import through_cvxpy
from gapweight.solvers.compiled import Floats

Size = Literal["small", "usual", "large"]
POINTS: dict[Size, int] = {"small": 5, "usual": 30, "large": 300}
GRIDS: dict[Size, tuple[int, int]] = {"small": (2, 3), "usual": (3, 4), "large": (10, 12)}
ARMS: dict[Size, int] = {"small": 5, "usual": 50, "large": 500}


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng(3)
    curve = _curve(rng, 30)
    for gamma in (1.0, 1e2, 1e4, 1e6):
        ours, theirs = _ours(curve, gamma), _theirs(curve, gamma)
        times, optimum = side_by_side(ours, theirs), ours().certificate.lower
        note = f"{_accuracy(ours())}; CVXPY's objective is {theirs() / optimum:.4g} times it"
        work = f"`shaped`, 30 concave points, γ = {gamma:,.0f}"
        yield Comparison(work, "the same program in CVXPY", *times, 10, note)
    few, many = (_ours(_curve(rng, count), 200) for count in (15, 150))
    yield Comparison("`shaped`, 150 points", "15 points", *side_by_side(many, few), 1 / 50)
    for gamma in (1.0, 1e2, 1e4):
        ours, theirs = _ours(_dome(_grid(10, 10)), gamma), _theirs(_dome(_grid(6, 6)), gamma)
        work, baseline = f"`shaped`, a 10 × 10 grid, γ = {gamma:,.0f}", "a 6 × 6 grid in CVXPY"
        yield Comparison(work, baseline, *side_by_side(ours, theirs), 1, _accuracy(ours()))
    for name, shown in (("four others", (4, 4)), ("a tenth of the others", (50, 5))):
        many, few = (_ours(_graph(rng, *each), 100) for each in zip((500, 50), shown, strict=True))
        work = f"`feedback`, 500 arms that each reveal about {name}"
        yield Comparison(work, "50 such arms", *side_by_side(many, few), 1 / 20)


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    for size, count in POINTS.items():
        curve = _curve(rng, count)
        noisy = {"means": curve["means"] + rng.normal(0, 0.05, count), "project": True}
        requests: dict[str, dict[str, Any]] = {
            "concave": {"model": curve},
            "concave, projected": {"model": curve | noisy},
            "convex": {"model": curve | {"means": -curve["means"], "shape": ["convex"]}},
            "Lipschitz": {"model": curve | {"shape": None, "lipschitz": 3}},
            "floors": {"model": curve, "guardrails": {"floor": 0.1 / count}},
            "all tied": {"model": curve | {"means": np.zeros(count)}},
            "tiny γ": {"model": curve, "gamma": 1e-6},
            "huge γ": {"model": curve, "gamma": 1e12},
        }
        for name, request in requests.items():
            yield Workload(f"shaped {name}", size, {"gamma": 200} | request)
    finest = {"model": _curve(rng, 1000), "gamma": 200}
    yield Workload("shaped concave, 1,000 points", "large", finest)
    for size, sides in GRIDS.items():
        dome = _dome(_grid(*sides))
        count = len(dome["means"])
        models = {
            "a grid": dome,
            "a grid, projected": dome | {"means": rng.normal(dome["means"], 0.05), "project": True},
            "a convex grid": dome | {"means": -dome["means"], "shape": ["convex"]},
            "a Lipschitz grid": dome | {"shape": None, "lipschitz": 3},
            "scattered in three dimensions": _dome(rng.random((count, 3))),
        }
        for name, model in models.items():
            yield Workload(f"shaped, {name}", size, {"model": model, "gamma": 200})
    for size, count in ARMS.items():
        arms = _graph(rng, count, 4)
        models = {
            "a sparse graph": arms,
            "a sparse graph and bounds": arms | {"lower": 0, "upper": 1},
            "a dense graph": arms | {"feedback": np.tri(count)},
            "full": arms | {"feedback": "full"},
        }
        for name, model in models.items():
            yield Workload(f"bandit feedback, {name}", size, {"model": model, "gamma": 5})


def _ours(model: dict[str, Any], gamma: float) -> partial[Any]:
    return partial(gapweight.decide, model, gamma=gamma)


def _theirs(model: dict[str, Any], gamma: float) -> partial[float]:
    return partial(through_cvxpy, model["points"], model["means"], gamma)


def _accuracy(decision: Any) -> str:
    excess = decision.certificate.value / decision.certificate.lower - 1
    return f"ours is within {100 * excess:.1g} % of the optimum"


def _curve(rng: np.random.Generator, count: int) -> dict[str, Any]:
    points = np.linspace(0, 1, count)
    means = 0.8 - 2 * (points - rng.uniform(0.4, 0.6)) ** 2
    return {"kind": "shaped", "points": points, "means": means, "shape": ["concave"]}


def _grid(*sides: int) -> Floats:
    return np.array(list(product(*(np.linspace(0, 1, side) for side in sides))))


def _dome(points: Floats) -> dict[str, Any]:
    means = 0.8 - ((points - 0.55) ** 2).sum(axis=1) - 0.3 * points[:, 0] * points[:, 1]
    return {"kind": "shaped", "points": points, "means": means, "shape": ["concave"]}


def _graph(rng: np.random.Generator, count: int, shown: int) -> dict[str, Any]:
    """Each arm reveals itself, and about `shown` others."""
    graph = np.maximum(np.eye(count), rng.random((count, count)) < shown / count)
    return {"kind": "bandit", "means": rng.random(count), "feedback": graph}
