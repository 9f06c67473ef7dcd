"""The methods of `Client` and `AsyncClient`, which differ only in whether a result is awaited."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, Never, TypeVar, cast

from numpy.typing import ArrayLike

from gapweight.client.http.exchange import Call, Exchange
from gapweight.schemas.fields.guardrails import Guardrails
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.kinds.experiment import Experiment
from gapweight.schemas.model import Model

Decided = TypeVar("Decided")
DecidedEach = TypeVar("DecidedEach")
Analyzed = TypeVar("Analyzed")
Reported = TypeVar("Reported")


class Calls(ABC, Generic[Decided, DecidedEach, Analyzed, Reported]):
    """The service's routes, with the keywords of the library's functions."""

    _exchange: Exchange

    def decide(
        self,
        model: Model | dict[str, Any],
        *,
        gamma: float | None = None,
        regret_budget: float | None = None,
        key: str | None = None,
        strategy: str | None = None,
        objective: Literal["maximize", "minimize"] | None = None,
        guardrails: Guardrails | Mapping[str, Any] | None = None,
        slots: int | None = None,
        solver: Literal["auto", "dp", "lp"] | None = None,
        include: Sequence[str] | None = None,
        **unknown: Never,
    ) -> Decided:
        """`gapweight.decide`, on the service: a distribution, a draw and a certificate.

        Args:
            model: The estimate, as a model class or a dict. Arrays travel as raw buffers.
            gamma: Larger explores less. Leave it out where the model holds counts or errors.
            regret_budget: The most that `expected_gap` may be, in place of `gamma`.
            key: Fixes the draw. By default a random one, which every retry shares.
            strategy: One of the strategies of the model's kind.
            objective: `minimize` for costs.
            guardrails: `floor`, `cap` and `excluded`.
            slots: How many distinct decisions to draw.
            solver: How PC-IGW finds its policies.
            include: The optional outputs to send back.
            unknown: The service refuses a name that it does not know.
        """
        return cast(Decided, self._run(self._exchange.decide(_given(locals()))))

    def decide_batch(self, requests: Iterable[Mapping[str, Any]]) -> DecidedEach:
        """Many decisions in one round trip. A refused row gives its error in place of a decision.

        Args:
            requests: For each row, the arguments of `decide`, by name.
        """
        return cast(DecidedEach, self._run(self._exchange.decide_batch(requests)))

    def analyze(
        self,
        model: Model | dict[str, Any],
        *,
        gammas: ArrayLike | None = None,
        rounds: int | None = None,
        estimation_error: float | None = None,
        radius: float | None = None,
        scale: float | None = None,
        include: Sequence[Literal["allocation"]] | None = None,
        strategy: str | None = None,
        objective: Literal["maximize", "minimize"] | None = None,
        guardrails: Guardrails | Mapping[str, Any] | None = None,
        solver: Literal["auto", "dp", "lp"] | None = None,
        **unknown: Never,
    ) -> Analyzed:
        """`gapweight.analyze`, on the service: the certificate and the expected gap across γ.

        Args:
            model: The estimate, as a model class or a dict.
            gammas: The values of γ to solve at. By default 30, over the whole range of play.
            rounds: The length of the experiment.
            estimation_error: The estimator's total divergence over `rounds`.
            radius: For `finite`, how far a model's best value may be above the estimate's.
            scale: For `finite`, the gap at which to measure the class's `complexity`.
            include: For `finite`, `allocation` adds the Graves-Lai allocation.
            strategy: One of the strategies of the model's kind.
            objective: `minimize` for costs.
            guardrails: `floor`, `cap` and `excluded`.
            solver: How PC-IGW finds its policies.
            unknown: The service refuses a name that it does not know.
        """
        return cast(Analyzed, self._run(self._exchange.analyze(_given(locals()))))

    def report(
        self,
        model: Experiment | dict[str, Any],
        *,
        control: Id | None = None,
        confidence: float | None = None,
        objective: Literal["maximize", "minimize"] | None = None,
        excluded: Sequence[Id] | None = None,
        **unknown: Never,
    ) -> Reported:
        """`gapweight.report`, on the service: each arm's lift, any winner, and a plain sentence.

        Args:
            model: The results so far, as an `Experiment` or a dict.
            control: The arm that lifts are relative to. By default, the first.
            confidence: The chance that every interval holds at every look. By default 0.95.
            objective: `minimize` for costs.
            excluded: Arms that cannot win, such as retired ones.
            unknown: The service refuses a name that it does not know.
        """
        return cast(Reported, self._run(self._exchange.report(_given(locals()))))

    @abstractmethod
    def _run(self, call: Call[Any]) -> object:
        """The call's result, or a coroutine for it."""


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that a method's caller set."""
    named = {name: value for name, value in arguments.items() if value is not None}
    del named["self"]
    unknown: dict[str, Any] = named.pop("unknown")
    return named | unknown
