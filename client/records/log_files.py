"""The lines of log files in any format, with each reward tied to its decision."""

import codecs
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import orjson

from gapweight.client.documents import Document
from gapweight.client.records.lines import LOG_VERSION
from gapweight.client.records.writer import PathLike
from gapweight.errors import InvalidValue

_OPENING = b'{"gapweight_log":'

_Place = tuple[str, int]
"""A run, and the number of one of its events."""


class LogFiles:
    """The lines that count, in order. A decision has an `id`, and its rewards name that in `of`.

    Each pass gives those that were there at first. A learner numbers its lines, and takes a number
    again if it was interrupted before the event took effect. In format 1 a number also repeats
    among a learner's copies.
    """

    def __init__(self, paths: Sequence[PathLike]) -> None:
        self._paths, self._total = paths, 0
        self._retaken: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
        self._shared: Counter[_Place] = Counter()
        due: dict[str, int] = {}
        for line in _whole_lines(paths):
            if "event" in line:
                run, event = line["run"], line["event"]
                if line["gapweight_log"] == 1:
                    self._shared[run, event] += 1
                elif event < due.get(run, 0):
                    self._retaken[run].append((self._total, event))
                due[run] = event + 1
            self._total += 1

    def __iter__(self) -> Iterator[Document]:
        lines = enumerate(islice(_whole_lines(self._paths), self._total))
        kept = (line for number, line in lines if not self._is_cancelled(number, line))
        return _tied(kept, _Copies(self._shared.copy()))

    def _is_cancelled(self, number: int, line: Document) -> bool:
        retaken = self._retaken.get(line.get("run"), ())
        return any(later > number and event <= line["event"] for later, event in retaken)


def format_1_id(run: str, key: str) -> str:
    """Stands for the latest decision of this run with this key, as format 1 has no ids."""
    return f"{run}:{key}"


def is_format_1_id(id: str) -> bool:
    return ":" in id.partition("/")[0]


class _Copies:
    """Tells apart the copies of a learner in format 1, which share a run and issue the same keys.

    Each copy's events count up by one. Where several are due the same number, they take it in the
    order in which they last wrote. If there are too few such lines, the earliest have stopped.
    """

    def __init__(self, lines: Counter[_Place]) -> None:
        self._lines = lines
        self._due: dict[_Place, list[dict[str, str]]] = {}

    def pending_of(self, run: str, event: int) -> dict[str, str]:
        """The id of each key that is pending in the copy that wrote this event."""
        copies, left = self._due.pop((run, event), []), self._lines.pop((run, event))
        pending = copies.pop(max(len(copies) - left, 0)) if copies else {}
        if left > 1:
            self._due[run, event], self._lines[run, event] = copies, left - 1
        self._due.setdefault((run, event + 1), []).append(pending)
        return pending


def _tied(lines: Iterable[Document], copies: _Copies) -> Iterator[Document]:
    by_key: dict[str, str] = {}
    format_1: dict[str, str] = {}
    for number, line in enumerate(lines):
        run, key, is_decision = line.get("run"), line.get("key", ""), line["type"] == "decision"
        if run is None:
            line |= {"id": str(number)} if is_decision else {"of": by_key.get(key)}
        elif line["gapweight_log"] == 1:
            pending, name = copies.pending_of(run, line["event"]), format_1_id(run, key)
            if is_decision:
                line["id"] = pending[key] = format_1[name] = f"{run}/{line['event']}/{line['time']}"
            else:
                line["of"] = pending.pop(key, format_1.get(name, name))
        elif "of" in line:
            line["of"] = format_1.get(line["of"], line["of"])
        if is_decision:
            by_key[key] = line["id"]
        yield line


def _whole_lines(paths: Sequence[PathLike]) -> Iterator[Document]:
    """What a crash cut short is skipped, and any other stray line refused."""
    for path in paths:
        with open(path, "rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    line = orjson.loads(text.removeprefix(codecs.BOM_UTF8))
                except orjson.JSONDecodeError:
                    if _OPENING.startswith(text.strip(b"\0\r\n ")[: len(_OPENING)]):
                        continue
                    line = None
                if not isinstance(line, dict) or "gapweight_log" not in line:
                    name = os.fspath(path)
                    raise InvalidValue(f"line {number} of {name!r} is not from a decision log")
                if line["gapweight_log"] not in (1, LOG_VERSION):
                    raise InvalidValue(
                        f"line {number} of {os.fspath(path)!r} is in a log format after "
                        f"{LOG_VERSION}, the newest that this release reads; upgrade Gapweight"
                    )
                yield line
