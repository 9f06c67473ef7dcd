"""A listed class of models."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from gapweight.schemas.costs import finite
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import (
    Array,
    Floats,
    Matrix,
    NumberOrVector,
    Vector,
    require,
    require_shape,
)
from gapweight.schemas.limits import MAGNITUDE, Cost
from gapweight.schemas.model import ListedModel, Query
from gapweight.schemas.request import AnalyzeRequest

_ROW_TOLERANCE = 0.002
_OWN_FIELD = {"gaussian": "sigma", "categorical": "outcome_rewards", "table": "divergences"}
_RATES = [[0.6, 0.5, 0.5], [0.5, 0.6, 0.5], [0.5, 0.5, 0.6]]


class Finite(ListedModel):
    """M candidate models of K decisions, and an estimate of which is true."""

    kind: Literal["finite"] = "finite"
    """Selects this kind of model."""
    family: Literal["bernoulli", "gaussian", "categorical", "table"]
    """What a decision's outcome is. `table` takes any outcome, given its divergences."""
    models: Annotated[Floats, Array((2, 3))]
    """[M][K] mean rewards, or for `categorical` [M][K][O] chances of each outcome."""
    sigma: NumberOrVector | None = None
    """For `gaussian`: the noise's standard deviation, as one number or [K]."""
    outcome_rewards: Annotated[Floats, Array((1, 2))] | None = None
    """For `categorical`: each outcome's reward, as [O] or [K][O]."""
    divergences: Matrix | None = None
    """For `table`: [M][K], each model's divergence from the estimate under each decision."""
    estimate: Annotated[Floats, Array((1, 2))] | None = None
    """The estimate, shaped like one model."""
    weights: Vector | None = None
    """In place of `estimate`: [M] probabilities, whose mixture of the class is the estimate."""
    randomized: bool | None = None
    """With `weights`: average the divergence over the weights, in place of mixing the models."""
    divergence: Literal["hellinger", "kl", "squared", "bilinear"] | None = None
    """`hellinger` by default. For `table`, it says which divergence the table holds."""

    strategies: ClassVar = ("dec", "bayes", "posterior_sampling", "ids")
    curve_solves: ClassVar = 0.4
    examples: ClassVar = {
        "A finite class": {
            "model": {"kind": "finite", "family": "bernoulli", "models": _RATES}
            | {"estimate": [0.52, 0.5, 0.5]},
            "gamma": 20,
            "guardrails": {"floor": 0.05},
        },
        "A posterior over a finite class": {
            "model": {"kind": "finite", "family": "gaussian", "models": _RATES}
            | {"sigma": 0.5, "weights": [0.5, 0.3, 0.2], "divergence": "kl"},
            "gamma": 20,
            "strategy": "ids",
        },
    }

    analyses: ClassVar = (
        {
            "model": {"kind": "finite", "family": "bernoulli", "estimate": [0.5, 0.5]}
            | {"models": [[0.7, 0.7], [0.5, 0.7]]},
            "gammas": [1],
            "scale": 0.1,
        },
    )

    def size(self) -> int:
        return int(self.models.shape[1])

    def options(self, strategy: str) -> frozenset[str]:
        bounds = ("floor", "cap") if strategy == "dec" else ()
        return frozenset({"excluded", "radius", "scale", "include", *bounds})

    def cost(self, query: Query[Any]) -> Cost:
        models, decisions = self.models.shape[:2]
        mixed = self.sigma is not None and self.weights is not None and self.divergence != "squared"
        cost = finite.tables(models, decisions, self.models.size, mixed)
        return cost.plus(finite.game(models, decisions)) if query.chosen_strategy == "dec" else cost

    def bounds_regret(self, query: Query[Any]) -> bool:
        """Theorem 3.1 is for Hellinger distance. KL is larger, so a table of it is safe too."""
        known = self.family != "table" or self.divergence in ("hellinger", "kl")
        return known and query.chosen_strategy == "dec"

    def under_hellinger(self) -> "Finite":
        """The class whose DEC gives the lower bound."""
        same = self.family == "table" or self.divergence in (None, "hellinger")
        return self if same else self.model_copy(update={"divergence": None})

    def analysis_cost(self, query: Query[Any], curve: Cost) -> Cost:
        assert isinstance(query, AnalyzeRequest)
        cost, sizes = curve, (len(self.models), self.size())
        if query.rounds and (other := self.under_hellinger()) is not self:
            cost = cost.plus(curve).plus(other.cost(query))
        if query.scale is not None:
            cost = cost.plus(finite.complexity(*sizes))
        return cost.plus(finite.allocation(*sizes, self.models.size)) if query.include else cost

    def check(self, query: Query[Any]) -> None:
        if isinstance(query, AnalyzeRequest) and query.include:
            self._check_allocation()
        self._check_fields(query.chosen_strategy)
        rank, axes = (3, "[M][K][O]") if self.family == "categorical" else (2, "[M][K]")
        if self.models.ndim != rank:
            message = f"must be {axes} for the family `{self.family}`"
            raise InvalidRequest.at(("model", "models"), message, "shape")
        self._check_laws(self.models, "models")
        one_model = self.models.shape[1:]
        if self.estimate is not None:
            require_shape(self.estimate, ("model", "estimate"), "like one model", one_model)
            self._check_laws(self.estimate, "estimate")
        if self.weights is not None:
            shape = (len(self.models),)
            require_shape(self.weights, ("model", "weights"), "one for each model", shape)
            _check_probabilities(self.weights, "weights")
        if self.sigma is not None:
            require_shape(self.sigma, ("model", "sigma"), "one for each decision", (), one_model)
            message = "must be above 0 (at least 1e-100)"
            require(self.sigma >= 1 / MAGNITUDE, ("model", "sigma"), message)
        if self.outcome_rewards is not None:
            loc, axes = ("model", "outcome_rewards"), "outcomes, or decisions by outcomes"
            require_shape(self.outcome_rewards, loc, axes, one_model[1:], one_model)
        if self.divergences is not None:
            loc = ("model", "divergences")
            require_shape(self.divergences, loc, "models by decisions", self.models.shape)
            require(self.divergences >= 0, loc, "must be at least 0")

    def _check_fields(self, strategy: str) -> None:
        """Refuse fields that are missing, and those that do not apply."""
        for family, name in _OWN_FIELD.items():
            if family == self.family and getattr(self, name) is None:
                message = f"is needed for the family `{family}`"
                raise InvalidRequest.at(("model", name), message, "missing")
            if family != self.family and getattr(self, name) is not None:
                message = f"applies only to the family `{family}`; leave it out"
                raise InvalidRequest.at(("model", name), message, "not_applicable")
        if self.family != "table" and self.divergence == "bilinear":
            message = "can be `bilinear` only for a `table`, as `table_from_mdps` makes"
            raise InvalidRequest.at(("model", "divergence"), message, "not_applicable")
        if self.family == "table" and self.weights is not None:
            message = "does not apply to a `table`, whose divergences are from one `estimate`"
            raise InvalidRequest.at(("model", "weights"), message, "not_applicable")
        if self.family == "table" and self.estimate is None:
            message = "is needed for the family `table`: each decision's estimated mean"
            raise InvalidRequest.at(("model", "estimate"), message, "missing")
        if (self.estimate is None) == (self.weights is None):
            message = "send exactly one of `estimate` and `weights`"
            fault = "missing" if self.estimate is None else "value_error"
            raise InvalidRequest.at(("model", "estimate"), message, fault)
        if self.weights is None and self.randomized:
            message = "applies only with `weights`; leave it out"
            raise InvalidRequest.at(("model", "randomized"), message, "not_applicable")
        if self.weights is None and strategy != "dec":
            message = (
                f"the strategy `{strategy}` needs `weights` in place of `estimate`, "
                "and so a family other than `table`"
            )
            raise InvalidRequest.at(("model", "weights"), message, "missing")

    def _check_allocation(self) -> None:
        if self.family == "table" or self.estimate is None:
            message = (
                "`allocation` needs the KL of one `estimate` from each model, so it applies to "
                "neither `weights` nor a `table`"
            )
            raise InvalidRequest.at(("include",), message, "not_applicable")

    def _check_laws(self, laws: Floats, name: str) -> None:
        if self.family == "categorical":
            _check_probabilities(laws, name)
        elif self.family == "bernoulli":
            message = "must be a rate from 0 to 1 for the family `bernoulli`"
            require((laws >= 0) & (laws <= 1), ("model", name), message)


def _check_probabilities(rows: Floats, name: str) -> None:
    """Refuse unless the last axis holds probabilities that sum to about 1."""
    require(rows >= 0, ("model", name), "must be a probability, at least 0")
    sums = np.einsum("...o->...", rows)
    near = np.abs(sums - 1) <= _ROW_TOLERANCE + 1e-12
    message = f"sums to {sums.flat[np.argmin(near)]:.6g}; it must sum to 1, within {_ROW_TOLERANCE}"
    require(near, ("model", name), message)
