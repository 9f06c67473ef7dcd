"""`report`: who won an experiment, by how much, and whether it can stop."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Never

import numpy as np

from gapweight.answers import finite
from gapweight.problem import Fields
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.kinds.experiment import Experiment
from gapweight.schemas.limits import DEFAULT_LIMITS, Limits
from gapweight.schemas.parse import Job, parse
from gapweight.schemas.report import Report, ReportRequest
from gapweight.solvers.bandit import periods, standings
from gapweight.solvers.bandit.sequences import Cells, Metric
from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.summary import summary
from gapweight.version import __version__

_LOOKS = 40


class History(NamedTuple):
    """What a report would have said after some of the periods, in the order that they came."""

    visitors: Floats
    """[T] how many there had been."""
    effects: Floats
    """[T][3][K] each arm's estimate, lower end and upper end, or NaN for null."""


def report(
    model: Experiment | dict[str, Any] | None = None,
    *,
    control: Id | None = None,
    confidence: float | None = None,
    objective: Literal["maximize", "minimize"] | None = None,
    excluded: Sequence[Id] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    timeout: float = math.inf,
    **unknown: Never,
) -> Report:
    """Each arm's lift over the control, a winner once there is one, and a plain sentence.

    It may be read as often as you like, under any split that was set before each period.

    Args:
        model: The results so far: an `Experiment`, or a dict with that `kind`. Where it has
            `settled`, only those rows are read.
        control: The id of the arm that lifts are relative to. By default, the first arm.
        confidence: 0.95 by default. It holds for all the intervals at once, and at every look.
        objective: `minimize` when the numbers are costs.
        excluded: Arms that are out of the running, such as retired ones.
        limits: The most work and memory that the call may need.
        timeout: The seconds after which to give up.
        unknown: Refused, with the nearest name that is known.

    Raises:
        InvalidRequest: The input is wrong, or past the limits. Too little data is no error.
        DeadlineExceeded: `timeout` passed.
    """
    document = {
        "model": model,
        "control": control,
        "confidence": confidence,
        "objective": objective,
        "excluded": excluded,
        **unknown,
    }
    job = parse(ReportRequest, document, limits)
    return Report.model_validate(answer_report(job, Deadline(timeout)))


def answer_report(job: Job[ReportRequest], deadline: Deadline) -> Fields:
    """Returns the fields of `Report`."""
    request, scope, _ = job
    deadline.check()
    ids, control, sign = request.model.decision_ids(), request.control_index, request.sign
    cells, metric = Cells(*request.model.cells(settled=True)), _metric(request.model)
    visitors = np.bincount(cells.arm, cells.visitors, len(ids))
    running = scope.spread(scope.select(np.ones(len(ids))), len(ids)) > 0
    adjusted = periods.fit(cells, running, sign, deadline)
    means, alpha = adjusted.means, 1 - request.chosen_confidence
    against = standings.contrasts(cells, metric, means, control, alpha, deadline)
    verdict = standings.verdict(cells, metric, means, control, alpha, against, running, sign)
    believed, errors = map(scope.select, standings.beliefs(cells, adjusted))
    chances = standings.chance_best(sign * believed, errors, deadline)
    means = means.clip(0, 1) if metric == "conversions" else means
    columns = visitors.tolist(), means.tolist(), scope.spread(chances, len(ids)).tolist()
    arms: list[Fields] = [
        {"id": arm, "visitors": n, "mean": mean if n else None, "chance_best": p, "lift": None}
        for arm, n, mean, p in zip(ids, *columns, strict=True)
    ]
    for position, effect in enumerate(_effects(against, metric).T.tolist()):
        if position != control:
            effect = dict(zip(against._fields, map(finite, effect), strict=True))
            arms[position]["difference" if metric == "signed" else "lift"] = effect
    won = verdict.rival is None and len(chances) > 1
    return {
        "arms": arms,
        "winner": ids[verdict.leader] if won else None,
        "summary": summary(request, arms, verdict, len(chances)),
        "control": ids[control],
        "confidence": request.chosen_confidence,
        "version": __version__,
    }


def history(request: ReportRequest) -> History:
    """The effects after up to 40 periods, evenly spread, of which the last is the report's."""
    cells, metric = Cells(*request.model.cells(settled=True)), _metric(request.model)
    control, alpha = request.control_index, 1 - request.chosen_confidence
    ends = np.append(np.flatnonzero(np.diff(cells.period)) + 1, len(cells.period))
    ends = ends[np.linspace(0, len(ends) - 1, min(len(ends), _LOOKS)).round().astype(int)]
    effects = []
    for end in ends:
        so_far = Cells._make(column[:end] for column in cells)
        means = periods.fit(so_far, np.full(request.model.size(), True), 1.0, Deadline()).means
        against = standings.contrasts(so_far, metric, means, control, alpha, Deadline())
        effects.append(_effects(against, metric))
    return History(np.array([cells.visitors[:end].sum() for end in ends]), np.array(effects))


def _metric(model: Experiment) -> Metric:
    """Unsettled rows count too, so that lifts do not turn into differences as rows settle."""
    if model.is_binary():
        return "conversions"
    cells, negative = model.cells(), model.total is not None and (model.total < 0).any()
    return "signed" if negative or not periods.has_one_sign(*cells[3:]) else "amounts"


def _effects(against: standings.Contrasts, metric: Metric) -> Floats:
    """[3][K] lifts or differences. An open end is NaN, though a lift could not be below -1."""
    effects = np.array(against) if metric == "signed" else np.expm1(against)
    effects[1, np.isinf(against.lower)] = np.nan
    return np.where(np.isfinite(effects), effects, np.nan)
