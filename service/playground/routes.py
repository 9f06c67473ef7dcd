"""How the playground's routes admit a body. The key, the limits and the deadline are the API's."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import ValidationError

from gapweight import Deadline
from gapweight.schemas.fields.strict import refusal
from gapweight.schemas.limits import Cost, Limits
from gapweight.service.playground.replay import Scenario, answer_replay
from gapweight.service.playground.upload import Upload, answer_upload


def _admit(
    schema: type[Scenario | Upload], answer: Callable[..., Any], body: Any, limits: Limits
) -> tuple[set[str], Cost, Callable[[Deadline], Any]]:
    try:
        request = schema.model_validate(body)
    except ValidationError as error:
        raise refusal(error, schema) from None
    limits.enforce(request.cost())
    return {"experiment"}, request.cost(), partial(answer, request)


PLAYGROUND_ROUTES = {
    "/playground/table": partial(_admit, Upload, answer_upload),
    "/playground/replay": partial(_admit, Scenario, answer_replay),
}
