"""`shaped`."""

import numpy as np

from gapweight.problem import Fields, Problem, Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.shaped import Shaped
from gapweight.schemas.model import Query
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope import shapes
from gapweight.solvers.polytope.bounds import Polytope, Reveals, contenders
from gapweight.solvers.polytope.solver import ConeSolver


class Curve(Problem[Shaped]):
    """The points in scope are solved in rising order, and answered in the request's."""

    budget_tolerance = 1e-3

    def __init__(self, query: Query[Shaped], scope: Scope, deadline: Deadline) -> None:
        self.model = model = query.model
        order = np.argsort(scope.select(model.points))
        self.ranks = np.argsort(order)
        self.positions = positions = scope.select(np.arange(model.size()))[order]
        points, means, lower, upper = (
            x[positions] for x in (model.points, model.means, *model.box())
        )
        names: list[str] = sorted(model.shape or ())
        rules = {name: shapes.shape_rule(points, name) for name in names}
        swing = np.inf
        if model.lipschitz is not None:
            rules["within `lipschitz`"] = shapes.lipschitz_rule(points, model.lipschitz)
            swing = model.lipschitz * float(np.ptp(points))
        rule = shapes.joined(list(rules.values()))
        if model.project:
            means = _projected(means, rule, lower, upper)
        else:
            model.require_bounded(positions)
            _refuse_misfits(rules, means, positions)
        self.means, rewards = means, query.sign * means
        down, up = (means - lower, upper - means)[:: int(query.sign)]
        peaks = shapes.peaks(len(means), names, query.sign)
        best = rewards.max() if peaks is None else rewards[peaks].max()  # Equal, but for round-off.
        gaps, slack = np.maximum(best - rewards, 0.0), np.maximum(rule.slack(means), 0.0)
        polytope = Polytope(
            gaps,
            down,
            up,
            query.sign * rule.rows,
            slack,
            contenders(gaps, down, up) if peaks is None else peaks,
            Reveals.own(len(means)),
            2 * max(swing, float(gaps.max())),
        )
        floor, cap = scope.floor_and_cap(len(means))
        self.solver = ConeSolver(polytope, (floor[order], cap[order]), deadline)

    def solve(self, gamma: float) -> Solution:
        p, gap, value, lower = self.solver.solve(gamma)
        fields = self._projection if self.model.project else None
        exact = value <= lower * (1 + 1e-9)
        return Solution(
            p[self.ranks],
            gap,
            value,
            exact=exact,
            divergence="squared",
            lower=lower,
            reply_fields=fields,
        )

    def typical_gamma(self) -> float:
        return len(self.means) / (float(np.ptp(self.means)) or 1.0)

    def _projection(self) -> Fields:
        """An excluded point keeps the mean that was sent."""
        curve = self.model.means.copy()
        curve[self.positions] = self.means
        return {"projected_means": curve}


def _projected(means: Floats, rule: shapes.Rule, lower: Floats, upper: Floats) -> Floats:
    curve = shapes.project(means, rule, lower, upper)
    if curve is None:
        message = "no curve has this shape and slope within `lower` and `upper`; widen the bounds"
        raise InvalidRequest.at(("model", "shape"), message)
    return curve


def _refuse_misfits(rules: dict[str, shapes.Rule], means: Floats, positions: Ints) -> None:
    for name, rule in rules.items():
        if (broken := rule.rows[rule.broken(means)]).size:
            places = "; ".join(", ".join(map(str, positions[row != 0])) for row in broken[:5])
            more = f" and {len(broken) - 5} more places" if len(broken) > 5 else ""
            message = (
                f"are not {name} across the points at indices {places}{more}; "
                "send `project: true` to use the nearest curve that is"
            )
            raise InvalidRequest.at(("model", "means"), message)


prepare = Curve
