"""The box of a bandit's arms in scope: as stated, or from `counts` or `errors`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gapweight.problem import Fields, allowed_gamma
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.model import Query
from gapweight.solvers.allowed import raise_floor
from gapweight.solvers.bandit import intervals
from gapweight.solvers.compiled import Floats

# Near the estimate, each divergence is the squared error over this multiple of the variance.
_VARIANCES_PER_UNIT = {"hellinger": 4, "kl": 2}


class Box(NamedTuple):
    """[K] each: the estimate, and the ends between which the true means lie."""

    means: Floats
    lower: Floats
    upper: Floats
    gamma: float | None = None
    """The γ that the data set, if they set one."""
    reserved: Floats | None = None
    """The default floor, which is 0 for an arm that has a floor of the caller's."""
    reply_fields: Callable[[], Fields] | None = None
    """Builds `intervals`, where the request includes them."""

    @property
    def typical_gamma(self) -> float:
        return self.gamma or len(self.means) / (float(np.ptp(self.means)) or 1.0)

    def bounds(self, scope: Scope, gamma: float | None = None) -> tuple[Floats, Floats]:
        """The guardrails, with as much of the default floor as they leave room for.

        Past the data's own γ that floor falls as 1/γ, like the rest of the exploration.
        """
        if (reserved := self.reserved) is None:
            return scope.floor_and_cap(len(self.means))
        if gamma and self.gamma and gamma > self.gamma:
            reserved = reserved * (self.gamma / gamma)
        if scope.bounds is None:
            return reserved, _filled(len(reserved), 1.0)
        return raise_floor(*scope.bounds, reserved), scope.bounds[1]


def stated_box(query: Query[Bandit], scope: Scope) -> Box:
    """The box in the caller's own sign."""
    model = query.model
    means = scope.select(model.means)
    even = None if model.reserve is None else _filled(len(means), model.reserve / len(means))
    table = np.empty((4, len(means)))
    if model.errors is not None:
        gamma = intervals.from_errors(means, scope.select(model.errors), query.sign, table)
    elif model.counts is not None:
        counts = scope.select(model.counts)
        variances = None if model.variances is None else scope.select(model.variances)
        gamma, variance = intervals.from_counts(means, counts, variances, query.sign, 1.0, table)
        if model.divergence in _VARIANCES_PER_UNIT:
            gamma *= _VARIANCES_PER_UNIT[model.divergence] * variance
    else:
        lower, upper = model.box()
        reserved = None if even is None else _unless_stated(even, query, scope)
        return Box(means, scope.select(lower), scope.select(upper), None, reserved)
    if even is not None:
        table[intervals.FLOOR] = even
    return ruled_box(table, gamma, query, scope)


def ruled_box(table: Floats, gamma: float, query: Query[Any], scope: Scope) -> Box:
    """The box of the table [4][K] and the γ that `intervals` gave."""
    means, lower, upper, floor = table[0], table[1], table[2], table[3]

    def reply_fields() -> Fields:
        size, columns = query.model.size(), {"means": means, "lower": lower, "upper": upper}
        return {"intervals": {name: scope.spread(x, size) for name, x in columns.items()}}

    reserved, included = _unless_stated(floor, query, scope), query.included
    return Box(
        means, lower, upper, allowed_gamma(gamma), reserved, reply_fields if included else None
    )


def _unless_stated(floor: Floats, query: Query[Any], scope: Scope) -> Floats:
    guardrails, model = query.guardrails, query.model
    if guardrails is None or guardrails.floor is None:
        return floor
    stated = guardrails.stated("floor", model.size(), model.decision_ids(), np.nan)
    return np.where(np.isnan(scope.select(stated)), floor, 0.0)


def _filled(size: int, value: float) -> Floats:
    """`np.full`, in a third of the time on short arrays."""
    filled = np.empty(size)
    filled.fill(value)
    return filled
