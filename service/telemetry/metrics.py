"""Prometheus metrics. Labels come from fixed sets, never from a request's text."""

import os
from bisect import bisect_right
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_BUCKETS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60)
_own = CollectorRegistry()


class Latencies(Histogram):
    def observe_all(self, times: list[float]) -> None:
        """Like `observe` for each, with one write for each bucket that they reach."""
        self._sum.inc(sum(times))
        times, counted = sorted(times), 0
        for bound, bucket in zip(self._upper_bounds, self._buckets, strict=True):
            if (within := bisect_right(times, bound)) > counted:
                bucket.inc(within - counted)
                counted = within
            if counted == len(times):
                return


def _gauge(name: str, text: str, *labels: str) -> Gauge:
    return Gauge(name, text, labels, registry=_own, multiprocess_mode="livesum")


REQUESTS = Counter(
    "gapweight_requests", "Solving requests ended.", ("route", "kind", "status"), registry=_own
)
SECONDS = Latencies(
    "gapweight_request_seconds",
    "From a request's headers to its answer. Refusals are left out.",
    ("route", "kind"),
    registry=_own,
    buckets=_BUCKETS,
)
REFUSALS = Counter("gapweight_refusals", "Requests not answered.", ("reason",), registry=_own)
WARMED = Counter("gapweight_workers_warmed", "Workers that finished warming up.", registry=_own)
QUEUED = _gauge("gapweight_queue_depth", "Requests waiting for a thread.", "lane")
RUNNING = _gauge("gapweight_running", "Threads at work on a request.", "lane")
HELD = _gauge("gapweight_held_bytes", "Bytes of large bodies and replies in transit or queued.")


def count(route: str, kind: str, status: int, reason: str | None, times: list[float]) -> None:
    """Add requests that ended alike, and took these seconds."""
    requests, latency = _series(route, kind, status)
    requests.inc(len(times))
    if latency is None:
        return REFUSALS.labels(reason).inc(len(times))
    latency.observe_all(times)


def exposition() -> bytes:
    return generate_latest(_all_workers())


def workers_warmed() -> float:
    return _all_workers().get_sample_value("gapweight_workers_warmed_total") or 0


@cache
def _series(route: str, kind: str, status: int) -> tuple[Counter, Latencies | None]:
    latency = SECONDS.labels(route, kind) if status == 200 else None
    return REQUESTS.labels(route, kind, status), latency


@cache
def _all_workers() -> CollectorRegistry:
    """Under `gapweight serve`, workers keep their numbers in files, which any of them adds up."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return _own
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry
