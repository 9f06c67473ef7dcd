"""Reading ten million raw rows, and reporting on a million."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

import gapweight
from benchmarks.harness import Comparison, seconds, side_by_side

VISITS = """
    SELECT range AS visitor,
        TIMESTAMP '2026-03-01' + to_seconds(range * 1209600 // {rows}) AS period,
        ['control', 'blue', 'green', 'red'][1 + (hash(range) % 4)::INT] AS arm,
        (hash(range, 1) % 20 = 0)::INT AS conversions,
        conversions * (hash(range, 2) % 20000) / 100 AS total
    FROM range({rows})"""
SUMS = {"conversions": "sum(conversions)", "total": "sum(total), sum(total * total)"}


def comparisons(rows: int = 10_000_000) -> Iterator[Comparison]:
    with TemporaryDirectory() as folder:
        for suffix in ("csv", "parquet"):
            path = Path(folder, f"visits.{suffix}")
            duckdb.connect().execute(f"COPY ({VISITS.format(rows=rows)}) TO '{path}'")
            for metric in SUMS:
                ours = partial(gapweight.Experiment.from_table, every="hour", **{metric: metric})
                yield Comparison(
                    f"{rows:,} visitors' {metric} from {suffix}, by the hour",
                    "DuckDB's own `GROUP BY`",
                    *side_by_side(partial(ours, path), partial(_group_by, path, metric)),
                    0.5,
                    f"the whole command peaks at {_peak_megabytes(path, metric):,.0f} MB",
                )
    large, small = (partial(gapweight.report, _table(1000, periods)) for periods in (1000, 100))
    yield Comparison(
        "A report on 1,000 arms and a million rows",
        "ten reports on a tenth of the rows",
        seconds(large),
        10 * seconds(small),
        0.8,
    )


def _group_by(path: Path, metric: str) -> None:
    query = f"SELECT date_trunc('hour', period), arm, count(*), {SUMS[metric]} FROM '{path}'"
    with duckdb.connect() as db:
        db.execute(f"{query} GROUP BY ALL").fetchall()


def _peak_megabytes(path: Path, metric: str) -> float:
    """Of `gapweight decide`. A child of this large process would start with its peak."""
    command = [sys.executable, "-m", "gapweight.cli", "decide", os.fspath(path), "--every", "hour"]
    script = (
        "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    measured = [sys.executable, "-c", script, *command, f"--{metric}", metric]
    return int(subprocess.check_output(measured)) / 1024


def _table(arms: int, periods: int) -> gapweight.Experiment:
    rng = np.random.default_rng(0)
    visitors = rng.integers(1, 400, arms * periods)
    period, arm = np.divmod(np.arange(arms * periods), arms)
    conversions = rng.binomial(visitors, rng.uniform(0.04, 0.06, arms)[arm])
    return gapweight.Experiment(period=period, arm=arm, visitors=visitors, conversions=conversions)
