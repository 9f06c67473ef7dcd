"""What the adapters of bilinear classes share: from γ to η, a distribution and a certificate."""

import math
from typing import Generic, TypeVar

from gapweight.problem import Fields, Problem, Solution
from gapweight.schemas.designs import BilinearClass
from gapweight.schemas.model import M, Query
from gapweight.solvers.design.bilinear import Designs, Policies, calibrate, weigh
from gapweight.solvers.design.certificate import Guarantee

D = TypeVar("D", bound=Designs)


class BilinearProblem(Problem[M], Generic[M, D]):
    """Algorithm 5, over `policies` whose factors have length `width`.

    `fits` says whether the estimate is within `return_range`, and is None where none was sent.
    """

    budget_tolerance = 1e-3

    def __init__(
        self,
        query: Query[M],
        policies: Policies[D],
        guarantee: Guarantee,
        width: int,
        fits: bool | None,
    ) -> None:
        self.query, self.policies, self.guarantee = query, policies, guarantee
        self.width, self.fits = width, fits

    def solve(self, gamma: float) -> Solution:
        return self.solve_designs(gamma)[0]

    def solve_designs(self, gamma: float) -> tuple[Solution, D]:
        guarantee = self.guarantee
        if self.query.chosen_strategy == "pc_igw_theory":
            eta, designs = calibrate(self.policies, guarantee, gamma)
            scale = gamma
        else:
            eta = min(gamma / (guarantee.horizon * self.width), self.policies.most_eta)
            designs = self.policies.design(eta)
            scale = guarantee.scale(eta, designs.leverage)
        p = weigh(designs, eta)
        gap = float(p @ designs.gaps)
        solution = Solution(p, gap, None, exact=False, divergence="hellinger", eta=eta)
        if self.fits is not None and scale < math.inf:
            solution.value, solution.certificate_gamma = guarantee.return_range, scale
            if self.fits:
                excess = self.policies.excess(designs, p, eta)
                solution.value = guarantee.value(eta, scale, gap, excess)
        solution.reply_fields = lambda: self.reply_fields(designs, eta)
        return solution, designs

    def reply_fields(self, designs: D, eta: float) -> Fields:
        return {} if self.guarantee.on_policy else {"alpha": self.guarantee.alpha(eta)}

    def typical_gamma(self) -> float:
        eta = min(1 / (self.policies.largest_gap or 1.0), self.policies.most_eta)
        if self.query.chosen_strategy == "pc_igw_theory":
            return self.guarantee.scale(eta, self.policies.leverage)
        return eta * self.guarantee.horizon * self.width


class StatedClass(BilinearProblem[M, D]):
    """A class whose constants the caller states. With no range, α still needs some R."""

    def __init__(self, query: Query[M], policies: Policies[D], horizon: int, width: int) -> None:
        model = query.model
        assert isinstance(model, BilinearClass)
        gap, stated = policies.largest_gap, model.return_range
        constants = stated or max(gap, 1.0), model.loss_bound or 1.0, model.on_policy is not False
        fits = None if stated is None else gap <= stated * (1 + 1e-9)
        super().__init__(query, policies, Guarantee(horizon, *constants), width, fits)
