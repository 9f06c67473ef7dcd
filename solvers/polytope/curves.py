"""The adversary for curves of a known shape, where a decision reveals itself alone.

Each rival has a quadratic program for its worst curve. `bounds` defines the symbols.
"""

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, vector_kernel
from gapweight.solvers.polytope import banded, bounds, wide
from gapweight.solvers.polytope.bounds import Decisions
from gapweight.solvers.polytope.interior import Adversary, Local, Target
from gapweight.solvers.polytope.programs import Programs
from gapweight.solvers.polytope.rules import Rule, joined
from gapweight.solvers.polytope.search import Search
from gapweight.solvers.polytope.shapes import Trait

_PAIRS_ON_A_LINE, _PAIRS_IN_SPACE = 2, 4
"""What each rival's gap counts as. More keeps its curve clear of the rows, so it breaks fewer."""


class Curves(Adversary):
    def __init__(self, decisions: Decisions, traits: list[Trait], gamma: float) -> None:
        super().__init__(decisions, gamma)
        self.weight = _PAIRS_IN_SPACE if any(t.tightest for t in traits) else _PAIRS_ON_A_LINE
        self.traits, self.pairs = traits, self.weight * len(decisions.rivals)
        self.swing = 2 * max(min(trait.spread for trait in traits), float(decisions.gaps.max()))
        """A bound on max(δ) - min(δ)."""
        self.own = 1.0 * (np.arange(len(decisions.gaps))[:, None] == decisions.rivals)
        """[K][n]: each e_a."""
        self.rival_gaps = decisions.gaps[decisions.rivals]

    def plain_worst_case(self, p: Floats) -> float:
        return self._worst_case(p, self.own - p[:, None], 0.0)

    def worst_case(self, p: Floats) -> float:
        """From the multipliers reached. The box is dealt with exactly, so it needs none."""
        rule, y = self.programs.rule, self.programs.y.copy()
        y[: self.box_rows] = 0.0
        closed, linear = p == 0, self.own - p[:, None]
        for _ in range(3 * closed.any()):
            y = self._balanced(y, linear, closed)
        r = linear - rule.transposed_times(y, len(p))
        round_off = 1e-14 * y.max(axis=0, initial=1.0)  # What `_balanced` leaves.
        r[closed] *= np.abs(r[closed]) > round_off
        return self._worst_case(p, r, rule.limits @ y)

    def guarantee(self) -> float:
        """The prior's value over the curves that have the shape.

        It is lowered by twice what they gain by round-off outside the rows.
        """
        delta, rule, y = self.programs.delta, self.programs.rule, self.programs.y
        outside = np.maximum(rule.times(delta) - rule.limits[:, None], 0.0)
        kept = outside.max(axis=0, initial=0.0) <= self._margins(1e-4)
        prior = self.prior * (kept & self.search.kept_by(delta, self._margins(1e-6)))
        prior /= prior.sum()
        excess = 2 * float(banded.dots(y, outside) @ prior)
        moments = delta @ prior, (self.gamma * delta * delta) @ prior
        return (
            bounds.guarantee(self.decisions, prior, banded.dots(self.own, delta), *moments) - excess
        )

    def start(self, gaps: Floats, unit: float) -> None:
        decisions, size = self.decisions, len(self.own)
        self.search = Search(self.traits, -decisions.gaps, lenient=True)
        box = Rule.box(-decisions.down, decisions.up)
        self.box_rows, self.units = len(box.limits), self.rival_gaps + unit
        softness = np.minimum(1e-13 * (decisions.gaps.max() + unit), 1e-6 * self.units)
        # On a line a multiplier is a bending moment, and grows with the number of points.
        ease = 1 / size if self.search.tightest else 7 / size**2
        rule, weight = joined(box, self.search.first), self.weight
        self.programs = Programs(rule, size, weight * gaps, ease / weight, softness, self.units)
        self.pinned = bool(5 * self.programs.pinning.sum() > len(rule.limits))

    def linearise(self, p: Floats, prior: Floats) -> Local:
        programs, delta, self.p, self.prior = self.programs, self.programs.delta, p, prior
        if self.search.tightest:
            programs.add(self.search.broken_by(delta, self._margins(1e-8)))
        programs.linearise(self.own - p[:, None], self.gamma * p, prior)
        self.values = banded.dots(self.own, delta) + programs.paid - self.rival_gaps
        self.coupling, self.tilts = np.empty(delta.shape), programs.give.copy()
        """The tilts [K][n] are the slopes of each rival, with its curve moving along its path."""
        self.gradient = _slopes(self.gamma, p, prior, delta, self.values, self.coupling, self.tilts)
        damping = np.maximum(programs.gaps - banded.dots(programs.force, programs.give), 0.0)
        return Local(self.values, damping, float(prior @ programs.gaps))

    def error(self) -> float:
        weights = np.where(self.p > 0, 0.25 / (self.gamma * self.p), 0.0)
        return float(weights @ self.programs.residual**2 @ self.prior)

    def rises(self, dp: Floats) -> Floats:
        return dp @ self.tilts

    def slopes(self, weights: Floats) -> Floats:
        return self.tilts @ weights

    def hessian(self, weights: Floats) -> Floats:
        scales, weighted = self.coupling * np.sqrt(self.prior), self.tilts * np.sqrt(weights)
        matrix = self.programs.summed_inverses(scales)
        matrix += weighted @ weighted.T
        return matrix

    def aim(self, target: Target) -> tuple[Floats, Floats]:
        programs, values, gradient = self.programs, self.values.copy(), self.gradient.copy()
        extra: Floats | float = 0.0
        if target.foresight:
            last = programs.step, programs.growth, self.dp
            extra = _foresee(
                target.foresight * self.gamma, self.p, self.prior, *last, values, gradient
            )
        own_target = Target(self.weight * target.product, target.kept, target.foresight)
        step, change = programs.aim(own_target, extra)
        values += change
        gradient -= (self.coupling * step).dot(self.prior)
        return values, gradient

    def follow(self, dp: Floats, growth: Floats) -> float:
        programs, self.dp = self.programs, dp
        pushed = programs.solve(self.coupling * dp[:, None])
        return programs.follow(programs.step + programs.give * growth - pushed, growth)

    def gap_after(self, length: float) -> float:
        return self.programs.gap_after(length)

    def move(self, length: float) -> None:
        self.programs.move(length)

    def _margins(self, share: float) -> Floats:
        return np.asarray(share * self.units + 1e-13 * self.decisions.gaps.max())

    def _worst_case(self, p: Floats, r: Floats, paid: Floats | float) -> float:
        reach, r = self._reach(r), np.abs(r)
        sums = bounds.box_terms(r, self.gamma * p[:, None], reach)[1].sum(axis=0)
        # Each rival's r sums to 0, so only the differences within δ count.
        sups = np.fmin(sums, r.sum(axis=0) * self.swing) + paid
        return bounds.worst_case(self.decisions, p, sups)

    def _reach(self, r: Floats) -> Floats:
        return np.where(r > 0, self.decisions.up[:, None], self.decisions.down[:, None])

    def _balanced(self, y: Floats, linear: Floats, closed: Bools) -> Floats:
        """y, moved in proportion so that r = 0 at the decisions that are never played.

        Without a box, any other r there makes the bound infinite.
        """
        rule, widths = self.programs.rule, self.programs.widths
        r = linear - rule.transposed_times(y, len(linear))
        band = wide.factor(rule.columns, rule.entries, y, np.where(closed, 1e-100, 1e100), widths)
        change = wide.solve(band, widths, r * (np.isinf(self._reach(r)) & closed[:, None]))
        return np.asarray(y * np.maximum(1 + rule.times(change), 0.0))


