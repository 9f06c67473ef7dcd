"""The solving routes: how each admits a decoded body, and what then answers it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gapweight import Deadline
from gapweight.analysis import answer_analysis
from gapweight.answers import answer, answer_batch
from gapweight.reporting import answer_report
from gapweight.schemas.limits import Cost, Limits
from gapweight.schemas.parse import parse, parse_batch
from gapweight.schemas.report import ReportRequest
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.service.playground.routes import PLAYGROUND_ROUTES

Admitted = tuple[set[str], Cost, Callable[[Deadline], Any]]
"""A valid request within the limits: its kinds of model, its cost, and the call that answers it."""
Route = Callable[[Any, Limits], Admitted]


def _route(schema: Any, solve: Callable[[Any, Deadline], Any]) -> Route:
    def admit(body: Any, limits: Limits) -> Admitted:
        job = parse(schema, body, limits)
        return {job.query.model.kind}, job.cost, partial(solve, job)

    return admit


def _admit_batch(body: Any, limits: Limits) -> Admitted:
    batch = parse_batch(body, limits)
    return batch.kinds, batch.cost, partial(answer_batch, batch)


API_ROUTES: dict[str, Route] = {
    "/decide": _route(DecideRequest, answer),
    "/decide/batch": _admit_batch,
    "/analyze": _route(AnalyzeRequest, answer_analysis),
    "/report": _route(ReportRequest, answer_report),
}
ROUTES: dict[str, Route] = {**API_ROUTES, **PLAYGROUND_ROUTES}
