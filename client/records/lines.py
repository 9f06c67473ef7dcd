"""Events as the lines of a log."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from gapweight.client.documents import Document, unlabelled
from gapweight.client.estimators.base import Outcome
from gapweight.client.records.events import Asked, Event
from gapweight.schemas.reply import Decision

LOG_VERSION = 2


def stamp() -> Document:
    time = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    return {"gapweight_log": LOG_VERSION, "time": time}


def decision_fields(request: Mapping[str, Any], decision: Decision, context: Any) -> Document:
    return {
        "type": "decision",
        "key": decision.key,
        "request": unlabelled(request) | {"key": decision.key},
        "decision": decision.model_dump(),
        "context": context,
    }


def reward_fields(outcomes: Sequence[Outcome]) -> Document:
    if len(outcomes) == 1:
        return {"reward": outcomes[0].reward, "observation": outcomes[0].observation}
    rewards, observations = zip(*outcomes, strict=True)
    return {"reward": sum(rewards), "rewards": rewards, "observations": observations}


def event_fields(event: Event, asked: Asked | None) -> Document:
    if event.type == "decision" and asked:
        first = event.trials[0]
        return decision_fields(*asked, first.context) | {"id": event.id, "round": first.round}
    if event.type == "learn":
        pairs = zip(event.trials, event.outcomes, strict=True)
        rows = [[t.context, t.index, t.round, t.slot, *outcome] for t, outcome in pairs]
        return {"type": "learn", "rows": rows}
    if event.arm is not None:
        return {"type": event.type, "arm": event.arm}
    fields = {"type": event.type, "key": event.key, "of": event.id}
    return fields | reward_fields(event.outcomes) if event.outcomes else fields
