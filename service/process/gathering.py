"""A transport that needs fewer system calls, and loses no reply when it closes."""

import asyncio
from typing import Any

_GATHERED = 16_384  # Bytes.
_LINGER = 5  # Seconds.


class GatheringTransport:
    """Sends small writes together, once the loop has served what is ready.

    A reply's head and body then take one system call and one packet, where they took two.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._pending = transport, loop, b""
        self._lingering, self._sent_ahead = False, b""
        self.client_is_sending = False

    def is_closing(self) -> bool:
        return self._lingering or self._transport.is_closing()

    def write(self, data: bytes) -> None:
        if len(self._pending) + len(data) > _GATHERED:  # At once, so that it can push back.
            self._flush()
            self._pending = data
            return self._flush()
        if not self._pending:
            self._loop.call_soon(self._flush)
        self._pending += data

    def send_ahead(self, start: bytes) -> None:
        """Send now the bytes with which the next write is known to begin."""
        self._flush()
        self._transport.write(start)
        self._sent_ahead = start

    def close(self) -> None:
        """A client that is still sending gets time to finish, or a reset would lose its reply."""
        self._flush()
        if not self.client_is_sending:
            self._transport.close()
        elif not self.is_closing():
            self._lingering = True
            self._transport.write_eof()
            self._transport.resume_reading()
            self._loop.call_later(_LINGER, self._transport.close)

    def _flush(self) -> None:
        if self._pending and not self.is_closing():
            self._transport.write(self._pending.removeprefix(self._sent_ahead))
            self._sent_ahead = b""
        self._pending = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
