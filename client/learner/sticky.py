"""A key keeps its decision."""

import math
from collections.abc import Sequence
from typing import Any

from gapweight.client.documents import Document
from gapweight.client.learner import arms
from gapweight.client.learner.knowledge import Knowledge
from gapweight.client.records.events import Event
from gapweight.client.records.log import choices
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Decision


def kept(
    known: Knowledge, last: Event, context: Any, ids: Sequence[Id] | None, options: Document
) -> Decision | None:
    """The decision of the event's key, unless an arm of it is retired, excluded or not offered."""
    offered, p = ids or arms.row_indices(context), last.trials[0].probabilities
    reply = known.ledger.reply(last)
    if reply is None:
        reply = _bare_reply(last, offered or arms.arm_ids(known.estimator, context))
    decision = Decision.model_validate(reply | {"probabilities": None if p is None else p.copy()})
    chosen = {choice.index if choice.id is None else choice.id for choice in choices(decision)}
    barred = chosen & {*known.retired, *arms.excluded(options)}
    return None if barred or (offered is not None and chosen - set(offered)) else decision


def _bare_reply(event: Event, ids: Sequence[Id] | None) -> Document:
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
