"""The policy cover by linear programming: the `lp` solver, where there is no cost limit."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.planning import MDP, normalised, occupancy
from gapweight.solvers.pc_igw.cover import SHORT, Routes, greedy_routes
from gapweight.solvers.pc_igw.dp import DynamicCovers
from gapweight.solvers.pc_igw.program import SCALARS, Simplex, compile_rows, state


class LinearCovers(DynamicCovers):
    """One LP for each (h, s), over the steps before h, whose objective is the flow into (h, s)."""

    def __init__(self, mdp: MDP, deadline: Deadline) -> None:
        super().__init__(mdp, deadline)
        self.usable = self.baseline.reachable[:, :, None] & mdp.available
        losses, self.unit = normalised(self.baseline.best.shortfalls)
        self.rows = compile_rows(state(mdp, self.usable, losses, 1.0, None, deadline), deadline)
        self.turns: dict[int, tuple[Ints, Ints]] = {}
        """Where each route that HiGHS found leaves the greedy policy, and how, by fingerprint."""

    def routes(self, base: float) -> Routes:
        """HiGHS's routes, verified by backward induction on the original numbers.

        HiGHS cannot see a chance or a gap below its tolerances. Where that leaves a route short,
        the verification goes on to the best one.
        """
        routes = self.simplex_routes(base)
        best = deepcopy(routes)
        self.improve(best, base, self.targets)
        return routes.where(routes.ratios(base) > best.ratios(base) * (1 - SHORT), best)

    def simplex_routes(self, base: float) -> Routes:
        """The routes that HiGHS finds, each measured exactly."""
        routes, baseline = greedy_routes(self.baseline), self.baseline
        for target, flows in self._solutions(base):
            table = np.where(flows.max(2) > 0, flows.argmax(2), baseline.best.policy)
            mass = occupancy(self.mdp, table, self.deadline)
            places = np.flatnonzero((table != baseline.best.policy) & (mass > 0))
            actions = table.take(places)
            triples = places * flows.shape[2] + actions
            routes.reach[target], routes.price[target] = mass.item(target), np.inf
            routes.gap[target] = (mass.take(places) * baseline.best.shortfalls.take(triples)).sum()
            routes.fingerprint[target] = np.bitwise_xor.reduce(baseline.codes.take(triples))
            self.turns[routes.fingerprint.item(target)] = places, actions
        return routes

    def tables(self, routes: Routes, targets: Ints) -> Ints:
        tables = super().tables(routes, targets)
        for table, fingerprint in zip(tables, routes.fingerprint[targets].tolist(), strict=True):
            if fingerprint in self.turns:
                table.put(*self.turns[fingerprint])
        return tables

    def _solutions(self, base: float) -> Iterator[tuple[int, Floats]]:
        """Each target, with the w [H][S][A] of its LP."""
        triples, places = np.flatnonzero(self.usable), np.flatnonzero(self.baseline.reachable)
        _, states, actions = self.mdp.shape
        greedy = SCALARS + triples.searchsorted(
            places * actions + self.baseline.best.policy.take(places)
        )
        for h in np.unique(self.targets // states).tolist():
            first, stop = places.searchsorted([h * states, (h + 1) * states])
            earlier = triples[: triples.searchsorted(h * states * actions)]
            rows = self.rows[: 1 + stop, : SCALARS + len(earlier)]
            simplex = Simplex(rows[: 1 + first], min(base / self.unit, 1e300), self.deadline)
            simplex.start_from(np.append(greedy[:first], 0))
            for row in range(first, stop):
                entries = slice(*rows.indptr[1 + row : 3 + row])
                inflow, flows = np.zeros(rows.shape[1]), np.zeros(self.mdp.shape)
                inflow[rows.indices[entries]] = np.abs(rows.data[entries])
                flows.put(earlier, simplex.maximise(inflow))
                yield places.item(row), flows
