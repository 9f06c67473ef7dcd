"""The service under load, and what HTTP adds to a large solve.

Servers have one worker on the first core, with the key, metrics and logs on. Clients use the last.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import orjson

import gapweight
from benchmarks.harness import CORES, Comparison, duration, seconds
from benchmarks.load import wrk
from fixtures.servers import connected, free_port, launched, running
from gapweight.schemas import wire

KEY = "benchmark"
AUTHORIZED = {"Authorization": f"Bearer {KEY}"}
ROWS = 1000
ROUNDS = 3


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng()
    large = _large_requests(rng)
    kinds = ",".join({"bandit", *(request["model"]["kind"] for request in large.values())})
    with running("--warm", kinds, env={"GAPWEIGHT_API_KEY": KEY}) as url:
        yield from _throughput(url, rng)
        for name, request in large.items():
            yield from _overhead(url, name, request)
        yield _isolation(url, rng)


def _throughput(url: str, rng: np.random.Generator) -> Iterator[Comparison]:
    rows = [
        {"model": {"kind": "bandit", "means": rng.random(10)}, "gamma": 500, "key": f"view-{row}"}
        for row in range(ROWS)
    ]
    one, many = wire.dumps(rows[0]), wire.dumps({"requests": rows})
    with _plain_service() as plain:
        loads = [
            (f"{url}/decide", one, 32),
            (f"{plain}/decide", one, 32),
            (f"{url}/decide/batch", many, 4),
        ]
        rates = [[_rate(*load) for load in loads] for _ in range(ROUNDS)]
    single, theirs, batches = np.max(rates, axis=0)
    yield Comparison(
        "Ten arms over HTTP, under `wrk`",
        "Async FastAPI with pydantic, NumPy and `brentq`, no key, metrics or logs",
        1 / single,
        1 / theirs,
        4,
        f"{single:,.0f} against {theirs:,.0f} requests a second",
    )
    yield Comparison(
        f"A row, in batches of {ROWS:,} over HTTP",
        "Our own single requests",
        1 / (ROWS * batches),
        1 / single,
        4,
        f"{ROWS * batches:,.0f} rows a second",
    )


def _rate(url: str, body: bytes, connections: int) -> float:
    load = wrk(url, body, 4, connections, AUTHORIZED)
    if load.failures:
        raise RuntimeError(f"{load.failures} requests to {url} failed")
    return load.per_second


@contextmanager
def _plain_service() -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.plain_service:app", "--no-access-log"]
    with launched([*command, "--port", str(port)], port) as server:
        server.wait_for("/readyz")
        yield server.url


def _dense_mdp(rng: np.random.Generator, horizon: int, states: int) -> dict[str, Any]:
    return {
        "kind": "tabular_mdp",
        "horizon": horizon,
        "transitions": rng.dirichlet(np.ones(states), (horizon, states, 5)),
        "rewards": rng.random((horizon, states, 5)) / horizon,
        "initial": 0,
    }


def _large_requests(rng: np.random.Generator) -> dict[str, dict[str, Any]]:
    mdp = _dense_mdp(rng, 20, 100)
    finite = {
        "kind": "finite",
        "family": "bernoulli",
        "models": rng.uniform(0.05, 0.95, (10_000, 100)),
        "estimate": rng.uniform(0.05, 0.95, 100),
    }
    linear = {"kind": "linear", "features": rng.normal(size=(20_000, 32)), "theta": rng.random(32)}
    return {
        "`tabular_mdp`, H = 20, S = 100, A = 5": {"model": mdp, "gamma": 500_000},
        "`finite`, 10,000 × 100": {"model": finite, "gamma": 100},
        "`linear`, 20,000 × 32": {"model": linear, "gamma": 100},
    }


def _overhead(url: str, name: str, request: dict[str, Any]) -> Iterator[Comparison]:
    packed, text = wire.dumps(request, wire.MSGPACK), wire.dumps(request)
    library = seconds(partial(gapweight.decide, **request), 2)
    yield Comparison(
        f"{name}, as MessagePack over HTTP",
        "The library call",
        _round_trip(url, packed, wire.MSGPACK),
        library,
        1 / 1.2,
        f"{len(packed) / 1e6:.1f} MB",
    )
    yield Comparison(
        f"{name}: what JSON over HTTP adds",
        "`orjson.loads` and `numpy.asarray`",
        _round_trip(url, text, wire.JSON) - library,
        seconds(partial(_arrays, text), 2),
        1 / 1.5,
        f"{len(text) / 1e6:.1f} MB",
    )


def _isolation(url: str, rng: np.random.Generator) -> Comparison:
    """Small requests, one after another, for as long as two large solves share their core."""
    large = wire.dumps({"model": _dense_mdp(rng, 40, 200), "gamma": 500_000}, wire.MSGPACK)
    small = wire.dumps({"model": {"kind": "bandit", "means": rng.random(10)}, "gamma": 500})
    waits = []
    with _poster(url) as post, _poster(url) as first, _poster(url) as second:
        alone = seconds(partial(post, large, wire.MSGPACK))
        with ThreadPoolExecutor() as pool:
            solves = [pool.submit(each, large, wire.MSGPACK) for each in (first, second)]
            while not any(solve.done() for solve in solves):
                start = time.perf_counter()
                post(small, wire.JSON)
                waits.append(time.perf_counter() - start)
                time.sleep(0.001)
        for solve in solves:
            solve.result()
    return Comparison(
        "Ten arms beside two large solves: the 99th percentile",
        "One of those solves alone (`tabular_mdp`, H = 40, S = 200, A = 5)",
        float(np.quantile(waits, 0.99)),
        alone,
        10,
        f"median {duration(float(np.median(waits)))}, worst {duration(max(waits))}",
    )


def _arrays(text: bytes) -> list[Any]:
    return [np.asarray(value) for value in orjson.loads(text)["model"].values()]


def _round_trip(url: str, body: bytes, media_type: str) -> float:
    """From the first byte sent to the last one read, on a connection that is already open."""
    with _poster(url) as post:
        return seconds(partial(post, body, media_type), 2)


@contextmanager
def _poster(url: str) -> Iterator[Callable[[bytes, str], None]]:
    def post(body: bytes, media_type: str) -> None:
        connection.request("POST", "/decide", body, {"Content-Type": media_type, **AUTHORIZED})
        reply = connection.getresponse()
        if (content := reply.read()) and reply.status != 200:
            raise RuntimeError(content)

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES[-1:])
    try:
        with connected(url) as connection:
            yield post
    finally:
        os.sched_setaffinity(0, cores)
