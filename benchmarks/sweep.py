"""`make bench-sweep`: every topic's `workloads()` through every interface, on fresh inputs.

It prints a row for each workload, and then a summary for each topic. Arguments name topics.
Everything runs on one core. It needs Linux, for the memory figures.
"""

import ctypes
import gc
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import gapweight
from benchmarks.harness import CORES, Workload, duration, figure, heading, line, seconds, topics
from fixtures.servers import connected, running
from gapweight.answers import answer
from gapweight.reporting import answer_report
from gapweight.schemas import wire
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.parse import parse
from gapweight.schemas.report import ReportRequest
from gapweight.schemas.request import DecideRequest

COLUMNS = (
    *("Work", "Size", "JSON body", "Library", "Peak memory", "Growth: time, memory"),
    *("Parse", "Validate", "Solve", "Encode", "HTTP, JSON", "HTTP, MessagePack", "Command"),
)
SUMMARY = ("Topic", "Size", "Cases", "Library", "HTTP, JSON", "HTTP, MessagePack", "Command")
CALLS: dict[str, tuple[Any, Any]] = {
    "decide": (DecideRequest, answer),
    "report": (ReportRequest, answer_report),
}


class Measured(NamedTuple):
    workload: Workload
    body: int
    library: float
    memory: float
    stages: list[float]
    interfaces: list[float]
    """HTTP with JSON, HTTP with MessagePack, and the command."""


def main(names: list[str]) -> None:
    os.sched_setaffinity(0, CORES[:1])
    threadpool_limits(1)
    gapweight.warm()
    gc.freeze()  # As a worker of the service does.
    gc.set_threshold(20_000)
    seed = time.time_ns()
    print(f"Seed {seed}.\n\n{heading(COLUMNS)}")
    by_topic: dict[str, list[Measured]] = {}
    with running("--workers", "1", "--deadline", "300") as url:
        for module in (each for each in topics(names) if hasattr(each, "workloads")):
            rows = by_topic[module.__name__.rpartition(".")[2]] = []
            for workload in module.workloads(np.random.default_rng(seed)):
                rows.append(_measure(workload, url))
                print(line(_cells(rows[-1], rows)), flush=True)
    print(f"\n{heading((*SUMMARY, 'Slowest case'))}")
    for (topic, rows), size in itertools.product(by_topic.items(), ("small", "large")):
        if sized := [row for row in rows if row.workload.size == size]:
            medians = np.median([[row.library, *row.interfaces] for row in sized], axis=0)
            worst = max(sized, key=lambda row: row.library)
            slowest = f"{worst.workload.name}: {duration(worst.library)}"
            print(line((topic, size, str(len(sized)), *map(duration, medians), slowest)))


def _measure(workload: Workload, url: str) -> Measured:
    name = workload.call
    request = workload.request if name == "report" else {"key": "sweep", **workload.request}
    call = partial(getattr(gapweight, name), **request)
    library, memory = _time(call), _peak_memory(call)
    text, packed = wire.dumps(request), wire.dumps(request, wire.MSGPACK)
    interfaces = [
        _http(url, name, text, wire.JSON),
        _http(url, name, packed, wire.MSGPACK),
        _command(name, text),
    ]
    return Measured(workload, len(text), library, memory, _stages(name, text), interfaces)


def _cells(row: Measured, rows: list[Measured]) -> list[str]:
    name, size, growth = row.workload.name, row.workload.size, ""
    for usual in rows if size == "large" else ():
        if (usual.workload.name, usual.workload.size) == (name, "usual"):
            growth = f"{row.library / usual.library:.0f}×"
            growth += f", {row.memory / usual.memory:.0f}×" if usual.memory > 1e6 else ""
    memory = _bytes(row.memory) if row.memory > 1e6 else "< 1 MB"
    times = map(duration, row.stages + row.interfaces)
    return [name, size, _bytes(row.body), duration(row.library), memory, growth, *times]


def _stages(name: str, text: bytes) -> list[float]:
    """Parsing, validating, solving and encoding, for a JSON body."""
    (schema, solve), document = CALLS[name], wire.loads(text)
    job = parse(schema, document, DEFAULT_LIMITS)
    reply = solve(job, gapweight.Deadline())
    return [
        _time(lambda: wire.loads(text)),
        _time(lambda: parse(schema, document, DEFAULT_LIMITS)),
        _time(lambda: solve(job, gapweight.Deadline())),
        _time(lambda: wire.dumps(reply)),
    ]


def _http(url: str, name: str, body: bytes, media_type: str) -> float:
    """One round trip on an open connection, the client's own share included."""
    with connected(url) as connection:

        def post() -> None:
            connection.request("POST", f"/{name}", body, {"Content-Type": media_type})
            response = connection.getresponse()
            content = response.read()
            assert response.status == 200, content

        return _time(post)


def _command(name: str, text: bytes) -> float:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        Path(file.name).write_bytes(text)
        start = time.perf_counter()
        command = [sys.executable, "-m", "gapweight.cli", name, file.name]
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
    """Every kernel is warm, so one long call is enough."""
    start = time.perf_counter()
    work()
    once = time.perf_counter() - start
    return once if once > 0.1 else seconds(work, budget=0.02)


def _bytes(size: float) -> str:
    return f"{figure(size / 1e6)} MB" if size >= 1e6 else f"{figure(size / 1e3)} kB"


if __name__ == "__main__":
    main(sys.argv[1:])
