"""`linear`."""

from collections.abc import Iterator

import numpy as np

from gapweight.problem import Problem, Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.linear import Linear
from gapweight.schemas.limits import MAGNITUDE
from gapweight.schemas.model import Query
from gapweight.solvers.certified import Certified
from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.linear import CURVE_TOLERANCE, LinearBandit


class LogDet(Problem[Linear]):
    budget_tolerance = 1e-6

    def __init__(self, query: Query[Linear], scope: Scope, deadline: Deadline) -> None:
        features = scope.select(query.model.features)
        means = query.sign * _means(query.model, features, scope)
        bounds = scope.floor_and_cap(len(means))
        self.bandit = LinearBandit(features, means.max() - means, *bounds, deadline)

    def solve(self, gamma: float) -> Solution:
        return _solution(self.bandit.solve(gamma))

    def curve(self, gammas: list[float]) -> Iterator[Solution]:
        return map(_solution, self.bandit.path(gammas, CURVE_TOLERANCE))

    def typical_gamma(self) -> float:
        return (self.bandit.rank + 1) / (float(self.bandit.gaps.max()) or 1.0)


def _means(model: Linear, features: Floats, scope: Scope) -> Floats:
    """The means, up to a constant. Differences keep their digits far from the origin."""
    if model.means is not None:
        return scope.select(model.means)
    assert model.theta is not None
    means: Floats = (features - features[0]) @ model.theta
    if np.ptp(means) > 2 * MAGNITUDE:
        message = f"gives means over {MAGNITUDE:g} in size; rescale it or `features`"
        raise InvalidRequest.at(("model", "theta"), message)
    return means


def _solution(found: Certified) -> Solution:
    p, expected_gap, value, lower = found
    return Solution(p, expected_gap, value, exact=True, divergence="squared", lower=lower)


prepare = LogDet
