"""`linear`: against CVXPY, against itself at ten times the arms, and a curve against one solve."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gapweight
from benchmarks.harness import Comparison, Workload, seconds

GAMMA = 100.0


def model(rng: np.random.Generator, arms: int, width: int) -> dict[str, Any]:
    """Gaussian features, with means that span 1."""
    features = rng.normal(size=(arms, width))
    means = features @ rng.normal(size=width)
    return {"kind": "linear", "features": features, "means": means / np.ptp(means)}


def with_cvxpy(problem: dict[str, Any], gamma: float) -> None:
    import cvxpy as cp

    lifted = np.column_stack((np.ones(len(problem["means"])), problem["features"]))
    arms, size = lifted.shape
    p = cp.Variable(arms, nonneg=True)
    outers = np.einsum("ai,aj->ija", lifted, lifted).reshape(-1, arms)
    moment = cp.reshape(outers @ p, (size, size), order="C")
    objective = cp.Maximize(problem["means"] @ p + cp.log_det(moment) / (4 * gamma))
    cp.Problem(objective, [cp.sum(p) == 1]).solve(cp.CLARABEL)


def solve_time(problem: dict[str, Any], gamma: float, budget: float = 1.0) -> float:
    return seconds(partial(gapweight.decide, problem, gamma=gamma), budget)


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng()
    usual, wide, large = model(rng, 1000, 20), model(rng, 2000, 32), model(rng, 20_000, 32)
    for gamma in (1.0, GAMMA):
        theirs = seconds(partial(with_cvxpy, usual, gamma), 0.1)
        work = f"`linear`, 1,000 × 20, γ = {gamma:g}"
        yield Comparison(work, "CVXPY with Clarabel", solve_time(usual, gamma), theirs, 100)
    for gamma in (1.0, GAMMA):
        work = f"`linear`, 20,000 × 32, γ = {gamma:g}"
        times = solve_time(large, gamma), solve_time(wide, gamma)
        yield Comparison(work, "ours at 2,000 × 32", *times, 0.1)
    raw = {"kind": "linear", "features": rng.normal(size=(5000, 64))}
    raw["theta"] = rng.normal(0, 0.01, 64)
    unit = raw | {"features": raw["features"] / np.linalg.norm(raw["features"], axis=1)[:, None]}
    times = solve_time(unit, 10), solve_time(raw, 10)
    yield Comparison("`linear`, 5,000 × 64, rows of unit length", "the raw rows", *times, 0.1)
    gammas = [point.gamma for point in gapweight.analyze(usual).curve]
    single = float(np.mean([solve_time(usual, gamma, 0.1) for gamma in gammas]))
    curve = seconds(partial(gapweight.analyze, usual))
    baseline = "one solve, averaged over the same γ"
    yield Comparison("`linear`, 1,000 × 20, a curve of 30 γ", baseline, curve, single, 0.1)


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    yield Workload("linear", "small", {"model": model(rng, 12, 3), "gamma": GAMMA})
    usual, large = model(rng, 2000, 20), model(rng, 20_000, 20)
    for size, problem in (("usual", usual), ("large", large)):
        arms, request = len(problem["means"]), {"model": problem, "gamma": GAMMA}
        grid = np.linspace(-1, 1, arms)
        corners = rng.integers(0, 2, (arms, 20)).astype(float)
        unit = problem["features"] / np.linalg.norm(problem["features"], axis=1)[:, None]
        rows = {
            "": {},
            ", tiny γ": {"gamma": 1e-6},
            ", huge γ": {"gamma": 1e12},
            ", floor and cap": {"guardrails": {"floor": 0.1 / arms, "cap": 0.05}},
            ", tight caps": {"guardrails": {"cap": 2 / arms}},
            ", budget": {"gamma": None, "regret_budget": 0.02},
            ", unit rows": {"model": problem | {"features": unit}, "gamma": 1e-3},
            ", many ties": {"model": problem | {"features": corners, "means": corners[:, 0]}},
            ", polynomials on a grid": {
                "model": problem | {"features": np.vander(grid, 10), "means": -(grid**2)}
            },
        }
        for name, fields in rows.items():
            yield Workload(f"linear{name}", size, request | fields)
