"""Decision logs: a line of JSON for each decision and each reward, only ever appended."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gapweight.client.documents import Document, json_line
from gapweight.client.estimators.base import Outcome, numbers
from gapweight.client.estimators.contexts import read_context
from gapweight.client.per_process import PerProcess
from gapweight.client.records.lines import decision_fields, reward_fields, stamp
from gapweight.errors import InvalidType
from gapweight.schemas.reply import Decision

PathLike = str | os.PathLike[str]

_OTHERS_WROTE = 1 << 20  # The most bytes that other processes add while a write is failing.


class DecisionLog:
    """A log file, open for appending. Threads and processes may share one.

    Each line reaches the operating system in one write before the call returns, so it outlives
    the process. A call that fails leaves no line.

    Args:
        path: The file, which is made if it is absent.
        sync: Flush each line to the disk too, so that it outlives the machine.
    """

    def __init__(self, path: PathLike, *, sync: bool = False) -> None:
        self.path = Path(path).absolute()
        self._file = self.path.open("a+b", buffering=0)
        self._sync, self._lock = sync, PerProcess(threading.RLock)

    def decision(self, request: Mapping[str, Any], decision: Decision, context: Any = None) -> None:
        """Record the fields that were sent to `decide`, its answer, and any context."""
        self.append([stamp() | decision_fields(request, decision, read_context(context))])

    def reward(self, key: str, reward: ArrayLike) -> None:
        """Record a reward, or one for each slot, for the key's latest decision. Several add up."""
        if not isinstance(key, str):
            raise InvalidType("`key` must be text: the `key` of a decision")
        outcomes = list(map(Outcome, np.atleast_1d(numbers("reward", reward, 0, 1)).tolist()))
        self.append([stamp() | {"type": "reward", "key": key} | reward_fields(outcomes)])

    def append(self, lines: Sequence[Document]) -> None:
        """Write all of these lines, or none."""
        data = b"".join(map(json_line, lines))
        with self._lock.get():
            rest = b"\n" + data if self._ends_in_mid_line() else data
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
                if self._sync:
                    os.fsync(self._file.fileno())
            except BaseException:
                self._blank(data)
                raise

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), sync=self._sync), (self.path,)

    def _ends_in_mid_line(self) -> bool:
        """A crash or a full disk leaves half a line, which must not swallow the next."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(size - 1, 0))
        return self._file.read(1) not in (b"", b"\n")

    def _blank(self, data: bytes) -> None:
        """Write spaces over the lines of a failed call that are whole. This takes no more disk."""
        with suppress(OSError), self.path.open("r+b") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - len(data) - _OTHERS_WROTE, 0))
            tail, end = file.read(), 0
            for line in data.splitlines():
                if (found := tail.find(line, end)) < 0:
                    break
                file.seek(start + found)
                end = found + file.write(b" " * len(line))
