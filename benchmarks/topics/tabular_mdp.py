"""`tabular_mdp`: both solvers against HiGHS, and budgets and curves against single solves."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from timeit import timeit
from typing import Any, Literal

import gymnasium
import numpy as np

import gapweight
from benchmarks import mdps
from benchmarks.harness import CORES, Comparison, Workload, seconds
from benchmarks.highs_cover import seconds_for_every_target
from benchmarks.release import released_seconds
from examples import icu_sepsis
from gapweight.mdp.load import load_mdp
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.solvers.backends.simd import WIDTH
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.pc_igw import sweep
from gapweight.solvers.pc_igw.cover import greedy_routes
from gapweight.solvers.pc_igw.dp import DynamicCovers

GAMMA = 500_000
HIGHS = "a warm-started HiGHS solve for each (h, s, a), sampled"
DENSE = "dense, H = 20, S = 50, A = 5"


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng()
    dense = mdps.dense(rng, 20, 50, 5)
    ours, theirs = _against_highs(dense, "dp", rng, 8)
    work = f"PC-IGW `dp`, {DENSE}, γ = 500,000"
    yield Comparison(work, HIGHS, ours, theirs, 5000, _share_of_matmul(dense, ours))
    ours, theirs = _against_highs(dict(icu_sepsis.load(20)), "dp", rng, 2)
    note = "each HiGHS solve is cut off at 1 s"
    yield Comparison("PC-IGW `dp`, ICU-Sepsis, H = 20", HIGHS, ours, theirs, 1000, note)
    yield from _against_release()
    yield from _stepwise(rng)
    yield from _admitted()
    ours, theirs = _against_highs(mdps.dense(rng, 10, 20, 4), "lp", rng, 40)
    yield Comparison("PC-IGW `lp`, dense, H = 10, S = 20, A = 4", HIGHS, ours, theirs, 2)
    lake = dict(gapweight.from_gymnasium(gymnasium.make("FrozenLake-v1", map_name="8x8"), 30))
    for name, model in (DENSE, dense), ("FrozenLake 8x8, H = 30", lake):
        yield _budget(name, model)
        yield _curve(name, model)
    if len(CORES) > 1:
        yield _second_core(mdps.dense(rng, 20, 256, 5))


def _against_highs(
    model: mdps.Model, solver: Literal["dp", "lp"], rng: np.random.Generator, places: int
) -> tuple[float, float]:
    ours = seconds(partial(gapweight.decide, model, gamma=GAMMA, solver=solver))
    return ours, seconds_for_every_target(load_mdp(TabularMDP(**model), 1.0), GAMMA, rng, places)


def _against_release() -> Iterator[Comparison]:
    model = icu_sepsis.load(20).model_dump(exclude_none=True)
    requests = [{"model": model, "gamma": gamma} for gamma in (GAMMA, 1e8)]
    for request, theirs in zip(requests, released_seconds(requests), strict=True):
        work = f"PC-IGW `dp`, ICU-Sepsis, H = 20, γ = {request['gamma']:,.0f}"
        ours = seconds(partial(gapweight.decide, **request))
        yield Comparison(work, "release 0.1.0", ours, theirs, 2)


def _stepwise(rng: np.random.Generator) -> Iterator[Comparison]:
    sepsis = icu_sepsis.load(20)
    counts = TabularMDP(**mdps.counted(rng, dict(sepsis), 200))
    ours = seconds(partial(gapweight.decide, counts))
    theirs = seconds(partial(gapweight.decide, sepsis, gamma=GAMMA))
    work = "`stepwise`, ICU-Sepsis, H = 20, 200 tries of each action"
    yield Comparison(work, "PC-IGW `dp` on its transitions", ours, theirs, 50)
    large, small = (mdps.counted(rng, mdps.sparse(rng, 20, n, 4, 3), 20) for n in (100_000, 1000))
    ours, theirs = (seconds(partial(gapweight.decide, model)) for model in (large, small))
    work = "`stepwise`, sparse, H = 20, S = 100,000, A = 4"
    yield Comparison(work, "100 solves of S = 1,000", ours, 100 * theirs, 0.5)


def _admitted() -> Iterator[Comparison]:
    """Large jobs within the default limits, each timed once against the service's deadline."""
    taxi, sepsis = gapweight.from_gymnasium(gymnasium.make("Taxi-v4"), 200), icu_sepsis.load(20)
    jobs: dict[str, Callable[[], object]] = {
        "PC-IGW `dp`, Taxi, H = 200": partial(gapweight.decide, taxi, gamma=1e8),
        "A curve of 4 values of γ, ICU-Sepsis, H = 20": partial(
            gapweight.analyze, sepsis, gammas=[1e5, 1e6, 1e7, 1e8]
        ),
    }
    for work, job in jobs.items():
        yield Comparison(work, "the service's default deadline", timeit(job, number=1), 60, 2)


