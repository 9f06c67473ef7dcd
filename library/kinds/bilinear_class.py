"""What the adapters of bilinear classes share: from γ to η, a distribution and a certificate."""

import math
from typing import Generic, TypeVar

from gapweight.problem import Fields, Problem, Solution
from gapweight.schemas.designs import BilinearClass
from gapweight.schemas.model import M, Query
from gapweight.solvers.design.bilinear import Designs, Guarantee, Policies, calibrate, weigh

D = TypeVar("D", bound=Designs)


class BilinearProblem(Problem[M], Generic[M, D]):
    """Algorithm 5. A subclass sets these attributes."""

    query: Query[M]
    policies: Policies[D]
    guarantee: Guarantee
    certified: bool
    """Whether the request gave a `return_range`."""
    width: int
    """d, as sent."""

    budget_tolerance = 1e-3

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
        solution = Solution(
            p, float(p @ designs.gaps), None, exact=False, divergence="hellinger", eta=eta
        )
        if self.certified and scale < math.inf:
            solution.value = guarantee.value(eta, self.surcharge(eta, designs.leverage))
            solution.certificate_gamma = scale
        solution.reply_fields = lambda: self.reply_fields(designs, eta)
        return solution, designs

    def surcharge(self, eta: float, leverage: float) -> float:
        """What the certificate adds because the estimate is outside the class."""
        fits = self.policies.largest_gap <= self.guarantee.return_range * (1 + 1e-9)
        return 0.0 if fits else math.inf

    def reply_fields(self, designs: D, eta: float) -> Fields:
        return {} if self.guarantee.on_policy else {"alpha": self.guarantee.alpha(eta)}

    def typical_gamma(self) -> float:
        eta = min(1 / (self.policies.largest_gap or 1.0), self.policies.most_eta)
        if self.query.chosen_strategy == "pc_igw_theory":
            return self.guarantee.scale(eta, self.policies.leverage)
        return eta * self.guarantee.horizon * self.width

    def describe(self, model: BilinearClass, horizon: int, width: int) -> None:
        """Set `guarantee`, `certified` and `width`. With no range, α still needs some R."""
        return_range = model.return_range or max(self.policies.largest_gap, 1.0)
        on_policy = model.on_policy is not False
        self.guarantee = Guarantee(horizon, return_range, model.loss_bound or 1.0, on_policy)
        self.certified, self.width = model.return_range is not None, width
