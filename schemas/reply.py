"""The replies of `/decide` and `/analyze`. Arrays are NumPy arrays, and lists in JSON."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from gapweight.schemas.fields.arrays import Array, Floats, Ints
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.wire import is_buffer, read_buffer


@dataclass(frozen=True, slots=True)
class _Output(Array):
    """An array that a solver made, so there is nothing to check or copy."""

    def read(self, value: Any) -> NDArray[Any]:
        return read_buffer(value).copy() if is_buffer(value) else np.asarray(value)


_Vector = Annotated[Floats, _Output((1,))]
_Table = Annotated[Floats, _Output((3,))]
_ONLY_IF_SET = Field(exclude_if=lambda value: value is None)

if TYPE_CHECKING:  # Callers of the other strategies need not rule out a None that they never get.
    _NoneIfStepwise = Any
else:
    _NoneIfStepwise = None


class Reply(BaseModel):
    model_config = ConfigDict(defer_build=True, use_attribute_docstrings=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump_json() == other.model_dump_json()


class Choice(Reply):
    """A decision that was drawn."""

    index: int | _NoneIfStepwise
    """Its position in `probabilities`. Null under `stepwise`."""
    id: Id | None
    """Its id, where the model has ids."""
    propensity: float | _NoneIfStepwise
    """The exact probability of this draw, given any earlier slots. Log it.

    Null under `stepwise`, where each step has its own in `action_probabilities`.
    """
    policy: Annotated[Annotated[Ints, _Output((2,), "integer")] | None, _ONLY_IF_SET] = None
    """For an MDP: [H][S] actions, to run for the whole episode."""
    action_probabilities: Annotated[_Table | None, _ONLY_IF_SET] = None
    """[H][S][A]. Under `stepwise`, the probabilities that `policy` was drawn from.

    With `cost_limit`, the randomised policy to run, in place of `policy`.
    """


class Certificate(Reply):
    """How good the distribution is, over the model class that the request describes."""

    value: float | None
    """A bound on the worst case of regret - γ·divergence, or null where none is proven."""
    exact: bool
    """Whether `value` is that worst case itself."""
    lower: float | None
    """A value that no allowed distribution can beat, where one is known."""
    gamma: float | _NoneIfStepwise
    """The γ at which `value` holds. Null under `stepwise`."""
    divergence: str | _NoneIfStepwise
    """The divergence that `value` is stated in. Null under `stepwise`."""


class CoverTable(Reply):
    """Which policy explores each step, state and action."""

    member: Annotated[Ints, _Output((3,), "integer")]
    """[H][S][A]: the index of the policy that covers the triple, or -1 if none can reach it."""
    occupancy: _Table
    """[H][S][A]: the chance that this policy visits it."""


class Intervals(Reply):
    """The estimate and intervals that the data gave. An excluded arm has 0 in each."""

    means: _Vector
    """[K] smoothed means, which `expected_gap` and the certificate refer to."""
    lower: _Vector
    """[K] lower ends."""
    upper: _Vector
    """[K] upper ends."""


class Decision(Reply):
    """An exploration distribution, a draw from it, and its certificate."""

    probabilities: _Vector | _NoneIfStepwise
    """One for each decision, in the request's order. For an MDP, one for each policy.

    Null under `stepwise`, which lists no policies.
    """
    choice: Choice
    """The draw."""
    gamma: float | _NoneIfStepwise
    """The γ used: as sent, or as found from `regret_budget` or the data. Null under `stepwise`."""
    eta: float | None
    """The weight in 1/(λ + η·gap), where the distribution has that form."""
    expected_gap: float
    """What exploring costs: the best estimated value less the mean under the distribution."""
    certificate: Certificate
    """How good the distribution is."""
    strategy: str
    """The strategy used."""
    key: str
    """The key that fixed the draw: as sent, or a random one."""
    version: str
    """The release of Gapweight that answered."""
    ids: Annotated[SkipValidation[list[Id] | None], _ONLY_IF_SET] = None
    """The id of each of `probabilities`, where the decisions have ids."""
    slate: Annotated[list[Choice] | None, _ONLY_IF_SET] = None
    """With `slots`: one choice for each slot."""
    intervals: Annotated[Intervals | None, _ONLY_IF_SET] = None
    """In `include`, for an `experiment` or a bandit with `counts` or `errors`."""
    worst_case: Annotated[_Vector | None, _ONLY_IF_SET] = None
    """For `finite` with `dec`: [M], the least favourable prior over the class."""
    projected_means: Annotated[_Vector | None, _ONLY_IF_SET] = None
    """For `shaped` with `project`: [K], the nearest curve that has the shape."""
    gaps: Annotated[_Vector | None, _ONLY_IF_SET] = None
    """For an MDP: each policy's distance from `optimal_value`."""
    optimal_value: Annotated[float | None, _ONLY_IF_SET] = None
    """For an MDP: the best expected return under the estimate."""
    solver: Annotated[str | None, _ONLY_IF_SET] = None
    """For `tabular_mdp`: the solver used."""
    policies: Annotated[Annotated[NDArray[Any], _Output((3, 4))] | None, _ONLY_IF_SET] = None
    """In `include`: every policy, as [n][H][S], or [n][H][S][A] with `cost_limit`."""
    cover: Annotated[CoverTable | None, _ONLY_IF_SET] = None
    """In `include`, for `tabular_mdp`."""
    alpha: Annotated[float | None, _ONLY_IF_SET] = None
    """For off-policy `bilinear`: at each step, play the estimation policy with chance alpha/H."""


