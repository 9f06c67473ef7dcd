"""How long the README's requests wait for the compiler, on a service that has never run."""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

import httpx

from benchmarks.harness import Comparison, duration
from benchmarks.release import released
from fixtures.servers import SERVE, free_port, launched

_EXPERIMENT = {
    "kind": "experiment",
    "period": ["Mon", "Mon", "Tue", "Tue"],
    "arm": ["control", "blue", "control", "blue"],
    "visitors": [1200, 1180, 900, 1500],
    "conversions": [60, 66, 36, 70],
}
_RELEASED_MODEL = {
    "kind": "bandit",
    "ids": ["control", "blue", "green"],
    "means": [0.100, 0.114, 0.095],
    "counts": [1200, 1150, 400],
}


def comparisons() -> Iterator[Comparison]:
    split, report = _waits({}, _EXPERIMENT, "/decide", "/report")
    with released() as env:
        [theirs] = _waits(env, _RELEASED_MODEL, "/decide")
    yield Comparison(
        "The README's split and report, on a fresh install",
        "The README's one request in release 0.1.0",
        split + report,
        theirs,
        2,
        f"{duration(split)} for the split",
    )


def _waits(env: dict[str, str], model: dict[str, Any], *routes: str) -> list[float]:
    """The seconds that each request takes, the first being sent as soon as the service answers."""
    port, waits = free_port(), []
    with (
        tempfile.TemporaryDirectory() as cache,
        launched([*SERVE, "--port", str(port)], port, env | {"NUMBA_CACHE_DIR": cache}) as server,
        httpx.Client(trust_env=False, timeout=60) as client,
    ):
        server.wait_for("/healthz")
        for route in routes:
            start = time.perf_counter()
            client.post(server.url + route, json={"model": model}).raise_for_status()
            waits.append(time.perf_counter() - start)
    return waits
