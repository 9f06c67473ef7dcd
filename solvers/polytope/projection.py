"""The nearest curve of a shape, in least squares."""

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure
from gapweight.solvers.polytope.interior import Target, step_length
from gapweight.solvers.polytope.programs import Programs
from gapweight.solvers.polytope.rules import Rule, joined
from gapweight.solvers.polytope.search import Search
from gapweight.solvers.polytope.shapes import Trait

_MOST_STEPS = 200


def project(
    curve: Floats, traits: list[Trait], lower: Floats, upper: Floats, deadline: Deadline
) -> Floats | None:
    """The nearest curve with these traits, within the bounds. None if there is none.

    A fit's round-off is in proportion to the spread of `curve`. That can break a trait for a much
    flatter result, which is then made level or fitted again.
    """
    for _ in range(3):
        inside = np.clip(curve, lower, upper)
        if not any(len(trait.broken(inside).limits) for trait in traits):
            return inside
        spread = float(np.ptp(np.append(curve, inside)))
        with np.errstate(all="ignore"):  # Where no curve fits, the multipliers overflow.
            nearest = _fit(curve, spread, traits, Rule.box(lower - curve, upper - curve), deadline)
        has_level_curve = lower.max() <= upper.min()  # Which has every trait.
        if nearest is None and has_level_curve:
            raise SolverFailure("the points are too unevenly spaced to project the means")
        if nearest is None:
            return None
        curve = nearest
        if np.ptp(curve) <= 1e-9 * spread and has_level_curve:
            return np.full(len(curve), np.clip(curve.mean(), lower.max(), upper.min()))
    return np.clip(curve, lower, upper)


def _fit(
    curve: Floats, unit: float, traits: list[Trait], box: Rule, deadline: Deadline
) -> Floats | None:
    """One program of `programs`, with no linear part, in units of `unit`."""
    search, size, one = Search(traits, curve, lenient=False), len(curve), np.ones(1)

    def scaled(rule: Rule) -> Rule:
        return rule._replace(limits=np.minimum(rule.limits / unit, 1e100))

    program = Programs(scaled(joined(box, search.first)), size, one, 1 / size, 1e-12 * one, one)
    for _ in range(_MOST_STEPS):
        deadline.check()
        new = search.broken_by(unit * program.delta, 1e-11 * unit * one)
        program.add(scaled(new))
        program.linearise(np.zeros((size, 1)), np.full(size, 1 / size), one)
        gap, outside = float(program.gaps[0]), -program.slack.min(initial=0.0)
        if not 0 < gap < 1e30 or (gap < 1e-20 and outside < 1e-13 and not len(new.limits)):
            break
        length = step_length(program.follow(program.aim(Target())[0], 0 * one), 1.0)
        target = Target.after(gap, program.gap_after(length), length, 0.0, 1, bold=False)
        program.move(step_length(program.follow(program.aim(target)[0], 0 * one)))
    round_off = 1e-7 + 1e-15 * np.abs(curve).max() / unit
    return curve + unit * program.delta[:, 0] if outside <= round_off else None
