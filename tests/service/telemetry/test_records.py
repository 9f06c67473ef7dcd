"""Requests that are recorded together read as if each had been recorded alone."""

import logging

import orjson
from prometheus_client import Histogram

from gapweight.service.telemetry import logs, metrics


def test_a_histogram_of_many_times_is_that_of_each():
    times = [0.3, 1e-4, 5e-5, 1e-4, 100.0, 2.5, 0.0011]
    together, alone = (
        kind("seconds", "", buckets=(1e-4, 1e-3, 1, 2.5), registry=None)
        for kind in (metrics.Latencies, Histogram)
    )
    together.observe_all(times)
    for seconds in times:
        alone.observe(seconds)
    ours, theirs = (
        [sample for sample in each.collect()[0].samples if "created" not in sample.name]
        for each in (together, alone)
    )
    assert ours == theirs


def test_lines_are_written_whole_and_outlast_a_write_that_fails(monkeypatch):
    def write(_, block):
        blocks.append(block)
        if len(blocks) == 1:
            raise OSError("No space left on device")

    logs.flush()
    blocks = []
    monkeypatch.setattr(logs.os, "write", write)
    logs.write_timed(logging.INFO, "request", {}, [n / 1000 for n in range(200)])
    logs.write_timed(logging.INFO, "long" * 2000, {}, [0.2])
    logs.flush()
    lines = [orjson.loads(line) for block in blocks for line in block.splitlines()]
    assert [line["ms"] for line in lines] == list(range(201))
    assert max(map(len, blocks[:-1])) <= 4096
