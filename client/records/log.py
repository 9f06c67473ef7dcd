"""Decision logs: a line of JSON for each decision and each reward, only ever appended."""

import codecs
import os
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import ArrayLike

from gapweight.api import decide
from gapweight.client.documents import Document, json_line, plain
from gapweight.client.estimators.base import numbers
from gapweight.client.http.clients import Client
from gapweight.errors import InvalidType, InvalidValue
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.reply import Decision

LOG_VERSION = 1
PathLike = str | os.PathLike[str]

_OPENING = b'{"gapweight_log":'


class DecisionLog:
    """A log file, open for appending. Threads may share one.

    Each line reaches the operating system in one write before the call returns, so it outlives
    the process. With `sync` it also reaches the disk, and outlives the machine.
    """

    def __init__(self, path: PathLike, *, sync: bool = False) -> None:
        self.path = Path(path).absolute()
        self._file = self.path.open("a+b", buffering=0)
        self._sync, self._lock = sync, threading.Lock()

    def decision(
        self, request: Mapping[str, Any], decision: Decision, context: ArrayLike | None = None
    ) -> None:
        """Record the fields that were sent to `decide`, and its answer."""
        features = None if context is None else numbers("context", context, 1, 2)
        self.append(decision_line(request, decision, features))

    def reward(self, key: str, reward: float) -> None:
        """Record a reward for the latest decision with this key. Several add up."""
        if not isinstance(key, str):
            raise InvalidType("`key` must be text: the `key` of a decision")
        self.append(reward_line(key, float(numbers("reward", reward, 0))))

    def append(self, line: Document) -> None:
        time = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
        data = json_line({"gapweight_log": LOG_VERSION, "time": time} | line)
        with self._lock:
            if self._ends_in_mid_line():
                data = b"\n" + data
            while data:
                data = data[self._file.write(data) :]
            if self._sync:
                os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ends_in_mid_line(self) -> bool:
        """A crash or a full disk leaves half a line, which must not swallow the next."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(size - 1, 0))
        return self._file.read(1) not in (b"", b"\n")


@dataclass(frozen=True, slots=True)
class Logged:
    """A decision as it was logged, joined to its reward."""

    time: str
    request: Document
    """The keywords of `decide`, with the key."""
    decision: Decision
    context: Floats | None
    reward: float | None

    def replay(self, client: Client | None = None) -> Decision:
        """Solve and draw again, in process or on a service."""
        return client.decide(**self.request) if client else decide(**self.request)


def decision_line(
    request: Mapping[str, Any], decision: Decision, context: Floats | None
) -> Document:
    return {
        "type": "decision",
        "key": decision.key,
        "request": plain(request) | {"key": decision.key},
        "decision": decision.model_dump(),
        "context": context,
    }


def reward_line(key: str, reward: float, observation: Any = None) -> Document:
    return {"type": "reward", "key": key, "reward": reward, "observation": observation}


def read_log(path: PathLike) -> Iterator[Logged]:
    """Every decision in order, with any reward. Only keys and rewards stay in memory."""
    latest: dict[tuple[str | None, str], int] = {}
    rewards: dict[int | None, float] = {}
    for position, line in enumerate(read_lines(path)):
        name = line.get("run"), line["key"]
        if line["type"] == "decision":
            latest[name] = latest[None, line["key"]] = position
        elif line["type"] == "reward":
            rewards[latest.get(name)] = rewards.get(latest.get(name), 0.0) + line["reward"]
    for position, line in enumerate(read_lines(path)):
        if line["type"] == "decision":
            context = None if line["context"] is None else np.array(line["context"], float)
            decision = Decision.model_validate(line["decision"])
            yield Logged(line["time"], line["request"], decision, context, rewards.get(position))


def replay(path: PathLike, client: Client | None = None) -> list[str]:
    """Solve every logged request again. Returns the keys whose draw or propensity differs."""
    return [
        logged.decision.key
        for logged in read_log(path)
        if not _same_draw(logged.decision, logged.replay(client))
    ]


def read_lines(path: PathLike) -> Iterator[Document]:
    """The lines that count. A learner repeats an event's number only if its write failed late."""
    for (run, _), group in groupby(_whole_lines(path), lambda x: (x.get("run"), x.get("event"))):
        yield from deque(group, maxlen=1) if run else group  # noqa: B031


def _whole_lines(path: PathLike) -> Iterator[Document]:
    """What a crash cut short is skipped, and any other stray line refused."""
    with open(path, "rb") as file:
        for number, text in enumerate(file, 1):
            try:
                line = orjson.loads(text.removeprefix(codecs.BOM_UTF8))
            except orjson.JSONDecodeError:
                if _OPENING.startswith(text.strip(b"\0\r\n")[: len(_OPENING)]):
                    continue
                line = None
            if not isinstance(line, dict) or "gapweight_log" not in line:
                raise InvalidValue(f"line {number} of {file.name!r} is not from a decision log")
            if line["gapweight_log"] != LOG_VERSION:
                raise InvalidValue(
                    f"line {number} of {file.name!r} is not in log format {LOG_VERSION}, "
                    "the newest that this release reads; upgrade Gapweight"
                )
            yield line


def _same_draw(first: Decision, second: Decision) -> bool:
    """Another processor may round the last digits of a solve differently."""
    return all(
        one.index == other.index
        and abs(one.propensity - other.propensity) <= 1e-9 * one.propensity
        and np.array_equal(np.asarray(one.policy), np.asarray(other.policy))
        for one, other in zip(
            first.slate or [first.choice], second.slate or [second.choice], strict=True
        )
    )