@vector_kernel
def _slopes(
    gamma: float,
    p: Floats,
    prior: Floats,
    delta: Floats,
    values: Floats,
    coupling: Floats,
    tilts: Floats,
) -> Floats:
    """Each value's slopes in p are -δ - γ·δ². Returns their mean [K] under the prior.

    Adds their part to `values`, sets the `coupling` 1 + 2·γ·δ of δ with p, and turns `tilts` from
    how δ moves with its mass into the tilts.
    """
    gradient = np.empty(len(p))
    for i in range(len(p)):
        chance, mean = p[i], 0.0
        for a in range(len(prior)):
            scaled = gamma * delta[i, a]
            slope, coupling[i, a] = -delta[i, a] * (1 + scaled), 1 + 2 * scaled
            tilts[i, a] = slope - coupling[i, a] * tilts[i, a]
            values[a] += chance * slope
            mean += slope * prior[a]
        gradient[i] = mean
    return gradient


@vector_kernel
def _foresee(
    gamma: float,
    p: Floats,
    prior: Floats,
    step: Floats,
    growth: Floats,
    dp: Floats,
    values: Floats,
    gradient: Floats,
) -> Floats:
    """Add a step's second-order terms to `values` and `gradient`. Returns the linear part's."""
    extra = np.empty(step.shape)
    for i in range(len(p)):
        chance, change, mean = p[i], dp[i], 0.0
        for a in range(len(prior)):
            scaled = gamma * step[i, a]
            extra[i, a] = 2 * scaled * (chance * growth[a] - change)
            values[a] += chance * scaled * step[i, a]
            mean += prior[a] * scaled * step[i, a]
        gradient[i] -= mean
    return extra
