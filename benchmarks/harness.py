"""What the benchmarks share: timing, and the rows that a topic reports."""

import math
import os
import pkgutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

CORES = sorted(os.sched_getaffinity(0))
"""Timed work runs on the first. A load generator runs on the last."""


@dataclass(frozen=True)
class Comparison:
    """Seconds for the same work, ours and the baseline's, in one run."""

    work: str
    baseline: str
    ours: float
    theirs: float
    target: float
    """The least that theirs/ours should be. 'At most ten times the time' is 0.1."""
    note: str = ""


@dataclass(frozen=True)
class Workload:
    """A request for the sweep. `large` has ten times the input of `usual`."""

    name: str
    size: Literal["small", "usual", "large"]
    request: dict[str, Any]
    call: Literal["decide", "report"] = "decide"


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The time of one warm call: the best of the rounds that fit in about `budget` seconds."""
    first = _round(work, 1)
    if first > 5 * budget:
        return min(first, _round(work, 1))
    best = _round(work, 1)
    calls = max(1, math.floor(budget / 20 / best))
    end = time.perf_counter() + budget
    while time.perf_counter() < end:
        best = min(best, _round(work, calls))
    return best


def side_by_side(
    ours: Callable[[], object], theirs: Callable[[], object], budget: float = 1.0
) -> tuple[float, float]:
    """`seconds` for both, taken in turns, so that a slow spell of the machine spoils neither."""
    turns = [(seconds(ours, budget / 2), seconds(theirs, budget / 2)) for _ in range(4)]
    return min(turn[0] for turn in turns), min(turn[1] for turn in turns)


def topics(names: list[str]) -> Iterator[ModuleType]:
    """The modules of `benchmarks/topics`: those named, or all."""
    found = pkgutil.iter_modules([str(Path(__file__).parent / "topics")])
    for name in names or [module.name for module in found]:
        yield import_module(f"benchmarks.topics.{name}")


def line(cells: Iterable[str]) -> str:
    """A row of a Markdown table."""
    return f"| {' | '.join(cells)} |"


def heading(columns: Sequence[str]) -> str:
    return f"{line(columns)}\n{line(['---'] * len(columns))}"


def duration(time: float) -> str:
    unit, scale = ("µs", 1e6) if time < 1e-3 else ("ms", 1e3) if time < 1 else ("s", 1)
    return f"{figure(time * scale)} {unit}"


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _round(work: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls
