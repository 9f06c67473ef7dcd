"""The DEC of a polytope: the interior-point method's answer, certified from the original numbers.

The method only proposes. Every candidate p is scored by a bound that holds whatever the method did,
and greedy play and inverse gap weighting are always among the candidates.
"""

import numpy as np

from gapweight.solvers import allowed, igw
from gapweight.solvers.certified import Certified
from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope.bounds import Decisions
from gapweight.solvers.polytope.interior import Adversary, Path

CLOSE = 1e-6
"""The method stops once value and lower are this close, relatively."""
_MOST_STEPS, _PATIENCE = 200, 25
"""It gives up after this many steps in all, or since the duality gap last halved."""


def solve(adversary: Adversary, deadline: Deadline) -> Certified:
    with np.errstate(all="ignore"):  # Overflow only makes a candidate lose.
        best = _Best(adversary)
        weighted, value, eta = _weighted(adversary)
        best.offer(weighted, value)
        if best.value > best.lower * (1 + 1e-12):
            _improve(best, _start(adversary, eta, best.value, deadline), weighted, deadline)
    gap = float(best.p @ adversary.decisions.gaps)
    return Certified(best.p, gap, best.value, min(best.lower, best.value))


class _Best:
    """The best p so far, and the best bounds. The first p is greedy."""

    def __init__(self, adversary: Adversary) -> None:
        gaps, _, _, floor, cap, rivals = adversary.decisions
        ranks = -np.unique(gaps, return_inverse=True)[1].astype(float)
        ranks[rivals] += 0.5
        self.p = allowed.settle(allowed.fill(ranks, floor, cap), floor, cap)
        self.value = adversary.plain_worst_case(self.p)
        self.lower = float(self.p @ gaps)  # The estimate is itself a member.

    def offer(self, p: Floats, value: float) -> None:
        """A near tie goes to the earlier and simpler candidate."""
        if value < self.value * (1 - CLOSE / 4) or self.value == np.inf:
            self.p, self.value = p, value


def _improve(best: _Best, path: Path, weighted: Floats, deadline: Deadline) -> None:
    """Step until the bounds meet. Each p is also tried without its specks."""
    adversary, moving, halved, last_step = path.adversary, True, np.inf, _PATIENCE
    _, _, _, floor, cap, _ = adversary.decisions
    for step in range(_MOST_STEPS + 1):
        deadline.check()
        if path.gap < halved:
            halved, last_step = path.gap / 2, min(step + _PATIENCE, _MOST_STEPS)
        tolerance, last = CLOSE * min(path.value(), best.value), not moving or step == last_step
        if last or (path.gap < tolerance and path.gap + adversary.error() < tolerance):
            specks = (floor < path.p) & (path.p - floor < 1e-4 * weighted)
            for p in [np.where(specks, floor, path.p)] * int(specks.any()) + [path.p]:
                settled = allowed.settle(p, floor, cap)
                best.offer(settled, adversary.worst_case(settled))
            best.lower = max(best.lower, adversary.guarantee())
            if last or best.value <= best.lower * (1 + CLOSE):
                return
        moving = path.step(tolerance / 30, deadline)


def _weighted(adversary: Adversary) -> tuple[Floats, float, float]:
    """Inverse gap weighting, its bound, and its η: 4γ, or less for as long as that is better."""
    gaps, _, _, floor, cap, _ = adversary.decisions
    eta, best = 4 * adversary.gamma, None
    while True:
        p = allowed.settle(igw.weigh_within(gaps, eta, floor, cap), floor, cap)
        value = adversary.plain_worst_case(p)
        if best is not None and not value < best[1] * 0.999:
            return best
        eta, best = eta / 8, (p, value, eta)


def _start(adversary: Adversary, eta: float, value: float, deadline: Deadline) -> Path:
    """From inverse gap weighting, at an η low enough for the adversary's first replies to be fair.

    That is the centre of a plain bandit's path, where each x·z is 1/η.
    """
    decisions, unit = adversary.decisions, min(1 / eta, value)
    gaps = decisions.gaps[decisions.rivals]
    for widening in 8.0 ** np.arange(20):
        deadline.check()
        prior = igw.weigh(gaps - gaps.min(), eta / widening)
        adversary.start(unit * widening / prior, unit)
        path = Path(adversary, _inside(decisions, eta / widening), prior, unit * widening)
        if not adversary.error() > 100 * path.gap:
            break
    return path


def _inside(decisions: Decisions, eta: float) -> Floats:
    """Inverse gap weighting of the mass above the floors, kept clear of the caps."""
    gaps, _, _, floor, cap, _ = decisions
    spare, room = 1 - floor.sum(), cap - floor
    if spare < 1e-12 or room.sum() - spare < 1e-12:
        return floor if spare < 1e-12 else cap
    most = room * (1 + spare / room.sum()) / (2 * spare) if cap.min() < 1 else np.ones(len(cap))
    return np.asarray(floor + spare * igw.weigh_within(gaps, eta * spare, 0 * floor, most))
