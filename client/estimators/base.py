"""What a `Learner` asks of an estimator, and the parts that the built-in ones share."""

import math
from collections.abc import Sequence
from copy import copy
from decimal import Decimal
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gapweight.client.documents import Document, json_line
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, Floats, require
from gapweight.schemas.fields.ids import Id, read_distinct_ids

if TYPE_CHECKING:
    from gapweight.client.estimators.contexts import Context

LARGEST = 1e40
"""The most that a reward or a feature may be in size, so that sums of squares stay finite."""

MOST_NUMBERS = 50_000_000
"""The largest table that an estimator keeps."""

CountOrIds = int | Sequence[Id]
"""How many arms there are, or their ids."""

HISTORY = -1
"""The `round` of a trial that the learner did not decide, and that belongs to no named period."""

_SCALARS = (float, int, np.bool_)
_array_of = cache(Array)


class Trial(NamedTuple):
    """One choice, as an estimator needs to know it. A slate has a trial for each slot."""

    context: "Context | None"
    index: int  # type: ignore[assignment]
    """The position of the choice. None under `stepwise`, which lists no policies."""
    probabilities: Floats
    """The reply's. None under `stepwise`, and for a decision made elsewhere."""
    round: int = HISTORY
    """How many decisions came before it. Each period of those made elsewhere has one below 0."""
    slot: int = 0


class Outcome(NamedTuple):
    """What came of a trial."""

    reward: float
    observation: Any = None
    """What the caller reported, where that is more than the reward."""


class Estimator(Protocol):
    """Learns a model from outcomes. `request`, `read` and `state` change nothing.

    A learner also uses these, where an estimator has them:

    - `read_context(context)` gives the plain form that the other methods then get.
    - `revise(trial, old, new)` replaces an outcome. Without it, the learner replays history.
    - `add_arm(id)` adds an arm. The attribute `arms` holds their number, or their ids.
    - `expose(trial)` hears of each decision, and `withdraw(trial)` of each that is discarded.
      `counts_unanswered` is true while a decision with no reward counts as a 0.
    """

    def request(self, context: "Context | None", key: str) -> Document:
        """The `model` to send, and its `gamma` if it needs one. Seed any sampling from `key`."""

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        """Check what the caller reported, raising `ValueError` if it cannot be learned from."""

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        """Learn from one outcome."""

    def state(self) -> Document:
        """All that it has learned, as dicts, lists, scalars and NumPy arrays."""

    def restore(self, state: Document) -> None:
        """Go back to a `state`."""


class BuiltIn:
    """An estimator whose state is its settings and some of its attributes."""

    settings: Document
    """The constructor's arguments."""
    learned: ClassVar[tuple[str, ...]]
    """The attributes that change. Their names are part of the saved format."""
    version: ClassVar[int] = 1
    """Of the state. Whoever raises it writes `upgrade`."""

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        if isinstance(feedback, _SCALARS) and -LARGEST <= feedback <= LARGEST:
            return Outcome(float(feedback))
        return Outcome(float(numbers("reward", feedback, 0)))

    def state(self) -> Document:
        learned = {name: copy(getattr(self, name)) for name in self.learned}
        return {"version": self.version, "settings": self.settings} | learned

    def restore(self, state: Document) -> None:
        version = state.get("version", 1)
        if version > self.version:
            raise InvalidValue("the estimator was saved by a later release; upgrade Gapweight")
        if version < self.version:
            state = self.upgrade(state)
        for name, value in self.settings.items():
            saved = state["settings"].get(name, value)
            grown = name == "arms" and _has_grown(saved, value, state.get("arms", saved))
            if not grown and json_line({name: value}) != json_line({name: saved}):
                raise InvalidValue(f"the saved estimator was built with a different `{name}`")
        self.settings = self.settings | state["settings"]
        for name in self.learned:
            setattr(self, name, copy(state[name]))

    def upgrade(self, state: Document) -> Document:
        """A state of an older `version`, in today's form."""
        raise NotImplementedError


def _has_grown(first: Any, given: Any, last: Any) -> bool:
    """Whether `given` are the arms as they stood at some time, on the way from first to last."""
    if isinstance(given, list) and isinstance(last, list):
        return len(given) >= len(first) and given == last[: len(given)]
    return isinstance(given, int) and isinstance(last, int) and first <= given <= last


def read_array(name: str, value: Any, form: Array) -> NDArray[Any]:
    """`value` as an array of this form, or a refusal that starts with `name`."""
    try:
        return form.read(value)
    except InvalidRequest as error:
        if form.ranks == (0,):
            error.detail[0]["msg"] = "must be one finite number"
        raise error.under(name) from None


def numbers(name: str, value: Any, *ranks: int) -> Floats:
    """`value` as a fresh array of floats, with one of these numbers of axes.

    Flags and amounts of money are numbers here, unlike in a request.
    """
    array: Floats
    try:
        array = _array_of(ranks).read(value)
    except InvalidRequest:
        array = read_array(name, _floated(value, max(ranks)), Array(ranks))
    if np.vdot(array, array) > LARGEST**2:  # The length bounds every entry, and is found sooner.
        require(np.abs(array) <= LARGEST, (name,), f"must be at most {LARGEST:g} in size")
    return array


def _floated(value: Any, depth: int) -> Any:
    """A copy with floats for booleans and decimals, and lists for arrays, down to `depth` axes."""
    if hasattr(value, "__array__"):
        array = np.asanyarray(value)
        value = array.tolist() if array.dtype.kind in "biufO" else value
    if depth and isinstance(value, list | tuple):
        return [_floated(item, depth - 1) for item in value]
    return float(value) if isinstance(value, bool | Decimal) else value


def whole(name: str, value: Any) -> int:
    """`value`, which must be a count."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InvalidRequest.at((name,), "must be a whole number, at least 1")
    return int(value)


def read_arms(arms: CountOrIds) -> tuple[int, list[Id] | None]:
    """The number of arms, and their ids if they have any."""
    if isinstance(arms, str) or not hasattr(arms, "__len__"):
        return whole("arms", arms), None
    try:
        ids = read_distinct_ids(arms)
    except InvalidRequest as error:
        raise error.under("arms") from None
    return whole("arms", len(ids)), ids


def table(*shape: int) -> Floats:
    """Zeros, unless there would be too many."""
    if math.prod(shape) > MOST_NUMBERS:
        size = " × ".join(map(str, shape))
        message = f"needs a table of {size}, over the limit of {MOST_NUMBERS:,} numbers"
        raise InvalidRequest.at(("estimator",), message, "limit_exceeded")
    return np.zeros(shape)


def refuse_context(context: object) -> None:
    if context is not None:
        message = "does not apply to this estimator; `RidgeEstimator`, for one, takes a context"
        raise InvalidRequest.at(("context",), message, "not_applicable")
