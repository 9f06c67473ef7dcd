"""`make bench-sweep`: every topic's `workloads()` through every interface, on fresh inputs.

Arguments name topics. Everything runs on one core. It needs Linux, for the memory figures.
"""

import ctypes
import gc
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import gapweight
from benchmarks.harness import CORES, Workload, duration, figure, seconds, topics
from fixtures.servers import connected, running
from gapweight.answers import answer
from gapweight.schemas import wire
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.parse import parse
from gapweight.schemas.request import DecideRequest

COLUMNS = (
    *("Work", "Size", "JSON body", "Library", "Peak memory", "Growth: time, memory"),
    *("Parse", "Validate", "Solve", "Encode", "HTTP, JSON", "HTTP, MessagePack", "Command"),
)


def main(names: list[str]) -> None:
    os.sched_setaffinity(0, CORES[:1])
    threadpool_limits(1)
    gapweight.warm()
    gc.freeze()  # As a worker of the service does.
    gc.set_threshold(20_000)
    seed = time.time_ns()
    print(f"Seed {seed}.\n\n| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|")
    usual: dict[str, tuple[float, float]] = {}
    with running("--workers", "1", "--deadline", "300") as url:
        for module in topics(names):
            for workload in getattr(module, "workloads", lambda rng: ())(
                np.random.default_rng(seed)
            ):
                print(f"| {' | '.join(_row(workload, url, usual))} |", flush=True)


def _row(workload: Workload, url: str, usual: dict[str, tuple[float, float]]) -> list[str]:
    request = {"key": "sweep", **workload.request}
    call = partial(gapweight.decide, **request)
    library, memory = _time(call), _peak_memory(call)
    if workload.size == "usual":
        usual[workload.name] = library, memory
    growth = ""
    if workload.size == "large" and workload.name in usual:
        before = usual[workload.name]
        growth = f"{library / before[0]:.0f}×" + (
            f", {memory / before[1]:.0f}×" if before[1] > 1e6 else ""
        )
    text, packed = wire.dumps(request), wire.dumps(request, wire.MSGPACK)
    times = (
        *_stages(text),
        _http(url, text, wire.JSON),
        _http(url, packed, wire.MSGPACK),
        _command(text),
    )
    sizes = _bytes(len(text)), duration(library), _bytes(memory) if memory > 1e6 else "< 1 MB"
    return [workload.name, workload.size, *sizes, growth, *map(duration, times)]


def _stages(text: bytes) -> list[float]:
    """Parsing, validating, solving and encoding, for a JSON body."""
    document = wire.loads(text)
    job = parse(DecideRequest, document, DEFAULT_LIMITS)
    reply = answer(job, gapweight.Deadline())
    return [
        _time(lambda: wire.loads(text)),
        _time(lambda: parse(DecideRequest, document, DEFAULT_LIMITS)),
        _time(lambda: answer(job, gapweight.Deadline())),
        _time(lambda: wire.dumps(reply)),
    ]


def _http(url: str, body: bytes, media_type: str) -> float:
    """One round trip on an open connection, the client's own share included."""
    with connected(url) as connection:

        def post() -> None:
            connection.request("POST", "/decide", body, {"Content-Type": media_type})
            response = connection.getresponse()
            content = response.read()
            assert response.status == 200, content

        return _time(post)


def _command(text: bytes) -> float:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        Path(file.name).write_bytes(text)
        start = time.perf_counter()
        command = [sys.executable, "-m", "gapweight.cli", "decide", file.name]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def _peak_memory(work: Callable[[], Any]) -> float:
    """How far one call lifts the resident size, which counts the native solvers too."""

    def status(field: str) -> int:
        return 1024 * int(
            re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        )

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = status("VmRSS")
    work()
    return status("VmHWM") - before


def _time(work: Callable[[], Any]) -> float:
    return seconds(work, budget=0.05)


def _bytes(size: float) -> str:
    return f"{figure(size / 1e6)} MB" if size >= 1e6 else f"{figure(size / 1e3)} kB"


if __name__ == "__main__":
    main(sys.argv[1:])
