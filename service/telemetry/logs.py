"""One JSON object a line, on standard error.

A thread does the writing, so a slow reader of the log never holds up a request. Lines hold only
text that the service chose: an exception is named with its frames, but never its message, which
could quote a request.
"""

import logging
import os
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

_ATOMIC_WRITE = 4096  # Up to this many bytes reach a pipe whole, whatever other workers write.
_lines: deque[bytes] = deque(maxlen=50_000)  # A reader this far behind loses the oldest.
_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
_writing = threading.Lock()

logger = logging.getLogger("gapweight")


def start(level: str) -> None:
    """Send this process's logging and warnings here, and start writing."""
    logging.basicConfig(level=level.upper(), handlers=[JsonLines()], force=True)
    logging.captureWarnings(True)
    threading.Thread(target=_write_forever, name="log", daemon=True).start()


def write_timed(level: int, event: str, fields: dict[str, Any], seconds: list[float]) -> None:
    """Queue lines that differ only in `ms`, far faster than `logging` would, whatever the level."""
    start = _line(level, event, fields).removesuffix(b"}\n")
    _lines.extend([b'%b,"ms":%.3f}\n' % (start, 1e3 * each) for each in seconds])


def failure(event: str, error: BaseException) -> None:
    logger.error(event, exc_info=error)


def flush() -> None:
    """Write what is queued, before the process ends. A blocked reader gets one second."""
    writer = threading.Thread(target=_write_queued, daemon=True)
    writer.start()
    writer.join(1)


class JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)[-20:]
            fields["error"] = type(error).__name__
            fields["frames"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        event = record.getMessage().strip()
        _lines.append(_line(record.levelno, event, {"pid": record.process} | fields))


def _line(level: int, event: str, fields: dict[str, Any]) -> bytes:
    name = logging.getLevelName(level).lower()
    line = {"time": datetime.now(UTC), "level": name, "event": event, **fields}
    return orjson.dumps(line, option=_LINE)


def _write_forever() -> None:
    while True:
        time.sleep(0.05)
        _write_queued()


def _write_queued() -> None:
    with _writing:
        text, start = b"".join([_lines.popleft() for _ in range(len(_lines))]), 0
        while start < len(text):
            last = text.rfind(b"\n", start, start + _ATOMIC_WRITE)
            end = max(last, text.index(b"\n", start)) + 1
            with suppress(OSError):  # A full disk or a closed terminal loses only these lines.
                os.write(2, text[start:end])
            start = end
