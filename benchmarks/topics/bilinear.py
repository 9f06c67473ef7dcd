"""`bilinear`: workloads for the sweep."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Workload


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    shapes = ("small", (10, 3, 3)), ("usual", (1000, 10, 8)), ("large", (10_000, 10, 8))
    for size, shape in shapes:
        factors = rng.dirichlet(np.ones(shape[2]), shape[:2])
        values = (factors @ rng.random(shape[2])).mean(axis=1)
        model = {"kind": "bilinear", "values": values, "factors": factors, "return_range": 1}
        rows = {
            "": {},
            ", pc_igw_theory": {"strategy": "pc_igw_theory", "gamma": 1e8},
            ", off policy": {"model": model | {"on_policy": False}},
            ", tiny γ": {"gamma": 1e-6},
            ", huge γ": {"gamma": 1e14},
            ", budget": {"gamma": None, "regret_budget": 0.005},
            ", many ties": {"model": model | {"values": 0 * values, "factors": factors.round(1)}},
        }
        for name, fields in rows.items():
            yield Workload(f"bilinear{name}", size, {"model": model, "gamma": 1e4} | fields)
