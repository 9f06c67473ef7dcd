"""The keywords of a client's calls, for editors and type checkers."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

from gapweight.schemas.fields.guardrails import Guardrails


class QueryFields(TypedDict, total=False):
    strategy: str | None
    objective: Literal["maximize", "minimize"] | None
    guardrails: Guardrails | Mapping[str, Any] | None
    solver: Literal["auto", "dp", "lp"] | None


class DecideFields(QueryFields, total=False):
    gamma: float | None
    regret_budget: float | None
    key: str | None
    slots: int | None
    include: Sequence[str] | None


class AnalyzeFields(QueryFields, total=False):
    gammas: ArrayLike | None
    rounds: int | None
    estimation_error: float | None
    radius: float | None
