"""Independent arms, each with an estimated mean."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PlainValidator

from gapweight.schemas.costs import bandit as costs
from gapweight.schemas.costs import polytope
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import (
    Array,
    Floats,
    NumberOrVector,
    Vector,
    is_between,
    require,
    require_between,
    require_shape,
)
from gapweight.schemas.fields.averages import Averages
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel, Query

FEEDBACK_ARMS = 1000

_OPTIONS = frozenset({"regret_budget", "slots", "floor", "cap", "excluded"})
_BEYOND_MEANS = (
    "counts",
    "variances",
    "errors",
    "lower",
    "upper",
    "reserve",
    "feedback",
    "divergence",
)
_MANY = 100  # Rewards of two arms that never vary over this many have unknown variances.
_GRAPH = Array((2,))


def _read_feedback(value: Any) -> Any:
    if not isinstance(value, str):
        return _GRAPH.read(value)
    if value != "full":
        raise InvalidRequest.at((), 'must be "full", or a [K][K] array of probabilities')
    return value


Feedback = Annotated[
    Any, PlainValidator(_read_feedback, json_schema_input_type=Literal["full"] | list[list[float]])
]


class Bandit(ListedModel):
    """Independent arms, each with an estimated mean."""

    kind: Literal["bandit"] = "bandit"
    """Selects this kind of model."""
    counts: Vector | None = None
    """[K]: how many observations stand behind each mean. Sets the intervals, and γ if absent."""
    means: Annotated[Floats, Averages((1,))]
    """[K]: each arm's estimated mean reward. With `counts`, the plain average of its rewards."""
    variances: Annotated[Floats, Averages((1,), undefined_at=1)] | None = None
    """[K], with `counts`: the variance of one reward. Not needed for rewards in [0, 1]."""
    errors: Vector | None = None
    """[K]: the standard error of each mean, from a model of your own. Sets γ if absent."""
    lower: NumberOrVector | None = None
    """The least that a true mean can be: one number, or one for each arm."""
    upper: NumberOrVector | None = None
    """The most that a true mean can be: one number, or one for each arm."""
    reserve: Annotated[float, Field(ge=0, le=1)] | None = None
    """A share to spread evenly, as a floor that yields to guardrails and to a budget."""
    divergence: Literal["squared", "hellinger", "kl"] | None = None
    """`squared` (the default), or `hellinger` or `kl` for rewards that are 0 or 1."""
    feedback: Feedback | None = None
    """`"full"`, or [K][K]: the chance that playing arm i reveals the reward of arm j."""

    strategies: ClassVar = ("dec", "igw", "squarecb")
    includes: ClassVar = ("intervals",)
    examples: ClassVar = {
        "An A/B/n test from counts": {
            "model": {
                "kind": "bandit",
                "ids": ["control", "blue", "green"],
                "means": [0.10, 0.12, 0.07],
                "counts": [1200, 1150, 400],
            },
            "key": "checkout-test/view-8f31",
        },
        "Revenue in dollars, with a floor": {
            "model": {
                "kind": "bandit",
                "means": [1.92, 2.10, 0.0],
                "counts": [5200, 5100, 0],
                "variances": [160.0, 185.0, 0.0],
            },
            "guardrails": {"floor": 0.05},
        },
        "Means and standard errors from a model of your own": {
            "model": {"kind": "bandit", "means": [4.1, 4.3, 3.2], "errors": [0.1, 0.2, 0.6]}
        },
        "Means and a scale": {
            "model": {"kind": "bandit", "means": [0.1, 0.12, 0.07]},
            "gamma": 500,
        },
        "Rates, under Hellinger distance": {
            "model": {"kind": "bandit", "means": [0.1, 0.12, 0.07], "divergence": "hellinger"},
            "gamma": 200,
        },
        "Each arm reveals its neighbour half the time": {
            "model": {
                "kind": "bandit",
                "means": [0.1, 0.12, 0.07],
                "feedback": [[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]],
            },
            "gamma": 10,
        },
        "A slate under a regret budget": {
            "model": {"kind": "bandit", "means": [0.1, 0.12, 0.07]},
            "strategy": "igw",
            "regret_budget": 0.01,
            "guardrails": {"cap": 0.8},
            "slots": 2,
        },
    }

    def size(self) -> int:
        return len(self.means)

    def options(self, strategy: str) -> frozenset[str]:
        return _OPTIONS

    def sets_gamma(self) -> bool:
        return self.counts is not None or self.errors is not None

    def has_means_alone(self) -> bool:
        return (
            self.counts is self.errors is self.variances is None
            and self.reserve is None
            and self.lower is self.upper is self.feedback is None
            and self.divergence in (None, "squared")
        )

    def box(self) -> tuple[Floats, Floats]:
        """`lower` and `upper` for every arm. Rates are in [0, 1] whatever those say."""
        lower, upper = self._each(self.lower, -math.inf), self._each(self.upper, math.inf)
        if self.divergence in (None, "squared"):
            return lower, upper
        return np.maximum(lower, 0.0), np.minimum(upper, 1.0)

    def _each(self, bound: Floats | None, default: float) -> Floats:
        if bound is not None and bound.ndim:
            return bound
        return np.full(len(self.means), default if bound is None else bound)

    def cost(self, query: Query[Any]) -> Cost:
        arms = len(self.means)
        if self.feedback is not None:
            return polytope.graph(arms)
        if query.guardrails is None and self.has_means_alone():
            return costs.weights(arms, self.ids is not None)
        return costs.box(arms, self.divergence in (None, "squared"), bool(query.included))

    def check(self, query: Query[Any]) -> None:
        if query.included and not self.sets_gamma():
            message = "`intervals` needs `counts` or `errors`"
            raise InvalidRequest.at(("include",), message, "not_applicable")
        if self.has_means_alone():
            return
        if query.chosen_strategy != "dec":
            message = f"does not apply to `{query.strategy}`, which takes `means` alone; use `dec`"
            self._refuse_any(_BEYOND_MEANS, message)
        if self.counts is None:
            self._refuse_any(("variances",), "needs `counts`")
            if self.errors is None:
                self._check_box()
            else:
                self._check_errors(self.errors)
        else:
            message = "does not apply with `counts`, which set it"
            self._refuse_any(("errors", "lower", "upper"), message)
            self._check_counts(self.counts)
        if self.feedback is not None:
            self._check_feedback()

    def _refuse_any(self, names: tuple[str, ...], message: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise InvalidRequest.at(("model", name), message, "not_applicable")

    def _check_box(self) -> None:
        means = self.means
        if self.divergence == "hellinger":
            message = "must be a rate from 0 to 1 under `hellinger`; 2.5 % is 0.025"
            require_between(means, ("model", "means"), 0, 1, message)
        if self.divergence == "kl":
            message = (
                "must be a rate strictly between 0 and 1 under `kl`, which could never explore "
                "an arm at either end; 2.5 % is 0.025"
            )
            require((means > 0) & (means < 1), ("model", "means"), message)
        for name, past, limit, bound in (
            ("lower", np.greater, "most", self.lower),
            ("upper", np.less, "least", self.upper),
        ):
            if bound is not None:
                require_shape(bound, ("model", name), "one for each arm", (), means.shape)
                if np.count_nonzero(outside := past(bound, means)):
                    a = int(outside.argmax())
                    message = f"must be at {limit} arm {a}'s mean, {means[a]:.12g}"
                    raise InvalidRequest.at(("model", name, *[a][: bound.ndim]), message)

    def _check_counts(self, counts: Floats) -> None:
        for name, column in (("counts", counts), ("variances", self.variances)):
            if column is not None:
                require_shape(column, ("model", name), "one for each arm", self.means.shape)
                require_between(column, ("model", name), 0, math.inf, "must be at least 0")
        if self.divergence in ("hellinger", "kl"):
            self._refuse_any(("variances",), f"does not apply under `{self.divergence}`")
        if self.variances is None and not is_between(self.means, 0, 1):
            message = "must be from 0 to 1 (2.5 % is 0.025); for other rewards, send `variances`"
            require_between(self.means * np.sign(counts), ("model", "means"), 0, 1, message)
        if self.variances is not None and not self.variances.any():
            sampled = self.means[counts >= _MANY]
            if len(sampled) and np.ptp(sampled) and np.abs(sampled).max() > 1:
                message = (
                    "are all 0, and the means are not rates, so the scale of the noise is unknown; "
                    "send the variance of one reward, if only roughly, or `errors` in place of "
                    "`counts`; for rewards that never vary, send a tiny variance"
                )
                raise InvalidRequest.at(("model", "variances"), message)

    def _check_errors(self, errors: Floats) -> None:
        self._refuse_any(("lower", "upper"), "does not apply with `errors`, which set it")
        if self.divergence not in (None, "squared"):
            self._refuse_any(("errors",), f"does not apply under `{self.divergence}`")
        require_shape(errors, ("model", "errors"), "one for each arm", self.means.shape)
        require_between(errors, ("model", "errors"), 0, math.inf, "must be at least 0")
        if not errors.any():
            message = "must not all be 0, as no sample proves a mean; send `means` alone, with γ"
            raise InvalidRequest.at(("model", "errors"), message)

    def _check_feedback(self) -> None:
        arms, loc = len(self.means), ("model", "feedback")
        if self.divergence not in (None, "squared"):
            raise InvalidRequest.at(loc, "needs the divergence `squared`", "not_applicable")
        if arms > FEEDBACK_ARMS:
            message = f"takes at most the limit of {FEEDBACK_ARMS} arms, not {arms}"
            raise InvalidRequest.at(loc, message, "limit_exceeded")
        if not isinstance(self.feedback, str):
            graph = np.asarray(self.feedback)
            require_shape(graph, loc, "played arm, revealed arm", (arms, arms))
            require_between(graph, loc, 0, 1, "must be a probability, from 0 to 1")
