"""Sharing the tasks of one solve with a second thread, while a core is free for it."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gapweight.solvers.deadline import Deadline

T = TypeVar("T")

_solves: list[None] = []  # An entry for each call of `share` in progress.


def share(work: Callable[[T], None], tasks: Iterable[T], deadline: Deadline) -> None:
    """Call `work` on each task, in any order. Tasks must be independent and release the GIL."""
    queue = deque(tasks)

    def drain(wanted: Callable[[], bool]) -> None:
        while wanted():
            try:
                task = queue.pop()
            except IndexError:
                return
            deadline.check()
            work(task)

    _solves.append(None)
    try:
        if len(queue) > 1 and _core_is_free():
            with ThreadPoolExecutor(1, "gapweight") as pool:
                helper = pool.submit(drain, _core_is_free)
                try:
                    drain(lambda: True)
                finally:
                    queue.clear()
                helper.result()
        else:
            drain(lambda: True)
    finally:
        _solves.pop()


def _core_is_free() -> bool:
    """Whether every solve of this process could have two cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return 2 * len(_solves) <= (cores or 1)
