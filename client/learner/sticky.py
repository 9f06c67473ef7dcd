"""A key keeps its decision."""

import math
from collections.abc import Container, Sequence

from gapweight.client.documents import Document
from gapweight.client.records.events import Event
from gapweight.client.records.log import choices
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Decision


def recalled(event: Event, reply: Document) -> Decision:
    p = event.trials[0].probabilities
    return Decision.model_validate(reply | {"probabilities": None if p is None else p.copy()})


def is_available(decision: Decision, barred: Container[Id], offered: Sequence[Id] | None) -> bool:
    """Whether the arm in each slot is neither barred, nor absent from any that are `offered`."""
    arms = (choice.index if choice.id is None else choice.id for choice in choices(decision))
    return all(arm not in barred and (offered is None or arm in offered) for arm in arms)


def bare_reply(event: Event, ids: Sequence[Id] | None) -> Document:
    """For a decision whose reply was not kept, as in state format 1: the draw, and no more."""
    p = event.trials[0].probabilities
    if ids is None or p is None or len(ids) < len(p):
        message = "belongs to a decision that is still waiting for its reward"
        raise InvalidRequest.at(("key",), message)
    named = None if isinstance(ids, range) else list(ids[: len(p)])
    slate = [
        {
            "index": trial.index,
            "id": named and named[trial.index],
            "propensity": math.nan if trial.slot else p[trial.index],
        }
        for trial in event.trials
    ]
    certificate = dict.fromkeys(("value", "lower", "gamma", "divergence")) | {"exact": False}
    unknown = {"gamma": None, "eta": None, "expected_gap": math.nan, "strategy": "", "version": ""}
    draw = {
        "key": event.key,
        "ids": named,
        "choice": slate[0],
        "slate": slate if slate[1:] else None,
    }
    return draw | unknown | {"certificate": certificate}
