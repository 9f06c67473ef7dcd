"""Inverse gap weighting for bilinear classes (Algorithm 5 and Theorem 7.2).

Policy k has an estimated gap, and a factor X_h(k) at each of H steps. For each step, q_h is a
design over Y_h = X_h/√(1 + η·gap) under which no Y_h has a leverage above G. Then

    q = ½·greedy + 1/(2H)·Σ q_h,    p_k = q_k/(λ + η·gap_k),    λ in [½, 1].

G is the paper's C_opt·d. The least possible is the dimension of the span of the factors.
"""

from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from gapweight.solvers import igw
from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.certificate import Excess, Guarantee, whitened
from gapweight.solvers.design.logdet import Program, maximise
from gapweight.solvers.design.span import frame, whiten

_TOLERANCE = 1e-7
_MOST_ETA = 1e100


class Designs(Protocol):
    """The mean of the H designs, over some policies."""

    @property
    def weights(self) -> Floats: ...
    @property
    def gaps(self) -> Floats: ...
    @property
    def leverage(self) -> float:
        """G."""


D = TypeVar("D", bound=Designs)


class Policies(Protocol[D]):
    """A set of policies, listed or not, over which designs can be found."""

    largest_gap: float
    most_eta: float
    leverage: float
    """About the G that the designs reach."""

    def design(self, eta: float) -> D: ...

    def excess(self, designs: D, p: Floats, eta: float) -> Excess:
        """What the certificate needs to know about p, which was made from `designs`."""


def weigh(designs: Designs, eta: float) -> Floats:
    """p, from the designs. The greedy policy is the first with a gap of 0."""
    q = designs.weights / 2
    q[designs.gaps.argmin()] += 0.5
    return igw.weigh_by_prior(q, designs.gaps, eta)


def calibrate(policies: Policies[D], guarantee: Guarantee, scale: float) -> tuple[float, D]:
    """An η that is certified at `scale`, and its designs. G and η each depend on the other."""
    leverage = policies.leverage
    while True:
        eta = min(guarantee.eta(scale, leverage), policies.most_eta)
        designs = policies.design(eta)
        if designs.leverage <= leverage:
            return eta, designs
        leverage = 1.05 * designs.leverage


def most_eta(largest_gap: float, largest_product: float) -> float:
    """The η past which floating point cannot follow. A smaller η has a valid certificate too."""
    return min(largest_product / largest_gap, _MOST_ETA) if largest_gap > 0 else _MOST_ETA


class ListedDesigns(NamedTuple):
    weights: Floats
    gaps: Floats
    leverage: float


class ListedPolicies:
    """G-optimal designs for factors [K][H][d] and gaps [K], by the log-det program."""

    def __init__(self, factors: Floats, gaps: Floats, deadline: Deadline) -> None:
        self.steps = [whiten(step, False, deadline) for step in factors.transpose(1, 0, 2)]
        self.gaps, self.deadline = gaps, deadline
        self.largest_gap = float(gaps.max())
        self.most_eta = most_eta(self.largest_gap, 1e50)
        self.leverage = max(step.shape[1] for step in self.steps) * (1 + 3 * _TOLERANCE)

    def design(self, eta: float) -> ListedDesigns:
        shrink = 1 / (1 + eta * self.gaps)
        weights, leverage = np.zeros(len(shrink)), 0.0
        zeros, ones = np.zeros(len(shrink)), np.ones(len(shrink))
        for step in self.steps:
            if step.shape[1] == 0:  # Nothing can be learned at this step.
                weights[self.gaps.argmin()] += 1
                continue
            points, pivots, _ = frame(step, shrink, self.deadline)
            start = np.bincount(pivots, minlength=len(shrink)) / len(pivots)
            program = Program(points * np.sqrt(shrink)[:, None], zeros, zeros, ones)
            design = maximise(program, start, _TOLERANCE, self.deadline)
            weights += design.probabilities
            leverage = max(leverage, float(design.leverage.max()))
        return ListedDesigns(weights / len(self.steps), self.gaps, leverage)

    def excess(self, designs: ListedDesigns, p: Floats, eta: float) -> Excess:
        leverage = np.zeros(len(p))
        for step in self.steps:
            white = whitened(step, p, self.deadline)
            leverage += np.vecdot(white, white)
        return lambda kappas: np.array([(kappa * leverage - self.gaps).max() for kappa in kappas])
