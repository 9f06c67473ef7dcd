"""`decide_with_oracle`: exploration for an MDP that brings its own planner."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from gapweight.answers import answer
from gapweight.kinds.bilinear_class import StatedClass
from gapweight.problem import Fields
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, Floats, require_shape
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.limits import DEFAULT_LIMITS, Limits
from gapweight.schemas.model import Query
from gapweight.schemas.oracle import Oracle, OracleMDP
from gapweight.schemas.parse import Job
from gapweight.schemas.reply import Decision
from gapweight.schemas.request import DecideRequest
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.spanner import Found, PlannedPolicies, Search, Spanners

_ORACLE = ("model", "oracle")


class OracleDecision(NamedTuple):
    """A decision, and the policies that it is over, as the oracle returned them."""

    decision: Decision
    policies: list[Any]
    """One for each of `decision.probabilities`, with the greedy one first."""

    @property
    def policy(self) -> Any:
        """The policy drawn."""
        return self.policies[self.decision.choice.index]


def decide_with_oracle(
    oracle: Oracle,
    *,
    horizon: int,
    dimension: int,
    gamma: float | None = None,
    regret_budget: float | None = None,
    strategy: str | None = None,
    return_range: float | None = None,
    loss_bound: float | None = None,
    on_policy: bool | None = None,
    key: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    timeout: float = math.inf,
) -> OracleDecision:
    """What `decide` does for a `linear_mdp`, with `oracle` in place of the tables.

    `oracle(theta, weight)` takes theta [H][d] and a weight >= 0. It returns (policy, value,
    features) for the policy that maximises Σ_h <theta_h, features_h> + weight·value under the
    estimate, where features [H][d] are that policy's expected features and value is its expected
    return. The policy may be any object. The certificate relies on the maximum being exact.
    """
    model = OracleMDP(
        oracle=oracle,
        horizon=horizon,
        dimension=dimension,
        return_range=return_range,
        loss_bound=loss_bound,
        on_policy=on_policy,
    )
    request = DecideRequest[OracleMDP](
        model=model, gamma=gamma, regret_budget=regret_budget, strategy=strategy, key=key
    )
    job = Job(request, request.check(), request.cost())
    limits.enforce(job.cost)
    reply = answer(job, Deadline(timeout), Planned)
    policies = [plan.policy for plan in reply.pop("policies")]
    return OracleDecision(Decision.model_validate(reply), policies)


@dataclass(frozen=True, slots=True)
class _Answer:
    """An oracle's answer. Policies with the same value and features are interchangeable."""

    policy: Any = field(compare=False)
    features: Floats = field(compare=False)
    value: float
    signature: bytes


class _OraclePlanner:
    """A `spanner.Planner` that asks the oracle for one policy at a time."""

    def __init__(self, model: OracleMDP, deadline: Deadline) -> None:
        self.oracle, self.horizon, self.dimension = model.oracle, model.horizon, model.dimension
        self.deadline = deadline
        self.best = self._ask(0, np.zeros(self.dimension), 1.0)

    def greedy(self, step: int) -> Found:
        return self._found(step, [self.best])

    def searches(self) -> list[Search]:
        return [self._plan]

    def measured(self, policies: list[Hashable], p: Floats) -> Iterator[tuple[Floats, Floats]]:
        answers = cast(list[_Answer], policies)
        return ((step, p) for step in np.stack([each.features for each in answers], axis=1))

    def most(self, bonuses: Floats) -> float:
        return math.inf

    def _plan(self, step: int, directions: Floats, prices: Floats) -> Found:
        questions = zip(directions, prices.tolist(), strict=True)
        return self._found(step, [self._ask(step, *question) for question in questions])

    def _found(self, step: int, plans: list[_Answer]) -> Found:
        gaps = self.best.value - np.array([plan.value for plan in plans])
        if gaps.min() < -1e-9 * (abs(self.best.value) + gaps.max()):
            message = "returned a better policy than it did for the value alone; it must maximise"
            raise InvalidRequest.at(_ORACLE, message)

        def policy(index: int) -> Hashable:
            return plans[index]

        return Found(np.array([plan.features[step] for plan in plans]), np.maximum(gaps, 0), policy)

    def _ask(self, step: int, direction: Floats, weight: float) -> _Answer:
        self.deadline.check()
        theta = np.zeros((self.horizon, self.dimension))
        theta[step] = direction
        returned = self.oracle(theta, weight)
        if not (isinstance(returned, tuple) and len(returned) == 3):
            raise InvalidRequest.at(_ORACLE, "must return a tuple: policy, value, features")
        value = float(_read(returned[1], "value", ()))
        features = _read(returned[2], "features", (self.horizon, self.dimension))
        return _Answer(returned[0], features, value, features.tobytes())


def _read(returned: Any, name: str, shape: tuple[int, ...]) -> Floats:
    try:
        array = Array((len(shape),)).read(returned)
        require_shape(array, (), "[horizon][dimension]", shape)
    except InvalidRequest as error:
        raise error.under(*_ORACLE, name) from None
    return array


class Planned(StatedClass[OracleMDP, Spanners]):
    def __init__(self, query: Query[OracleMDP], scope: Scope, deadline: Deadline) -> None:
        model = query.model
        self.planner = _OraclePlanner(model, deadline)
        policies = PlannedPolicies(self.planner, deadline)
        super().__init__(query, policies, model.horizon, model.dimension)

    def reply_fields(self, designs: Spanners, eta: float) -> Fields:
        return super().reply_fields(designs, eta) | {
            "gaps": designs.gaps,
            "optimal_value": self.planner.best.value,
            "policies": designs.policies,
        }
