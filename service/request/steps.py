"""A request's steps, from its bytes to the bytes of its reply, and how long each will take."""

from collections.abc import Callable
from typing import Any

from gapweight import Deadline
from gapweight.schemas import wire
from gapweight.schemas.limits import Limits
from gapweight.service.request.decoding import decode
from gapweight.service.request.headers import Formats
from gapweight.service.request.routes import Route

_WORK_PER_BYTE = 20  # To decode and validate, in the units of `Cost.work`.
_WORK_PER_NUMBER = 40  # To encode.


class Steps:
    """Admitting a request, then solving it. Each may run on the event loop or on any thread."""

    __slots__ = ("_body", "_formats", "_route", "cold", "kind", "size", "solve", "work")

    def __init__(self, route: Route, formats: Formats, body: bytes) -> None:
        self._route, self._formats, self._body, self.size = route, formats, body, len(body)
        self.kind = "none"
        self.solve: Callable[[Deadline], Any] | None = None
        self.work: float = _WORK_PER_BYTE * self.size
        """The estimate for the next step."""
        self.cold = False
        """Whether that step may also have to compile kernels."""

    def advance(
        self, allowance: float | None, limits: Limits, warm: set[str], deadline: Deadline
    ) -> bytes | None:
        """Take each step that fits in `allowance`, or all. The reply, or None if a step is left."""
        if self.solve is None:
            if allowance is not None and self.work > allowance:
                return None
            kinds, cost, self.solve = self._route(self._document(limits), limits)
            self.work, self.cold = cost.work + _WORK_PER_NUMBER * cost.reply, not kinds <= warm
            self.kind = "mixed" if len(kinds) > 1 else kinds.pop() if kinds else "none"
        if allowance is not None and (self.cold or self.work > allowance):
            return None
        return wire.dumps(self.solve(deadline), self._formats.reply)

    def _document(self, limits: Limits) -> Any:
        body, self._body = self._body, b""  # Its memory is free for the solve.
        return decode(body, self._formats.body, limits.memory)
