"""The policy cover under a cost limit: one LP for each (h, s, a), over the whole horizon."""

from collections.abc import Iterator

import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.cost_limit import Limit, best_within, total
from gapweight.solvers.mdp.planning import MDP, as_randomised, normalised, plan, visits
from gapweight.solvers.pc_igw.cover import SHORT, PolicyCover, find_baseline
from gapweight.solvers.pc_igw.program import SCALARS, CostRow, Simplex, compile_rows, state

_LEAST_BASE = 1e-10  # Against a largest loss of 1. A smaller one would magnify round-off in gaps.


class LimitedGaps:
    """The best policy within a cost limit, and any other's gap as a sum of terms that are ≥ 0.

    With μ the limit's multiplier, a gap is Σ loss·d + μ·slack, where the losses are the Δ of the
    rewards less μ times the costs. Both are in units of `unit`.
    """

    def __init__(self, mdp: MDP, limit: Limit, deadline: Deadline) -> None:
        self.baseline, self.limit = find_baseline(mdp, deadline), limit
        self.free_losses, free_unit = normalised(self.baseline.best.shortfalls)
        self.best, price = best_within(mdp, -self.free_losses, limit, deadline)
        self.value = self.baseline.best.value - free_unit * total(self.free_losses, self.best)
        priced = plan(mdp, -self.free_losses - price * limit.excess, deadline)
        losses, largest = normalised(priced.shortfalls)
        scale = max(largest, price, 1.0)
        self.losses = np.where(losses * largest > 1e-14, losses * (largest / scale), 0.0)
        self.cost = CostRow(limit.excess, limit.room, price / scale)
        self.unit, self.free_losses = free_unit * scale, self.free_losses / scale
        self.usual = as_randomised(priced.policy, mdp.shape[2])
        """What a policy does in states that it never reaches."""

    def gap(self, flows: Floats) -> float:
        return total(self.losses, flows) + self.cost.price * self.limit.slack(flows)


class LimitedCovers(LimitedGaps):
    """The covers of one MDP, of randomised policies that all keep to the limit."""

    def __init__(self, mdp: MDP, limit: Limit, deadline: Deadline) -> None:
        super().__init__(mdp, limit, deadline)
        self.mdp, self.deadline = mdp, deadline
        usable = self.baseline.reachable[:, :, None] & mdp.available
        self.triples = np.flatnonzero(usable)
        self.rows = compile_rows(
            state(mdp, usable, self.losses, 1.0, self.cost, deadline), deadline
        )

    def cover(self, base: float) -> PolicyCover:
        base = min(max(base / self.unit, _LEAST_BASE), 1e300)
        member, reach = np.full(self.mdp.shape, -1), np.zeros(self.mdp.shape)
        key, change = self._compact(self.best)
        index, changes, gaps = {key: 0}, [change], [0.0]
        for triple, found in self.simplex_flows(base):
            flows = self._verified(triple, found, base)
            if flows.item(triple) > 0:
                key, change = self._compact(flows)
                if index.setdefault(key, len(gaps)) == len(gaps):
                    changes.append(change)
                    gaps.append(self.unit * self.gap(flows))
                member.flat[triple], reach.flat[triple] = index[key], flows.item(triple)

        def policies(indices: Ints) -> Floats:
            tables = np.repeat(self.usual[None], len(indices), 0)
            for table, i in zip(tables, indices, strict=True):
                table.put(*changes[i])
            return tables

        return PolicyCover(np.array(gaps), member, lambda: reach, policies)

    def covers(self, bases: list[float]) -> Iterator[PolicyCover]:
        return map(self.cover, bases)

    def simplex_flows(self, base: float) -> Iterator[tuple[int, Floats]]:
        """Each triple, with the exact occupancy of the policy that HiGHS finds for it."""
        simplex = Simplex(self.rows, base, self.deadline)
        for column, triple in enumerate(self.triples.tolist(), SCALARS):
            solution = simplex.maximise((simplex.columns == column).astype(np.float64))
            w = np.zeros(self.mdp.shape)
            w.put(self.triples, solution * (solution > 1e-13 * solution.max()))
            yield triple, visits(self.mdp, self._policy(w), self.deadline)

    def _verified(self, triple: int, flows: Floats, base: float) -> Floats:
        """`flows`, unless HiGHS's tolerances left them over the limit or short of the best ratio.

        The test is a round of Dinkelbach's iteration, which then goes on to the best.
        """

        def ratio(flows: Floats) -> float:
            return flows.item(triple) / (base + self.gap(flows))

        flows = flows if self.limit.slack(flows) >= 0 else self.best
        while True:
            rewards = -ratio(flows) * self.free_losses
            rewards.flat[triple] += 1.0
            rival, _ = best_within(self.mdp, rewards, self.limit, self.deadline)
            if ratio(rival) * (1 - SHORT) <= ratio(flows):
                return flows
            flows = rival

    def _policy(self, flows: Floats) -> Floats:
        mass, policy = flows.sum(2, keepdims=True), self.usual.copy()
        np.divide(flows, mass, out=policy, where=mass > 0)
        return policy

    def _compact(self, flows: Floats) -> tuple[bytes, tuple[Ints, Floats]]:
        """A key that equal policies share, and the entries where this one is not `usual`."""
        policy = self._policy(flows)
        places = np.flatnonzero(policy != self.usual)
        chances = policy.take(places)
        return places.tobytes() + chances.astype(np.float32).tobytes(), (places, chances)
