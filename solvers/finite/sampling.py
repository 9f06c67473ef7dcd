"""Which columns of a game are at their caps, where that is thousands, from small samples of it.

A prior orders the columns by cost, and its best reply fills them from the cheapest. A better prior
would change only a band around the last one filled. Every s-th column of that band stands for s of
them in a small LP, whose duals are the next prior. If it moves f columns with r binding rows,
about √(r·s·f) are still misplaced, so each band is a few times narrower than the last.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.finite.allowance import Allowance
from gapweight.solvers.finite.working_set import WorkingSet

_HELD, _HELD_PER_ROW = 200, 30
_MARGIN = 1.5
_LEVELS = 12


def narrow(block: Floats, allowance: Allowance, deadline: Deadline) -> tuple[Ints, Floats]:
    """For rows block [R][K] of G: the columns in doubt, and where the others rest."""
    prior, reach, best = np.full(len(block), 1 / len(block)), block.shape[1], -math.inf
    for _ in range(_LEVELS):
        order, filled = allowance.order(prior @ block)
        p = allowance.cheapest(order, filled)
        payoffs = block @ p
        if prior @ payoffs > best:
            best, kept = prior @ payoffs, (prior, order, filled, p, payoffs)
        else:  # The band was too narrow to hold the prior in place.
            (prior, order, filled, p, payoffs), reach = kept, 8 * reach
        first = max(filled - reach, 0)
        band = order[first : filled + reach + 1]
        step = len(band) // (_HELD + _HELD_PER_ROW * np.count_nonzero(prior))
        if step <= 1:
            break
        held = band[step // 2 :: step]
        low, high = (step * (bound[held] - p[held]) for bound in (allowance.floor, allowance.cap))
        lp = WorkingSet(
            np.append(0 * low, 1.0), np.append(low, 1.0), np.append(high, 1.0), deadline
        )
        lp.add_columns(np.arange(len(held)))
        lp.add_rows(np.arange(len(block)), np.column_stack((block[:, held], payoffs)))
        vertex = lp.solve()
        prior, moved = vertex.duals.clip(0), step * np.count_nonzero(vertex.p[:-1])
        reach = int(_MARGIN * math.sqrt(np.count_nonzero(prior) * step * moved)) + step
    return band, allowance.resting(order[:first])
