"""`decide` and `analyze`: the service's routes, as functions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from numpy.typing import ArrayLike

from gapweight.answers import answer
from gapweight.curves import answer_analysis
from gapweight.schemas.guardrails import Guardrails
from gapweight.schemas.limits import DEFAULT_LIMITS, Limits
from gapweight.schemas.model import Model
from gapweight.schemas.parse import parse
from gapweight.schemas.reply import Analysis, Decision
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.solvers.deadline import Deadline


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


def decide(
    model: Model | dict[str, Any] | None = None,
    *,
    limits: Limits = DEFAULT_LIMITS,
    timeout: float = math.inf,
    **fields: Unpack[DecideFields],
) -> Decision:
    """An exploration distribution for `model`, a draw from it, and its certificate.

    The keywords are the fields of `POST /decide`, and NumPy arrays may stand for lists. Raises
    `InvalidRequest` on bad input, and `DeadlineExceeded` after `timeout` seconds.
    """
    job = parse(DecideRequest, {"model": model, **fields}, limits)
    return Decision.model_validate(answer(job, Deadline(timeout)))


def analyze(
    model: Model | dict[str, Any] | None = None,
    *,
    limits: Limits = DEFAULT_LIMITS,
    timeout: float = math.inf,
    **fields: Unpack[AnalyzeFields],
) -> Analysis:
    """The certificate and the expected gap across γ. The keywords are those of `POST /analyze`."""
    job = parse(AnalyzeRequest, {"model": model, **fields}, limits)
    return Analysis.model_validate(answer_analysis(job, Deadline(timeout)))
