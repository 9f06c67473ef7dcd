"""`experiment`: arms compared within periods, and then split as `counts` are."""

import numpy as np

from gapweight.kinds.bandit.problems import Boxed
from gapweight.problem import Problem
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.kinds.experiment import Experiment
from gapweight.schemas.model import Query
from gapweight.solvers.bandit import periods
from gapweight.solvers.deadline import Deadline


def prepare(query: Query[Experiment], scope: Scope, deadline: Deadline) -> Problem[Bandit]:
    period, arm, visitors, totals, squares = query.model.cells()
    arms = query.model.size()
    means = periods.adjust(period, arm, visitors, totals, arms)
    counts = np.bincount(arm, visitors, arms).astype(float)
    if query.model.is_binary():
        bandit = Bandit(means=means.clip(0, 1), counts=counts)
    else:
        spread = np.bincount(arm, squares - totals**2 / visitors, arms).clip(0)
        bandit = Bandit(means=means, counts=counts, variances=spread / np.maximum(counts, 1))
    return Boxed(query.model_copy(update={"model": bandit}), scope, deadline)  # type: ignore[arg-type]
