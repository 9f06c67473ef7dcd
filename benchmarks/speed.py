"""`make bench`: each topic's `comparisons()`, on one core, as a Markdown table."""

import os
import sys

from threadpoolctl import threadpool_limits

from benchmarks.harness import CORES, Comparison, duration, figure, heading, line, topics


def main(names: list[str]) -> None:
    modules = list(topics(names))
    os.sched_setaffinity(0, CORES[:1])
    threadpool_limits(1)
    print(heading(("Work", "Baseline", "Ours", "Theirs", "Ratio", "Target", "Note")))
    for module in modules:
        for row in getattr(module, "comparisons", list)():
            print(line(_cells(row)), flush=True)


def _cells(row: Comparison) -> tuple[str, ...]:
    """A target under 1 bounds a cost, so its row reads as ours over theirs."""
    if row.target >= 1:
        ratio, target = f"{figure(row.theirs / row.ours)}× faster", f"≥ {figure(row.target)}×"
    else:
        ratio, target = f"{figure(row.ours / row.theirs)}× the time", f"≤ {figure(1 / row.target)}×"
    verdict = target if row.theirs / row.ours >= row.target else f"{target}: **missed**"
    return (
        row.work,
        row.baseline,
        duration(row.ours),
        duration(row.theirs),
        ratio,
        verdict,
        row.note,
    )


if __name__ == "__main__":
    main(sys.argv[1:])
