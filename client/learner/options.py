"""What the caller of a learner may set."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from gapweight.client.documents import Document, plain, unlabelled
from gapweight.client.estimators.base import numbers
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Guardrails


class Options(TypedDict, total=False):
    """The fields of a request that the caller of a `Learner` may set."""

    gamma: float | None
    regret_budget: float | None
    guardrails: Guardrails | Mapping[str, Any] | None
    strategy: str | None
    slots: int | None
    solver: str | None
    include: Sequence[str] | None


def read_options(options: Mapping[str, Any]) -> Document:
    for name in options.keys() - Options.__optional_keys__:
        advice = (
            "negate costs" if name == "objective" else f"use {', '.join(Options.__annotations__)}"
        )
        raise InvalidRequest.at((name,), f"is not an option of a learner; {advice}")
    return unlabelled({name: value for name, value in options.items() if value is not None})


def overlaid(request: Document, options: Document) -> Document:
    """Either way to set the scale replaces the other. Guardrails are replaced one at a time."""
    merged = request | options
    for given, other in (("gamma", "regret_budget"), ("regret_budget", "gamma")):
        if given in options and other not in options:
            merged.pop(other, None)
    if all(isinstance(each.get("guardrails"), dict) for each in (request, options)):
        rails = {name: rail for name, rail in options["guardrails"].items() if rail is not None}
        merged["guardrails"] = request["guardrails"] | rails
    return merged


def narrowed(request: Document) -> Document:
    """A contextual estimator's intervals are of no use to a strategy that takes means alone."""
    model = request["model"]
    if request.get("strategy") in ("igw", "squarecb") and "reserve" in plain(model):
        return request | {
            "model": {name: plain(model).get(name) for name in ("kind", "ids", "means")}
        }
    return request


def read_window(window: float | timedelta | None) -> float | None:
    if window is None:
        return None
    given = window.total_seconds() if isinstance(window, timedelta) else window
    if not (seconds := float(numbers("window", given, 0))) > 0:
        raise InvalidRequest.at(("window",), "must be above 0 seconds")
    return seconds
