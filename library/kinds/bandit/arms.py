"""A bandit's arms in scope, with `counts` turned into intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gapweight.problem import Fields
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.model import Query
from gapweight.solvers.bandit import intervals
from gapweight.solvers.compiled import Floats

# Near the estimate, each divergence is the squared error over this multiple of the variance.
_VARIANCES_PER_UNIT = {"hellinger": 4, "kl": 2}


class Arms(NamedTuple):
    means: Floats
    lower: Floats
    upper: Floats
    typical_gamma: float
    reply_fields: Callable[[], Fields] | None = None
    """Builds `intervals`, where the request includes them."""


def stated_arms(query: Query[Bandit], scope: Scope) -> Arms:
    """The arms in the caller's own sign."""
    model = query.model
    means = scope.select(model.means)
    if not model.sets_gamma():
        lower, upper = map(scope.select, model.box())
        return Arms(means, lower, upper, len(means) / (float(np.ptp(means)) or 1.0))
    table = np.empty((3, len(means)))
    pulls = means if model.counts is None else scope.select(model.counts)
    if model.errors is not None:
        gamma, variance = intervals.from_errors(means, scope.select(model.errors), table), 1.0
    elif model.variances is None:
        gamma, variance = intervals.from_rates(means, pulls, query.sign, table)
    else:
        variances = scope.select(model.variances)
        gamma, variance = intervals.from_moments(means, pulls, variances, query.sign, table)
    means, lower, upper = table[0], table[1], table[2]
    if model.divergence in _VARIANCES_PER_UNIT:
        gamma *= _VARIANCES_PER_UNIT[model.divergence] * variance

    def reply_fields() -> Fields:
        columns = {"means": means, "lower": lower, "upper": upper}
        return {"intervals": {name: scope.spread(x, model.size()) for name, x in columns.items()}}

    return Arms(means, lower, upper, gamma, reply_fields if query.included else None)


def arms(query: Query[Bandit], scope: Scope) -> Arms:
    """The arms as rewards."""
    stated = stated_arms(query, scope)
    if query.sign > 0:
        return stated
    return stated._replace(means=-stated.means, lower=-stated.upper, upper=-stated.lower)
