"""`shaped`."""

import numpy as np

from gapweight.problem import Fields, Problem, Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.shaped import Shaped
from gapweight.schemas.model import Query
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope import shapes, solver
from gapweight.solvers.polytope.bounds import Decisions, contenders
from gapweight.solvers.polytope.curves import Curves
from gapweight.solvers.polytope.projection import project


class Curve(Problem[Shaped]):
    """The points in scope are solved as rewards in rising order, and answered in the request's."""

    budget_tolerance = 1e-3

    def __init__(self, query: Query[Shaped], scope: Scope, deadline: Deadline) -> None:
        self.model, self.sign, self.deadline = (model := query.model), query.sign, deadline
        points = model.coordinates()
        order = shapes.rising(scope.select(points))
        self.ranks = np.argsort(order)
        self.positions = positions = scope.select(np.arange(model.size()))[order]
        points, rewards = points[positions], self.sign * model.means[positions]
        lower, upper = (self.sign * x[positions] for x in model.box()[:: int(self.sign)])
        names = sorted(set(model.shape or ()))
        traits = {str(name): shapes.shape_trait(points, name, self.sign) for name in names}
        if model.lipschitz is not None:
            traits["within `lipschitz`"] = shapes.lipschitz_trait(points, model.lipschitz)
        self.traits = list(traits.values())
        if model.project:
            rewards = _fitted(project(rewards, self.traits, lower, upper, deadline))
        else:
            model.require_bounded(positions)
            _refuse_misfits(traits, rewards, positions)
        self.rewards, peaks = rewards, shapes.peaks(self.traits)
        best = rewards.max() if peaks is None else rewards[peaks].max()  # Equal, but for round-off.
        gaps, down, up = np.maximum(best - rewards, 0.0), rewards - lower, upper - rewards
        floor, cap = scope.floor_and_cap(len(gaps))
        rivals = contenders(gaps, down, up) if peaks is None else peaks
        self.decisions = Decisions(gaps, down, up, floor[order], cap[order], rivals)

    def solve(self, gamma: float) -> Solution:
        curves = Curves(self.decisions, self.traits, gamma)
        p, gap, value, lower = solver.solve(curves, self.deadline)
        return Solution(
            p[self.ranks],
            gap,
            value,
            exact=value <= lower * (1 + solver.CLOSE),
            divergence="squared",
            lower=lower,
            reply_fields=self._projection if self.model.project else None,
        )

    def typical_gamma(self) -> float:
        return len(self.rewards) / (float(np.ptp(self.rewards)) or 1.0)

    def _projection(self) -> Fields:
        """An excluded point keeps the mean that was sent."""
        curve = self.model.means.copy()
        curve[self.positions] = self.sign * self.rewards
        return {"projected_means": curve}


def _fitted(curve: Floats | None) -> Floats:
    if curve is None:
        message = "no curve has this shape and slope within `lower` and `upper`; widen the bounds"
        raise InvalidRequest.at(("model", "shape"), message)
    return curve


def _refuse_misfits(traits: dict[str, shapes.Trait], rewards: Floats, positions: Ints) -> None:
    for name, trait in traits.items():
        columns, entries, _ = trait.broken(rewards)
        if len(columns):
            rows = zip(columns[:5], entries, strict=False)
            places = [positions[np.sort(row[weights != 0])] for row, weights in rows]
            listed = "; ".join(", ".join(map(str, place)) for place in places)
            more = f" and {len(columns) - 5} more places" if len(columns) > 5 else ""
            message = (
                f"are not {name} across the points at indices {listed}{more}; "
                "send `project: true` to use the nearest curve that is"
            )
            raise InvalidRequest.at(("model", "means"), message)


prepare = Curve
