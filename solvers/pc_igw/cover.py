"""Policy cover inverse gap weighting: what its solvers share.

For each (h, s, a), the cover holds the policy with the largest d_h(s, a)/(2HSA + η·gap), where d
is the chance of a visit. With base = 2HSA/η, that is the largest d_h(s, a)/(base + gap).

Such a policy is greedy after step h, and at step h in other states. So it is a route to (h, s),
followed by a. If the route arrives with chance x and gives up g, the ratio is
1/((base + g)/x + Δ_h(s, a)), so one route serves every action: the one with most x/(base + g).
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gapweight.solvers.compiled import Bools, Floats, Ints, Words, kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.planning import MDP, Plan, occupancy, plan, reachable

SHORT = 1e-11
"""A solution from HiGHS is replaced where its ratio is this far, relatively, below the best."""


class PolicyCover(NamedTuple):
    """The n distinct policies of a cover, with the greedy one first."""

    gaps: Floats
    """[n]: how far each falls short of the best value."""
    member: Ints
    """[H][S][A]: the policy that covers each triple, or -1 where none can reach it."""
    occupancy: Callable[[], Floats]
    """Builds [H][S][A]: the chance that this policy visits the triple."""
    policies: Callable[[Ints], NDArray[Any]]
    """Builds the tables of the policies with these indices."""


class Baseline(NamedTuple):
    """What the search for routes needs to know of an MDP, whatever η is."""

    best: Plan
    reachable: Bools
    """[H][S]: whether some policy acts there."""
    occupancy: Floats
    """[H][S], under the greedy policy."""
    codes: Words
    """[H][S][A]: 64 scrambled bits for each action but the greedy one, which has 0."""


class CoverSolver(Protocol):
    """A solver, prepared for one MDP."""

    baseline: Baseline
    value: float
    """The best expected return, which gaps are measured from."""

    def cover(self, base: float) -> PolicyCover:
        """The cover whose policies have the most d_h(s, a)/(base + gap)."""

    def covers(self, bases: list[float]) -> Iterator[PolicyCover]:
        """The cover at each of `bases`, which are in order."""


class Routes(NamedTuple):
    """A route to each target h·S + s, in four numbers. Its table is rebuilt when needed."""

    reach: Floats
    """x, the chance of arriving."""
    gap: Floats
    """g, the expected sum of Δ on the way."""
    fingerprint: Words
    """The XOR of the codes of the triples that the route visits."""
    price: Floats
    """A c at which backward induction on x - c·g gives this route."""

    def ratios(self, base: float) -> Floats:
        return self.reach / (base + self.gap)

    def where(self, keep: Bools, other: "Routes") -> "Routes":
        """These routes for the targets in `keep`, and the other's for the rest."""
        return Routes(*(np.where(keep, *pair) for pair in zip(self, other, strict=True)))


def find_baseline(mdp: MDP, deadline: Deadline) -> Baseline:
    best = plan(mdp, mdp.rewards, deadline)
    codes = _codes(best.policy, mdp.shape[2])
    return Baseline(best, reachable(mdp, deadline), occupancy(mdp, best.policy, deadline), codes)


def greedy_routes(baseline: Baseline) -> Routes:
    """The greedy policy as the route to every target."""
    count = baseline.occupancy.size
    price = np.full(count, np.inf)
    return Routes(baseline.occupancy.flatten(), np.zeros(count), np.zeros(count, np.uint64), price)


def cover_of(baseline: Baseline, routes: Routes, tables: Callable[[Ints], Ints]) -> PolicyCover:
    """Follow each route by each action, and merge equal policies.

    `tables` builds the [H][S] actions of the routes to the targets given.
    """
    actions = baseline.codes.shape[2]
    shortfalls = baseline.best.shortfalls.reshape(-1, actions)
    member, most = np.full(shortfalls.shape, -1), shortfalls.size + 1
    gaps, owners = np.empty(most), np.empty(most, np.int64)
    count = _merge(routes, shortfalls, baseline.codes.reshape(-1, actions), member, gaps, owners)

    def policies(indices: Ints) -> Ints:
        result = np.empty((len(indices), *baseline.occupancy.shape), np.int64)
        result[indices == 0] = baseline.best.policy
        if len(others := indices.nonzero()[0]):
            targets, last = np.divmod(owners[indices[others]], actions)
            result[others] = tables(targets)
            result.reshape(len(indices), -1)[others, targets] = last
        return result

    def visits() -> Floats:
        return np.where(member >= 0, routes.reach[:, None], 0.0).reshape(baseline.codes.shape)

    return PolicyCover(gaps[:count], member.reshape(baseline.codes.shape), visits, policies)


def detours(baseline: Baseline) -> Floats:
    """Every Δ above 0 that a policy can incur. A cover has about one costly policy for each."""
    shortfalls = baseline.best.shortfalls[baseline.reachable]
    return np.extract((shortfalls > 0) & (shortfalls < np.inf), shortfalls)


@kernel
def _codes(greedy: Ints, actions: int) -> Words:
    codes = np.zeros((len(greedy), greedy.shape[1], actions), np.uint64)
    state = np.uint64(0)
    for h in range(len(greedy)):
        for s in range(greedy.shape[1]):
            for a in range(actions):  # SplitMix64
                state += np.uint64(0x9E3779B97F4A7C15)
                bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                codes[h, s, a] = bits ^ (bits >> np.uint64(31))
            codes[h, s, greedy[h, s]] = 0
    return codes


@kernel
def _merge(
    routes: Routes, shortfalls: Floats, codes: Words, member: Ints, gaps: Floats, owners: Ints
) -> int:
    """Fill each triple's policy, and each policy's gap and first triple, by hashing fingerprints.

    Returns the number of policies.
    """
    targets, actions = shortfalls.shape
    seen, slots = np.empty(len(gaps), np.uint64), 2
    while slots < 2 * len(gaps):
        slots *= 2
    table = np.full(slots, -1, np.int32)
    table[0], gaps[0], owners[0], seen[0], count = 0, 0.0, 0, 0, 1
    for target in range(targets):
        for a in range(actions):
            if routes.reach[target] > 0 and shortfalls[target, a] < np.inf:
                fingerprint = routes.fingerprint[target] ^ codes[target, a]
                slot = np.int64(fingerprint) & (slots - 1)
                while table[slot] >= 0 and seen[table[slot]] != fingerprint:
                    slot = (slot + 1) & (slots - 1)
                if table[slot] < 0:
                    gaps[count] = routes.gap[target] + routes.reach[target] * shortfalls[target, a]
                    table[slot], seen[count] = count, fingerprint
                    owners[count] = target * actions + a
                    count += 1
                member[target, a] = table[slot]
    return count
