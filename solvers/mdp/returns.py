"""The range of an episode's realised return, over every path that has a chance."""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.planning import MDP, States, stretches


class Payments(NamedTuple):
    """Rewards that depend on the next state, in rows like an `MDP`'s. A move may be repeated."""

    starts: Ints
    nexts: States
    amounts: Floats


def fits(mdp: MDP, payments: Payments | None, width: float, deadline: Deadline) -> bool:
    """Whether no two episodes' returns differ by more than `width`, however unlikely they are.

    Without `payments`, each step pays its mean reward.
    """
    amounts = mdp.rewards if payments is None else payments.amounts
    width *= 1 + 1e-9
    loosely = mdp.horizon * (amounts.max(initial=0.0) - amounts.min(initial=0.0))
    return bool(loosely <= width or spread(mdp, payments, deadline) <= width)


def spread(mdp: MDP, payments: Payments | None, deadline: Deadline) -> float:
    """The largest return of any path, less the smallest."""
    payments = payments or Payments(mdp.starts, mdp.nexts, np.empty(0))
    least, most = np.zeros((2, len(mdp.initial)))
    for first, stop in reversed(stretches(mdp)):
        deadline.check()
        _extend(mdp, payments, first, stop, least, most)
    return float(most[mdp.initial > 0].max() - least[mdp.initial > 0].min())


@kernel
def _extend(
    mdp: MDP, payments: Payments, first: int, stop: int, least: Floats, most: Floats
) -> None:
    """Take the `least` and `most` [S] that can still be earned from step `stop` back to `first`."""
    starts, nexts, amounts = payments
    states, actions = mdp.available.shape
    layers = (len(starts) - 1) // mdp.available.size
    for h in range(stop - 1, first - 1, -1):
        least_later, most_later = least.copy(), most.copy()
        for s in range(states):
            low, high = np.inf, -np.inf
            for a in range(actions):
                row = (h % layers * states + s) * actions + a
                mean = mdp.rewards[h % len(mdp.rewards), s, a]
                for i in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    paid = amounts[i] if len(amounts) else mean
                    low = min(low, paid + least_later[nexts[i]])
                    high = max(high, paid + most_later[nexts[i]])
            least[s], most[s] = (low, high) if low <= high else (0.0, 0.0)
