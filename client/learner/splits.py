"""From what a learner knows to a request, and its reply."""

from collections.abc import Sequence
from typing import NamedTuple

from gapweight.api import decide
from gapweight.client.documents import Document, plain
from gapweight.client.estimators.contexts import Context
from gapweight.client.http.clients import Client
from gapweight.client.learner import arms
from gapweight.client.learner.knowledge import Knowledge
from gapweight.client.learner.options import narrowed, overlaid
from gapweight.client.records.events import Asked
from gapweight.local_draw import draw
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Choice, Decision

STALE = 0.02
"""A split that is held serves until the events have grown by this share."""


class HeldSplit(NamedTuple):
    """A solved request that depends on no context or key, so that any key can draw from it."""

    request: Document
    decision: Decision
    position: int

    def is_fresh(self, position: int) -> bool:
        return position < (1 + STALE) * self.position

    def drawn(self, key: str) -> Asked:
        """Exactly what solving the request with this key would give."""
        p, ids = self.decision.probabilities, self.decision.ids
        index = draw(key, p, ids)
        choice = Choice(index=index, id=ids[index] if ids else None, propensity=p.item(index))
        own = {"key": key, "choice": choice, "probabilities": p.copy(), "ids": ids and list(ids)}
        return self.request | {"key": key}, self.decision.model_copy(update=own)


def solved(
    known: Knowledge,
    client: Client | None,
    context: Context | None,
    key: str,
    ids: Sequence[Id] | None,
    options: Document,
) -> Asked:
    request: Document = known.estimator.request(context, key) | {"key": key}
    if ids is not None:
        request["model"] = plain(request["model"]) | {"ids": ids}
    if options:
        request = narrowed(overlaid(request, options))
    if known.retired:
        request = arms.without(request, known.retired)
    return request, client.decide(**request) if client else decide(**request)
