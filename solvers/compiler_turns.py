"""Numba compiles one kernel at a time in a process. This lets those that are needed go first."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

_QUIET = 0.2  # Seconds. Longer than a call takes to get from one kernel to its next.


class _Turns(event.Listener):  # type: ignore[misc]
    """Numba calls this in each thread, before it asks for the compiler and after it lets go."""

    def __init__(self) -> None:
        self.patient: set[int] = set()
        self._urgent: set[int] = set()
        self._quiet_from = 0.0

    def on_start(self, _: object) -> None:
        if threading.get_ident() not in self.patient:
            self._urgent.add(threading.get_ident())
        elif not global_compiler_lock.is_locked():  # By this thread, for a kernel's callee.
            while self._urgent - self.patient or time.monotonic() < self._quiet_from:
                time.sleep(0.02)

    def on_end(self, _: object) -> None:
        if threading.get_ident() in self._urgent and not global_compiler_lock.is_locked():
            self._quiet_from = time.monotonic() + _QUIET
            self._urgent.discard(threading.get_ident())


_turns = _Turns()


@contextmanager
def giving_way() -> Iterator[None]:
    """In this block, the thread starts on no kernel while another thread is loading its own."""
    _turns.patient.add(threading.get_ident())
    try:
        yield
    finally:
        _turns.patient.discard(threading.get_ident())


event.register("numba:compiler_lock", _turns)