def _share_of_matmul(model: mdps.Model, ours: float) -> str:
    """The multiply-adds that the sweeps really do, over the time of the whole call."""
    typed = TabularMDP(**model)
    solver = DynamicCovers(load_mdp(typed, 1.0), Deadline())
    work, routes = solver.idle_lanes(), greedy_routes(solver.baseline)
    base = 2 * typed.sizes.triples / GAMMA
    sweep.improve(solver.inputs, work, base, solver.targets, routes, 10**9)
    rate, square = 2 * WIDTH * work.tally[sweep.READ] / ours, np.ones((1000, 1000))
    peak = 2e9 / seconds(lambda: square @ square, 0.5)
    return f"{rate / 1e9:.1f} GFLOP/s, {rate / peak:.0%} of this machine's matrix-multiply rate"


def _budget(name: str, model: mdps.Model) -> Comparison:
    """Summed over budgets from near-uniform to near-greedy play."""
    widest = gapweight.decide(model, gamma=1e-6).expected_gap
    ours = theirs = 0.0
    for share in (0.5, 0.1, 0.01):
        search = partial(gapweight.decide, model, regret_budget=share * widest)
        ours += seconds(search, 0.3)
        theirs += seconds(partial(gapweight.decide, model, gamma=search().gamma), 0.3)
    work = f"`regret_budget`, three budgets, {name}"
    return Comparison(work, "one solve at each γ found", ours, theirs, 0.25)


def _curve(name: str, model: mdps.Model) -> Comparison:
    gammas = [point.gamma for point in gapweight.analyze(model).curve]
    ours = seconds(partial(gapweight.analyze, model))
    every = seconds(lambda: [gapweight.decide(model, gamma=gamma) for gamma in gammas])
    work = f"A curve of 30 values of γ, `tabular_mdp`, {name}"
    return Comparison(work, "one solve, averaged over those γ", ours, every / len(gammas), 0.1)


def _second_core(model: mdps.Model) -> Comparison:
    solve, pinned = partial(gapweight.decide, model, gamma=GAMMA), os.sched_getaffinity(0)
    alone = seconds(solve)
    os.sched_setaffinity(0, CORES[:2])
    try:
        shared = seconds(solve)
    finally:
        os.sched_setaffinity(0, pinned)
    work = "PC-IGW `dp` on two cores, dense, H = 20, S = 256, A = 5"
    return Comparison(work, "the same on one core", shared, alone, 1.5)


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    sizes: dict[Literal["small", "usual", "large"], tuple[int, int, int, int]] = {
        "small": (5, 6, 3, 2),
        "usual": (20, 50, 8, 5),
        "large": (20, 158, 25, 16),
    }
    for size, (horizon, states, lp_states, limited_states) in sizes.items():
        model = mdps.dense(rng, horizon, states, 5)
        counts = mdps.counted(rng, mdps.sparse(rng, horizon, states, 5, 3), 20)
        rows: dict[str, dict[str, Any]] = {
            "": {},
            ", pc_igw_theory": {"strategy": "pc_igw_theory", "gamma": 1e9},
            ", tiny γ": {"gamma": 1e-6},
            ", huge γ": {"gamma": 1e14},
            ", budget": {"gamma": None, "regret_budget": 0.002},
            ", many ties": {"model": model | {"rewards": 0 * model["rewards"]}},
            ", sparse": {"model": mdps.sparse(rng, horizon, states**2 // 40 + 2, 4, 3)},
            ", stepwise": {"model": counts, "gamma": None},
            ", pc_igw from counts": {"model": counts, "gamma": None, "strategy": "pc_igw"},
            ", a deterministic chain": {"model": mdps.chain(states)},
            ", lp": {"model": mdps.dense(rng, 10, lp_states, 4), "solver": "lp"},
            ", cost_limit": {"model": mdps.limited(rng, mdps.dense(rng, 6, limited_states, 3))},
        }
        for name, fields in rows.items():
            yield Workload(f"tabular_mdp{name}", size, {"model": model, "gamma": GAMMA} | fields)
