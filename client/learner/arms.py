"""Which arms a learner has, and which of them a request may choose."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from gapweight.client.documents import Document, plain
from gapweight.client.estimators.base import BuiltIn
from gapweight.client.estimators.contexts import Context, has_action_rows
from gapweight.client.records.events import Event
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.ids import Id, read_distinct_ids, read_ids


def arm_ids(estimator: Any, context: Any = None) -> Sequence[Id] | None:
    """Its arms' ids, or their indices. None where it has no fixed arms, or shows none."""
    if hasattr(estimator, "arms") and (
        isinstance(estimator, BuiltIn) or hasattr(estimator, "add_arm")
    ):
        arms: int | Sequence[Id] | None = estimator.arms
        return range(arms) if isinstance(arms, int) else arms
    with suppress(ValueError, TypeError):  # It needs a context.
        return offered(plain(estimator.request(context, "arms")["model"]))
    return None


def offered(model: Mapping[str, Any]) -> Sequence[Id] | None:
    """The ids of a model's decisions, or their indices. None if it lists none."""
    if model.get("ids") is not None:
        return read_ids(model["ids"])
    if model.get("means") is not None:
        return range(len(model["means"]))
    return None if model.get("models") is None else range(len(model["models"][0]))


def without(request: Document, retired: Sequence[Id]) -> Document:
    """The request, with any retired arms that it offers excluded."""
    ids = set(offered(plain(request["model"])) or ())
    guardrails = plain(request.get("guardrails") or {})
    if not (gone := [arm for arm in retired if arm in ids]) or not isinstance(guardrails, dict):
        return request
    return request | {"guardrails": guardrails | {"excluded": [*excluded(request), *gone]}}


def excluded(options: Document) -> list[Id]:
    guardrails = plain(options.get("guardrails"))
    arms = guardrails.get("excluded") if isinstance(guardrails, dict) else None
    try:
        return [] if arms is None else read_ids(arms)
    except InvalidRequest as error:
        raise error.under("guardrails", "excluded") from None


def read_row_ids(ids: Any, context: Context | None) -> list[Id]:
    if not has_action_rows(context):
        message = "names the rows of a [K][d] context; give fixed arms their ids in the estimator"
        raise InvalidRequest.at(("ids",), message, "not_applicable")
    try:
        return read_ids(ids)
    except InvalidRequest as error:
        raise error.under("ids") from None


def row_indices(context: Any) -> Sequence[Id] | None:
    return range(len(context)) if has_action_rows(context) else None


def adding(estimator: Any, retired: Sequence[Id], given: Any) -> Event | None:
    """The event that adds an arm, unless it is there already."""
    ids = arm_ids(estimator)
    if (arm := _last_id([given])) not in retired:
        if ids is not None and arm in ids:
            return None
        if ids is None or not hasattr(estimator, "add_arm"):
            message = f"cannot be added, as this {type(estimator).__name__} has no list to add to"
            raise InvalidRequest.at(("arm",), message, "not_applicable")
        if isinstance(ids, range) and arm != len(ids):
            raise InvalidRequest.at(("arm",), f"must be {len(ids)}, as the arms are numbered")
        _last_id([*ids, arm])
    return Event("add_arm", arm=arm)


def retiring(estimator: Any, retired: Sequence[Id], given: Any) -> Event | None:
    """The event that retires an arm, unless it is retired already."""
    ids = arm_ids(estimator)
    if (arm := _last_id([given])) in retired:
        return None
    if ids is not None and arm not in ids:
        raise InvalidRequest.at(("arm",), "is not one of the arms, which match in case and type")
    if ids is not None and not set(ids) - {arm, *retired}:
        raise InvalidRequest.at(("arm",), "is the last arm; at least one must stay")
    return Event("retire_arm", arm=arm)


def _last_id(ids: list[Any]) -> Id:
    try:
        return read_distinct_ids(ids)[-1]
    except InvalidRequest as error:
        raise error.under("arm", skip=1) from None
