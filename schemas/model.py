"""What every kind of model says about itself."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from gapweight.schemas.ids import DistinctIds, Id
from gapweight.schemas.limits import Cost
from gapweight.schemas.strict import Strict

if TYPE_CHECKING:
    from gapweight.schemas.request import Query


class Model(Strict):
    """The estimate. Validators may allocate no more than the input's own size."""

    kind: str

    strategies: ClassVar[tuple[str, ...]]
    """The first is the default."""
    includes: ClassVar[tuple[str, ...]] = ()
    """The outputs that `include` may name."""
    examples: ClassVar[dict[str, dict[str, Any]]]
    """Small requests by title, for the API reference. Between them they warm every kernel."""
    budget_solves: ClassVar[float] = 12
    """What a search for `regret_budget` adds, in solves."""
    curve_solves: ClassVar[float] = 1
    """What each further γ of a curve adds, in solves."""

    @abstractmethod
    def options(self, strategy: str) -> frozenset[str]:
        """Those that apply, out of regret_budget, slots, solver, radius, floor, cap, excluded."""

    @abstractmethod
    def cost(self, query: "Query[Any]") -> Cost:
        """What solving at one γ needs, from the sizes alone."""

    def check(self, query: "Query[Any]") -> None:
        """Refuse what does not fit the rest of the request. Locations start at the request."""

    def sets_gamma(self) -> bool:
        """Whether the model can do without `gamma` and `regret_budget`."""
        return False

    def decision_ids(self) -> list[Id] | None:
        return None

    def size(self) -> int:
        """K, the number of decisions listed. An MDP lists none: its solver finds them."""
        return 0


class ListedModel(Model):
    """A model that lists its decisions."""

    ids: DistinctIds | None = None
    """A distinct string or integer for each decision, returned exactly as sent."""

    @abstractmethod
    def size(self) -> int: ...

    def decision_ids(self) -> list[Id] | None:
        return self.ids
