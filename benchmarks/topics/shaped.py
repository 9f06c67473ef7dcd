"""`shaped` against the same cone program in CVXPY, and the workloads of that program."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

import gapweight
from benchmarks.harness import Comparison, Workload, seconds
from fixtures.cvxpy_shaped import through_cvxpy

Size = Literal["small", "usual", "large"]
POINTS: dict[Size, int] = {"small": 5, "usual": 12, "large": 120}
ARMS: dict[Size, int] = {"small": 5, "usual": 50, "large": 158}


def comparisons() -> Iterator[Comparison]:
    model = _curve(np.random.default_rng(3), 30)
    for gamma in (1.0, 1e2, 1e4, 1e6):
        ours = partial(gapweight.decide, model, gamma=gamma)
        theirs = partial(through_cvxpy, model["points"], model["means"], gamma)
        certificate = ours().certificate
        assert certificate.value is not None
        assert certificate.lower is not None
        note = (
            f"ours is within {100 * (certificate.value / certificate.lower - 1):.1g} % of the "
            f"optimum; CVXPY's objective is {theirs() / certificate.lower:.4g} times it"
        )
        work = f"`shaped`, 30 concave points, γ = {gamma:,.0f}"
        yield Comparison(work, "the same program in CVXPY", seconds(ours), seconds(theirs), 1, note)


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
    for size, count in ARMS.items():
        arms = {"kind": "bandit", "means": rng.random(count)}
        graph = np.maximum(np.eye(count), rng.random((count, count)) < 0.1)
        models = {
            "a graph": arms | {"feedback": graph},
            "a graph and bounds": arms | {"feedback": graph, "lower": 0, "upper": 1},
            "full": arms | {"feedback": "full"},
        }
        for name, model in models.items():
            yield Workload(f"bandit feedback, {name}", size, {"model": model, "gamma": 5})


def _curve(rng: np.random.Generator, count: int) -> dict[str, Any]:
    points = np.linspace(0, 1, count)
    means = 0.8 - 2 * (points - rng.uniform(0.4, 0.6)) ** 2
    return {"kind": "shaped", "points": points, "means": means, "shape": ["concave"]}