class CurvePoint(Reply):
    """The trade-off at one γ."""

    gamma: float
    """The γ that a request would send."""
    value: float | None
    """The certificate's value."""
    expected_gap: float
    """What exploring costs, each round."""
    certificate_gamma: float
    """The γ at which `value` holds. It differs from `gamma` under `pc_igw`."""


class LowerBound(Reply):
    """The regret that no learner can avoid on this class."""

    value: float
    """The largest min(dec·T, γ) on the curve."""
    gamma: float
    """The γ that gives it."""
    note: str
    """How far it can be trusted."""


class Complexity(Reply):
    """How hard the class is to learn at the scale Δ, from its errors against the estimate."""

    eluder: int
    """The eluder dimension."""
    star: int
    """The star number."""
    disagreement: float
    """The disagreement coefficient, under the distribution that `/decide` gives at `gamma`."""
    gamma: float
    """`best_gamma`, or else the middle γ of the curve."""
    exact: bool
    """If not, `eluder` and `star` are lower bounds."""


class Allocation(Reply):
    """What any learner must spend in the long run, if the estimate is true."""

    constant: float
    """Regret grows as at least this times log T."""
    weights: _Vector
    """[K]: each decision is tried this many times log T. The best decisions have 0."""


class Analysis(Reply):
    """The certificate and the expected gap across γ."""

    curve: list[CurvePoint]
    """One point for each γ, in the order asked."""
    best_gamma: Annotated[float | None, _ONLY_IF_SET] = None
    """With `rounds` and `estimation_error`: the γ with the least `regret_estimate`."""
    regret_estimate: Annotated[float | None, _ONLY_IF_SET] = None
    """The least value·T + certificate_gamma·Est on the curve."""
    lower_bound: Annotated[LowerBound | None, _ONLY_IF_SET] = None
    """For `finite` with `dec` and `rounds`."""
    complexity: Annotated[Complexity | None, _ONLY_IF_SET] = None
    """For `finite` with `scale`."""
    allocation: Annotated[Allocation | None, _ONLY_IF_SET] = None
    """In `include`, for `finite`: the Graves-Lai allocation."""
    ids: Annotated[SkipValidation[list[Id] | None], _ONLY_IF_SET] = None
    """The decisions' ids, where they have any."""
