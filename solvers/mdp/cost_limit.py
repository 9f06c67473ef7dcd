"""Planning under a limit on the expected total cost."""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.planning import MDP, as_randomised, normalised, plan, visits

ROUND_OFF = 1e-13
"""How far a policy's cost may pass the limit, relatively."""


class LimitTooLow(Exception):
    """No policy keeps to the cost limit."""

    def __init__(self, least: float) -> None:
        self.least = least


class Limit(NamedTuple):
    """A cost limit as Σ excess·d ≤ room, for occupancies d [H][S][A]."""

    excess: Floats
    """[H][S][A]: what each action adds to the least cost possible, scaled to at most 1."""
    room: float
    cheapest: Floats
    """The occupancy of a policy with no excess."""

    def slack(self, flows: Floats) -> float:
        """The room that `flows` leave: 0 within round-off, and negative over the limit."""
        left = self.room - total(self.excess, flows)
        return left if abs(left) > ROUND_OFF * self.room else 0.0


def restate(mdp: MDP, costs: Floats, most: float, deadline: Deadline) -> Limit:
    """The limit Σ costs·d ≤ most, for `costs` shaped like the MDP's rewards."""
    thrift = plan(mdp, -costs, deadline)
    least = 0.0 - thrift.value
    cheapest = visits(mdp, as_randomised(thrift.policy, mdp.shape[2]), deadline)
    noise = ROUND_OFF * total(np.abs(costs), cheapest)
    if most < least - noise:
        raise LimitTooLow(least)
    excess, unit = normalised(thrift.shortfalls)
    room = (most - least) / unit if most > least + noise else 0.0
    return Limit(excess, min(room, 2.0 * mdp.horizon), cheapest)


def best_within(
    mdp: MDP, rewards: Floats, limit: Limit, deadline: Deadline
) -> tuple[Floats, float]:
    """The occupancy with the most reward within `limit`, and the limit's Lagrange multiplier.

    It mixes a policy over the limit with one under it. The multiplier is the price of cost at
    which the two tie, and any policy that does better at that price replaces one of them.
    """

    def respond(price: float) -> Floats:
        policy = plan(mdp, rewards - price * limit.excess, deadline).policy
        return visits(mdp, as_randomised(policy, mdp.shape[2]), deadline)

    over, under = respond(0.0), limit.cheapest
    if limit.slack(over) >= 0:
        return over, 0.0
    for _ in range(200):
        spent = limit.slack(under) - limit.slack(over)
        price = min(max(total(rewards, over - under) / spent, 0.0), 1e100)
        rival, priced = respond(price), rewards - price * limit.excess
        if total(priced, rival - under) <= 1e-14 * total(np.abs(priced), rival + under):
            break
        over, under = (rival, under) if limit.slack(rival) < 0 else (over, rival)
    share = limit.slack(under) / (limit.slack(under) - limit.slack(over))
    return share * over + (1 - share) * under, price


def total(table: Floats, flows: Floats) -> float:
    """Σ table·flows, in an order that does not depend on the number of threads."""
    return float((table * flows).sum())
