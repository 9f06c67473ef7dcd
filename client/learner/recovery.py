"""A saved learner: its estimator, its state in today's format, and what it logged afterwards."""

import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

import gapweight.client
from gapweight.client.documents import Document
from gapweight.client.estimators.base import BuiltIn, Estimator, Outcome, Trial
from gapweight.client.estimators.contexts import read_context
from gapweight.client.learner.knowledge import Knowledge, report
from gapweight.client.records.author import Author
from gapweight.client.records.events import Event, decided, learned, weigh
from gapweight.client.records.log_files import format_1_id, is_format_1_id
from gapweight.client.records.state import read_state
from gapweight.client.records.writer import PathLike
from gapweight.errors import InvalidValue
from gapweight.schemas.reply import Decision


def open_state(path: PathLike, estimator: Estimator | None) -> tuple[Document, Estimator]:
    """The state in today's format, and the estimator to restore it to."""
    version, state = read_state(path)
    name = state["estimator"]
    kind = vars(gapweight.client).get(name)
    if estimator is None and isinstance(kind, type) and issubclass(kind, BuiltIn):
        with suppress(ValueError, TypeError, KeyError):  # It was built with code.
            estimator = cast(Any, kind)(**state["learned"]["settings"])
    if estimator is None or type(estimator).__name__ != name:
        raise InvalidValue(f"pass a new {name!r} as `estimator`, built as the saved one was")
    return _upgraded(state, estimator) if version == 1 else state, estimator


def _upgraded(state: Document, estimator: Any) -> Document:
    """Format 1 did not date its pending decisions, so their `window` starts now."""
    estimator.restore(state["learned"])
    pending, run, rounds = [], state["run"], state["rounds"]
    for key, *fields in state["pending"]:
        trial = Trial(*fields, round=0)  # type: ignore[misc]
        if hasattr(estimator, "expose"):
            estimator.expose(trial)
        event = Event("decision", key, format_1_id(run, key), time.time(), [trial], weigh(trial))
        pending.append([event, None])
    return state | {
        "learned": estimator.state(),
        "position": 0,
        "retired": [],
        "tally": [rounds - len(pending), 0, 0],
        "window": None,
        "lineage": [[run, state["events"]]],
        "pending": pending,
        "past": [],
    }


def redo(knowledge: Knowledge, run: str, events: int, lines: Iterable[Document]) -> None:
    """Apply what a run logged from this event on, and what its copies made since then logged."""
    author, ledger, latest = Author(None), knowledge.ledger, dict[str, Event]()
    saved = {each.key: each for each in ledger.pending(knowledge.position)}
    unmatched = 0
    for line in _descended(lines, run, events):
        asked, event = None, None
        if line["type"] == "decision":
            asked = line["request"], Decision.model_validate(line["decision"])
            event = _decision(line, asked[1], knowledge.rounds)
        elif "key" in line:
            before = latest.get(line["of"]) or saved.get(line["key"]) or ledger.latest(line["key"])
            if before and (before.id == line["of"] or is_format_1_id(before.id)):
                event = _answer(line, latest.get(before.id, before), knowledge.estimator)
        elif line["type"] == "learn":
            event = _lesson(line, knowledge.estimator)
        else:
            event = Event(line["type"], arm=line["arm"])
        if event is None:
            unmatched += line["type"] != "discard"
        else:
            latest[event.id] = event
            try:
                knowledge.record([event], asked, author)
            except Exception as failure:
                report(failure)
    if unmatched:
        message = f"{unmatched:,} rewards were not learned, as the logs given lack their decisions"
        warnings.warn(message, stacklevel=3)


def _descended(lines: Iterable[Document], run: str, events: int) -> Iterator[Document]:
    first, due, missing = {run: events}, {run: events}, 0
    for line in lines:
        if "event" not in line:
            continue
        run, event = line["run"], line["event"]
        if run not in first and any(
            at >= first.get(r, at + 1) for r, at in line.get("parents", ())
        ):
            first[run] = due[run] = 0
        if event >= first.get(run, event + 1):
            missing += max(event - due[run], 0)
            due[run] = max(due[run], event + 1)
            yield line
    if missing:
        message = (
            f"{missing:,} events since the state was saved are in none of the logs given; "
            "to recover them, pass the earlier files too, as in log=[old, new]"
        )
        warnings.warn(message, stacklevel=4)


def _decision(line: Document, decision: Decision, rounds: int) -> Event:
    made = datetime.fromisoformat(line["time"]).timestamp()
    context, round = read_context(line["context"]), line.get("round", rounds)
    return decided(line["id"], made, decision, context, round, 0)


def _answer(line: Document, before: Event, estimator: Estimator) -> Event | None:
    """Two copies may each answer a decision that both had pending. The later reward stands."""
    if line["type"] == "discard" or before.type == "discard":
        return before.then("discard") if before.type == "decision" else None
    rewards = line.get("rewards") or [line["reward"]]
    observations = line.get("observations") or [line["observation"]]
    rows = zip(before.trials, rewards, observations, strict=True)
    outcomes = [_outcome(estimator, *row) for row in rows]
    return before.then("reward" if before.type == "decision" else "revise", outcomes)


def _lesson(line: Document, estimator: Estimator) -> Event:
    unknown: Any = None
    trials = [
        Trial(read_context(c), index, unknown, *place) for c, index, *place, _, _ in line["rows"]
    ]
    outcomes = [
        _outcome(estimator, t, *row[-2:]) for t, row in zip(trials, line["rows"], strict=True)
    ]
    return learned(trials, outcomes)


def _outcome(estimator: Estimator, trial: Trial, reward: float, observation: Any) -> Outcome:
    """JSON has lost the observation's type, so the estimator reads it again."""
    return Outcome(reward) if observation is None else estimator.read(trial, observation)
