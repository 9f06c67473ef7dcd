"""`experiment`: arms compared within periods, and then split as `counts` are."""

import numpy as np

from gapweight.kinds.bandit.arms import ruled_box
from gapweight.kinds.bandit.boxed import Boxed
from gapweight.kinds.bandit.identifying import Identifying
from gapweight.problem import Problem
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.experiment import Experiment
from gapweight.schemas.model import Query
from gapweight.solvers.bandit import intervals, periods, standings
from gapweight.solvers.deadline import Deadline


def prepare(query: Query[Experiment], scope: Scope, deadline: Deadline) -> Problem[Experiment]:
    model, cells, size = query.model, query.model.cells(), query.model.size()
    running = scope.spread(scope.select(np.ones(size)), size) > 0
    fit = periods.fit(cells, running, query.sign, deadline)
    means, counts, variances = map(scope.select, (fit.means, fit.counts, fit.variances))
    width = intervals.period_width(fit.periods, bool(model.continuous))
    if model.remaining is not None:
        width *= intervals.horizon_width(float(cells.visitors.sum()), model.remaining)
    table, binary = np.empty((4, len(means))), model.is_binary()
    if binary:  # A lift times a level can pass 1.
        means = np.minimum(means, 1.0)
    gamma, _ = intervals.from_counts(
        means, counts, None if binary else variances, query.sign, width, table
    )
    stated = ruled_box(table, gamma, query, scope)
    if query.strategy == "identify":
        return Identifying(stated, query.sign, scope, standings.beliefs(cells, fit))
    return Boxed(stated, query.sign, scope)
