"""A request's work, from its bytes to the bytes of its reply, and how long each step will take."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from gapweight import Deadline
from gapweight.analysis import answer_analysis
from gapweight.answers import answer, answer_batch
from gapweight.schemas import wire
from gapweight.schemas.limits import Cost, Limits
from gapweight.schemas.parse import parse, parse_batch
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.service.request.decoding import decode

_WORK_PER_BYTE = 20  # To decode and validate, in the units of `Cost.work`.
_WORK_PER_NUMBER = 40  # To encode.

Plan = tuple[set[str], Cost, Callable[[Deadline], Any]]
"""A valid request: its kinds of model, its cost, and the call that answers it."""
Planner = Callable[[Any, Limits], Plan]


def _plan(schema: Any, solve: Callable[[Any, Deadline], Any], body: Any, limits: Limits) -> Plan:
    job = parse(schema, body, limits)
    return {job.query.model.kind}, job.cost, partial(solve, job)


def _plan_batch(body: Any, limits: Limits) -> Plan:
    batch = parse_batch(body, limits)
    return batch.kinds, batch.cost, partial(answer_batch, batch)


PLANNERS: dict[str, Planner] = {
    "/decide": partial(_plan, DecideRequest, answer),
    "/decide/batch": _plan_batch,
    "/analyze": partial(_plan, AnalyzeRequest, answer_analysis),
}


class Formats(NamedTuple):
    body: str
    reply: str


class Work:
    """Two steps, planning and solving. Each may run on the event loop or on any thread."""

    __slots__ = ("_body", "_formats", "_limits", "_planner", "kind", "next", "size", "solve")

    def __init__(self, planner: Planner, limits: Limits, formats: Formats) -> None:
        self._planner, self._limits, self._formats = planner, limits, formats
        self.kind = "none"
        self.solve: Callable[[Deadline], Any] | None = None

    def begin(self, body: bytes) -> None:
        self._body, self.size = body, len(body)
        self.next: float = _WORK_PER_BYTE * self.size

    def advance(self, allowance: float, warm: set[str], deadline: Deadline) -> bytes | None:
        """Take each step that needs at most `allowance`. The reply, or None if a step is left."""
        if self.solve is None and self.next <= allowance:
            kinds, cost, self.solve = self._planner(self._document(), self._limits)
            compiles = not kinds <= warm
            self.next = math.inf if compiles else cost.work + _WORK_PER_NUMBER * cost.reply
            self.kind = "mixed" if len(kinds) > 1 else kinds.pop() if kinds else "none"
        if self.solve is None or self.next > allowance:
            return None
        return wire.dumps(self.solve(deadline), self._formats.reply)

    def _document(self) -> Any:
        body, self._body = self._body, b""  # Its memory is free for the solve.
        return decode(body, self._formats.body, self._limits.memory)
