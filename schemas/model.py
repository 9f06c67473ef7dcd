"""A model, and the query that it is asked in. Each kind of model checks and costs its query."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Generic, Literal, NoReturn, TypeVar

from pydantic import Field, model_validator

from gapweight.schemas.errors import InvalidRequest, Location
from gapweight.schemas.fields.guardrails import EVERYTHING, Guardrails, Scope
from gapweight.schemas.fields.ids import DistinctIds, Id
from gapweight.schemas.fields.labels import aligned
from gapweight.schemas.fields.strict import Strict
from gapweight.schemas.limits import Cost


class Model(Strict):
    """The estimate. Validators may allocate no more than the input's own size."""

    kind: str

    strategies: ClassVar[tuple[str, ...]]
    """The first is the default, unless `default_strategy` says otherwise."""
    includes: ClassVar[tuple[str, ...]] = ()
    """The outputs that `include` may name."""
    examples: ClassVar[dict[str, dict[str, Any]]]
    """Small requests by title, for the API reference. Between them they warm every kernel."""
    analyses: ClassVar[tuple[dict[str, Any], ...]] = ()
    """Small `/analyze` requests that warm the kernels which no decision reaches."""
    budget_solves: ClassVar[float] = 12
    """What a search for `regret_budget` adds, in solves."""
    curve_solves: ClassVar[float] = 1
    """What each further γ of a curve adds, in solves."""

    _aligned = model_validator(mode="before")(aligned)

    @abstractmethod
    def options(self, strategy: str) -> frozenset[str]:
        """The optional fields of a request or its guardrails that apply, such as `slots`."""

    @abstractmethod
    def cost(self, query: "Query[Any]") -> Cost:
        """What solving at one γ needs, from the sizes alone."""

    def check(self, query: "Query[Any]") -> None:
        """Refuse what does not fit the rest of the request. Locations start at the request."""

    def default_strategy(self, query: "Query[Any]") -> str:
        """The strategy of a query that names none."""
        return self.strategies[0]

    def sets_gamma(self) -> bool:
        """Whether the model can do without `gamma` and `regret_budget`."""
        return False

    def bounds_regret(self, query: "Query[Any]") -> bool:
        """Whether `/analyze` can give the paper's lower bound."""
        return False

    def analysis_cost(self, query: "Query[Any]", curve: Cost) -> Cost:
        """What `/analyze` needs, given what its curve does."""
        return curve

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


M = TypeVar("M", bound=Model)


class Query(Strict, Generic[M]):
    """The fields that state the problem, whatever is then asked about it."""

    model: M
    """The estimate. Its `kind` selects its other fields."""
    strategy: Annotated[str, Field(max_length=64)] | None = None
    """How to explore. Each kind has its own strategies, and a default."""
    objective: Literal["maximize", "minimize"] | None = None
    """`maximize` (the default), or `minimize` when the numbers are costs."""
    guardrails: Guardrails | None = None
    """Floors, caps and exclusions."""
    solver: Literal["auto", "dp", "lp"] | None = None
    """For `tabular_mdp`. `auto` (the default) is `lp` with a cost limit and `dp` otherwise."""

    @property
    def chosen_strategy(self) -> str:
        return self.strategy or self.model.default_strategy(self)

    @property
    def sign(self) -> float:
        """The factor that turns the caller's numbers into rewards, and back."""
        return -1.0 if self.objective == "minimize" else 1.0

    @property
    def included(self) -> list[str]:
        return []

    def check(self) -> Scope:
        """Refuse fields that do not fit together, and return the decisions in play."""
        model, guardrails = self.model, self.guardrails
        if self.strategy is not None and self.strategy not in model.strategies:
            message = f"must be one of {', '.join(model.strategies)} for a `{model.kind}` model"
            raise InvalidRequest.at(("strategy",), message)
        if self.solver is not None:
            self._applies("solver")
        model.check(self)
        ids = model.decision_ids()
        if ids is not None and len(ids) != model.size():
            message = f"must name each of the {model.size()} decisions, not {len(ids)}"
            raise InvalidRequest.at(("model", "ids"), message, "shape")
        if guardrails is None:
            return EVERYTHING
        names = [name for name, value in vars(guardrails).items() if value is not None]
        for name in names:
            self._applies("guardrails", name)
        return guardrails.scope(model.size(), ids) if names else EVERYTHING

    def cost(self) -> Cost:
        return self.model.cost(self)

    def _applies(self, *loc: str) -> None:
        if loc[-1] not in self.model.options(self.chosen_strategy):
            self._does_not_apply(loc)

    def _does_not_apply(self, loc: Location) -> NoReturn:
        message = (
            f"does not apply to a `{self.model.kind}` model with the strategy "
            f"`{self.chosen_strategy}`; leave it out"
        )
        raise InvalidRequest.at(loc, message, "not_applicable")
