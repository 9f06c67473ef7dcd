"""`finite`: row generation against the whole LP, and a curve against one solve."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.optimize import linprog

import gapweight
from benchmarks.harness import Comparison, Workload, seconds, side_by_side
from gapweight.solvers.compiled import Floats

GAMMA = 20.0
SIZES: dict[Literal["small", "usual", "large"], tuple[int, int]] = {
    "small": (20, 5),
    "usual": (2000, 50),
    "large": (10_000, 100),
}


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng(2)
    for size, target in ((SIZES["usual"], 10), (SIZES["large"], 25)):
        model = _rates(rng, *size)
        work = f"`finite`, {size[0]:,} × {size[1]}"
        central = model | {"estimate": model["models"].mean(axis=0)}
        for name, case in ((work, model), (f"{work}, estimate at the class's mean", central)):
            ours = partial(gapweight.decide, case, gamma=GAMMA)
            theirs = partial(_whole_lp, _payoffs(case["models"], case["estimate"]))
            note = f"values differ by {abs(ours().certificate.value - theirs()):.0e}"
            times = seconds(ours), seconds(theirs, 0.5)
            yield Comparison(name, "`linprog` on the whole LP", *times, target, note)
        gammas = [point.gamma for point in gapweight.analyze(model).curve]
        singles = [seconds(partial(gapweight.decide, model, gamma=each), 0.05) for each in gammas]
        curve = seconds(partial(gapweight.analyze, model))
        baseline = "one solve, averaged over those γ"
        yield Comparison(f"{work}, a curve of 30 γ", baseline, curve, float(np.mean(singles)), 0.1)
    wide = partial(gapweight.decide, _rates(rng, 10, 50_000), gamma=GAMMA)
    times = side_by_side(partial(wide, guardrails={"cap": 2 / 50_000}), wide)
    yield Comparison("`finite`, 10 × 50,000, with a cap of 2/K", "no cap", *times, 1 / 3)


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    for size, (models, decisions) in SIZES.items():
        rates = _rates(rng, models, decisions)
        mixture = rates | {"estimate": None, "weights": rng.dirichlet(np.ones(models))}
        gaussian = mixture | {"family": "gaussian", "sigma": 0.5}
        outcomes = {
            "family": "categorical",
            "models": rng.dirichlet(np.ones(4), (models, decisions)),
            "outcome_rewards": [0, 1, 2, 5],
            "divergence": "kl",
        }
        table = {"family": "table", "divergences": rng.exponential(0.05, (models, decisions))}
        ties = {"models": rng.integers(1, 4, (models, decisions)) / 4}
        requests: dict[str, dict[str, Any]] = {
            "dec": {"model": rates},
            "dec, floors and caps": {
                "model": rates,
                "guardrails": {"floor": 0.2 / decisions, "cap": 3 / decisions},
            },
            "dec, randomized": {"model": mixture | {"randomized": True}},
            "dec, Gaussian mixture": {"model": gaussian},
            "dec, categorical": {"model": mixture | outcomes},
            "dec, table": {"model": rates | table},
            "dec, many ties": {"model": rates | ties},
            "dec, wide": {"model": _rates(rng, decisions, models)},
            "dec, wide and capped": {
                "model": _rates(rng, decisions, models),
                "guardrails": {"cap": 2 / models},
            },
            "dec, tiny γ": {"model": rates, "gamma": 1e-6},
            "dec, huge γ": {"model": rates, "gamma": 1e12},
        }
        for strategy in ("bayes", "posterior_sampling", "ids"):
            requests[strategy] = {"model": mixture, "strategy": strategy}
        for name, request in requests.items():
            yield Workload(f"finite {name}", size, {"gamma": GAMMA} | request)


def _rates(rng: np.random.Generator, models: int, decisions: int) -> dict[str, Any]:
    return {
        "kind": "finite",
        "family": "bernoulli",
        "models": rng.uniform(0.05, 0.95, (models, decisions)),
        "estimate": rng.uniform(0.05, 0.95, decisions),
    }


def _payoffs(rates: Floats, estimate: Floats) -> Floats:
    hellinger = 2 - 2 * (np.sqrt(rates * estimate) + np.sqrt((1 - rates) * (1 - estimate)))
    return np.asarray(rates.max(axis=1, keepdims=True) - rates - GAMMA * hellinger)


def _whole_lp(payoffs: Floats) -> float:
    """The baseline is given the payoffs; our time includes validation and computing them."""
    models, decisions = payoffs.shape
    result = linprog(
        np.append(np.zeros(decisions), 1.0),
        A_ub=np.hstack((payoffs, -np.ones((models, 1)))),
        b_ub=np.zeros(models),
        A_eq=[np.append(np.ones(decisions), 0.0)],
        b_eq=[1.0],
        bounds=[(0, None)] * decisions + [(None, None)],
    )
    return float(result.fun)
