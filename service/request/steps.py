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

    def __init__(self, route: Route, formats: Formats, body: bytes, deadline: Deadline) -> None:
        self._route, self._formats, self._body, self.size = route, formats, body, len(body)
        self.deadline, self.kind = deadline, "none"
        self.solve: Callable[[Deadline], Any] | None = None
        self.work: float = _WORK_PER_BYTE * self.size
        """The estimate for the next step."""
        self.cold = False
        """Whether that step may also have to compile kernels."""
        self.reply: bytes | None = None
        self.error: Exception | None = None
        """What a step raised while another request's task was taking it."""

    def fits(self, allowance: float) -> bool:
        """Whether a step is left, and needs at most this much work."""
        is_left = self.reply is None and self.error is None
        return is_left and self.work <= allowance and not self.cold

    def take(self, limits: Limits, warm: set[str]) -> None:
        """Take the next step."""
        if self.solve is None:
            document = decode(self._body, self._formats.body, limits.memory)
            del self._body  # Its memory is free for the model.
            kinds, cost, self.solve = self._route(document, limits)
            self.work, self.cold = cost.work + _WORK_PER_NUMBER * cost.reply, not kinds <= warm
            self.kind = "mixed" if len(kinds) > 1 else kinds.pop() if kinds else "none"
        else:
            self.reply = wire.dumps(self.solve(self.deadline), self._formats.reply)
