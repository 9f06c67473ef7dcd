"""`make bench`: each topic's `comparisons()`, on one core, as a Markdown table."""

import os
import sys

from threadpoolctl import threadpool_limits

from benchmarks.harness import CORES, duration, figure, topics


def main(names: list[str]) -> None:
    modules = list(topics(names))
    os.sched_setaffinity(0, CORES[:1])
    threadpool_limits(1)
    print("| Work | Baseline | Ours | Theirs | Ratio | Target | Note |")
    print("| --- " * 7 + "|")
    for module in modules:
        for row in getattr(module, "comparisons", list)():
            ratio = row.theirs / row.ours
            target = f"{figure(row.target)}×" + ("" if ratio >= row.target else ", missed")
            times = duration(row.ours), duration(row.theirs), f"{figure(ratio)}×"
            print(
                "|", " | ".join((row.work, row.baseline, *times, target, row.note)), "|", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])
