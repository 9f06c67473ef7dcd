"""An episodic MDP whose rewards and transitions are linear in known features."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import WrapValidator, model_validator

from gapweight.schemas.costs import design
from gapweight.schemas.designs import check_width
from gapweight.schemas.fields.arrays import Array, Floats, require_shape
from gapweight.schemas.limits import Cost
from gapweight.schemas.mdp.model import MDPModel, SparseTransitions
from gapweight.schemas.mdp.tables import PairTable
from gapweight.schemas.model import Query

_FEATURES = PairTable(Array((3,)), 1)
_WORTH_PROBING = 4e9
"""Less planning than this is counted in full, so small solves skip the probe."""


class LinearMDP(MDPModel):
    """An episodic MDP that is linear in known features. The decisions are policies."""

    kind: Literal["linear_mdp"] = "linear_mdp"
    """Selects this kind of model."""
    features: Annotated[Floats, _FEATURES.array, WrapValidator(_FEATURES.read)]
    """[S][A][d]: the features in which the true rewards and transitions are linear."""

    strategies: ClassVar = ("pc_igw", "pc_igw_theory")
    includes: ClassVar = ("policies",)
    budget_solves: ClassVar = 6
    curve_solves: ClassVar = 0.6
    examples: ClassVar = {
        "Three states with two features": {
            "model": {
                "kind": "linear_mdp",
                "horizon": 2,
                "features": [
                    [[1, 0], [0.5, 0.5]],
                    [[0.75, 0.25], [0, 1]],
                    [[1, 0], [0.25, 0.75]],
                ],
                "transitions": [
                    [[0.8, 0.2, 0], [0.4, 0.3, 0.3]],
                    [[0.6, 0.25, 0.15], [0, 0.4, 0.6]],
                    [[0.8, 0.2, 0], [0.2, 0.35, 0.45]],
                ],
                "rewards": [[0.1, 0.3], [0.2, 0.5], [0.1, 0.4]],
                "initial": 0,
                "return_range": 1,
            },
            "gamma": 200,
            "key": "episode-17",
        },
    }

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        (states, actions), width = self.sizes[1:3], self.features.shape[2]
        require_shape(self.features, ("features",), "[S][A][d]", (states, actions, width))
        check_width(states * actions, width, "features")
        return self

    def options(self, strategy: str) -> frozenset[str]:
        return frozenset({"regret_budget"})

    def cost(self, query: Query[Any]) -> Cost:
        horizon, states, actions, layers, entries = self.sizes
        pairs, loading = states * actions, self.loading_cost()
        rank = min(pairs, self.features.shape[2])
        sparse = isinstance(self.transitions, SparseTransitions)
        products = min(pairs * states, 6 * entries / layers) if sparse else pairs * states
        planning = design.spanners(horizon, pairs, rank, products)
        if planning > _WORTH_PROBING and self._has_thin_factors():
            planning = design.spanners(horizon, pairs, rank, rank * (pairs + states))
        fit = (rank + 10) * (self.features.size + layers * min(pairs * states / 4, rank * entries))
        tries = 2 if query.chosen_strategy == "pc_igw_theory" else 1
        work = fit + tries * planning
        tables = (1 + horizon * rank) * horizon * states
        listed = tables if "policies" in query.included else 0
        routes = 100 * rank * (horizon * states + 8 * rank) + 1000 * pairs
        layer_memory = layers * 8 * rank * states + 48 * entries * (not sparse)
        memory = 8 * tables + 16 * listed + routes + 64 * self.features.size + layer_memory
        reply = loading.reply + 2 * horizon * rank + listed
        return Cost(loading.work + work, loading.memory + memory, reply)

    def _has_thin_factors(self) -> bool:
        """Whether dense transitions are linear in a few features, as one random probe shows."""
        moves, (states, actions, width) = self.transitions, self.features.shape
        if isinstance(moves, SparseTransitions) or width > min(states / 4, 64):
            return False
        read, probe = self.read_pairs(), np.random.default_rng(0).uniform(-1, 1, states)
        ahead = (moves @ probe).reshape(-1, states, actions)[:, read].T
        basis = np.linalg.qr(self.features[read])[0]
        return bool(np.abs(ahead - basis @ (basis.T @ ahead)).max(initial=0) < 1e-14)
