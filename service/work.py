"""A request's work, from its bytes to the bytes of its reply, and how long each step will take."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from gapweight.answers import answer, answer_batch
from gapweight.curves import answer_analysis
from gapweight.schemas import wire
from gapweight.schemas.limits import Limits
from gapweight.schemas.parse import parse, parse_batch
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.solvers.deadline import Deadline

_WORK_PER_BYTE = 20  # To decode and validate, in the units of `Cost.work`.
_WORK_PER_NUMBER = 40  # To encode.


class Plan(NamedTuple):
    """A valid request."""

    kind: str
    work: float
    solve: Callable[[Deadline], Any]


Planner = Callable[[Any, Limits], Plan]


def _plan(schema: Any, solve: Callable[[Any, Deadline], Any], body: Any, limits: Limits) -> Plan:
    job = parse(schema, body, limits)
    work = job.cost.work + _WORK_PER_NUMBER * job.cost.reply
    return Plan(job.query.model.kind, work, partial(solve, job))


def _plan_batch(body: Any, limits: Limits) -> Plan:
    batch = parse_batch(body, limits)
    return Plan("none", batch.cost.work, partial(answer_batch, batch))


PLANNERS: dict[str, Planner] = {
    "/decide": partial(_plan, DecideRequest, answer),
    "/decide/batch": _plan_batch,
    "/analyze": partial(_plan, AnalyzeRequest, answer_analysis),
}


class Work:
    """Two steps, planning and solving. Each may run on the event loop or on any thread."""

    __slots__ = ("body", "kind", "limits", "next", "plan", "planner", "reply_type", "sent_type")

    def __init__(self, planner: Planner, limits: Limits, sent_type: str, reply_type: str) -> None:
        self.planner, self.limits = planner, limits
        self.sent_type, self.reply_type = sent_type, reply_type
        self.body, self.kind, self.next = b"", "none", 0.0
        self.plan: Plan | None = None

    def begin(self, body: bytes) -> None:
        self.body, self.next = body, _WORK_PER_BYTE * len(body)

    def advance(self, allowance: float, warm: Collection[str], deadline: Deadline) -> bytes | None:
        """Take each step that needs at most `allowance`. The reply, or None if one is left."""
        if self.plan is None and self.next <= allowance:
            self.plan = self.planner(self._document(), self.limits)
            self.kind = self.plan.kind
            self.next = self.plan.work if self.kind in warm else math.inf  # It may have to compile.
        if self.plan is None or self.next > allowance:
            return None
        return wire.dumps(self.plan.solve(deadline), self.reply_type)

    def _document(self) -> Any:
        body, self.body = self.body, b""
        return wire.loads(body, self.sent_type)
