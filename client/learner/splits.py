"""From what a learner knows to a request, and its reply."""

from collections.abc import Sequence

from gapweight.api import decide
from gapweight.client.documents import Document, plain
from gapweight.client.estimators.contexts import Context
from gapweight.client.http.clients import Client
from gapweight.client.learner import arms
from gapweight.client.learner.knowledge import Knowledge
from gapweight.client.learner.options import narrowed, overlaid
from gapweight.client.records.events import Asked
from gapweight.schemas.fields.ids import Id, id_codes
from gapweight.schemas.limits import TEXT_LENGTH
from gapweight.schemas.reply import Choice, Decision
from gapweight.solvers.draw import BY_INDEX, draw

STALE = 0.02
"""A split that is held serves until the events have grown by this share."""


class HeldSplit:
    """A solved request that depends on no context or key, so that any key can draw from it."""

    def __init__(self, request: Document, decision: Decision, position: int) -> None:
        self._request, self._decision, self._until = request, decision, (1 + STALE) * position
        self._codes = BY_INDEX if decision.ids is None else id_codes(decision.ids)

    def serves(self, key: str, position: int) -> bool:
        """An unusual key goes through a request, to be checked there."""
        return position < self._until and key.isascii() and 0 < len(key) <= TEXT_LENGTH

    def drawn(self, key: str) -> Asked:
        """Exactly what solving the request with this key would give."""
        p, ids = self._decision.probabilities, self._decision.ids
        index = draw(key, p, self._codes)
        choice = Choice(index=index, id=ids[index] if ids else None, propensity=p.item(index))
        own = {"key": key, "choice": choice, "probabilities": p.copy(), "ids": ids and list(ids)}
        return self._request | {"key": key}, self._decision.model_copy(update=own)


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
