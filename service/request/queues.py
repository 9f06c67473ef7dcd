"""Threads for work that is too long for the event loop, behind a bounded queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from gapweight.service.request.refusals import Refused
from gapweight.service.telemetry import metrics

T = TypeVar("T")


class ThreadQueue:
    """`threads` requests run, up to `places` more wait in order, and the rest are refused."""

    def __init__(self, name: str, threads: int, places: float) -> None:
        self._pool = ThreadPoolExecutor(threads, name)
        self._free = asyncio.Semaphore(threads)
        self._places, self._waiting = places, 0
        self._queued, self._running = metrics.QUEUED.labels(name), metrics.RUNNING.labels(name)

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Cancelling gives up a place in the queue at once, but a thread only when it stops."""
        if self._free.locked() and self._waiting >= self._places:
            raise Refused.of(503, "queue_full", "the queue is full; retry shortly")
        self._count_waiting(1)
        try:
            await self._free.acquire()
        finally:
            self._count_waiting(-1)
        self._running.inc()
        future = asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)
        future.add_done_callback(self._release)
        await asyncio.wait([future])  # Unlike a plain await, this leaves it alone if cancelled.
        return future.result()

    def _count_waiting(self, change: int) -> None:
        self._waiting += change
        self._queued.set(self._waiting)

    def _release(self, future: asyncio.Future[Any]) -> None:
        future.exception()  # Marks it as seen, for work that its request has abandoned.
        self._running.dec()
        self._free.release()
