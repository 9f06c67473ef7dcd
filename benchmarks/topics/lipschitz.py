"""`lipschitz`: workloads for the sweep."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from benchmarks.harness import Workload


def model(points: NDArray[np.float64]) -> dict[str, Any]:
    """Means that fall away from one peak."""
    means = -np.linalg.norm(points - 0.3, axis=1)
    return {"kind": "lipschitz", "points": points, "means": means, "lipschitz": 1}


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    yield Workload("lipschitz", "small", {"model": model(rng.random((20, 1))), "gamma": 100})
    for size, count in (("usual", 10_000), ("large", 100_000)):
        plane = model(rng.random((count, 2)))
        rows = {
            "": {"model": plane, "gamma": 1e4},
            ", tiny γ": {"model": plane, "gamma": 1e-6},
            ", huge γ": {"model": plane, "gamma": 1e12},
            ", budget": {"model": plane, "regret_budget": 0.01},
            ", many ties": {"model": model(rng.integers(0, 64, (count, 2)) / 64), "gamma": 1e9},
            ", 16 dimensions, huge γ": {"model": model(rng.random((count, 16))), "gamma": 1e12},
        }
        for name, request in rows.items():
            yield Workload(f"lipschitz{name}", size, request)
    sizes: dict[Literal["small", "usual", "large"], int] = {
        "small": 20,
        "usual": 316,
        "large": 1000,
    }
    for label, count in sizes.items():
        points = rng.random((count, 4))
        measured = model(points) | {"points": None, "distances": cdist(points, points, "cityblock")}
        yield Workload("lipschitz, distances", label, {"model": measured, "gamma": 1e4})
