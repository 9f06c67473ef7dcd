"""From what a caller reports to the events that answer decisions."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any, Literal

from gapweight.client.estimators.base import Estimator, Outcome, Trial
from gapweight.client.learner.knowledge import Knowledge
from gapweight.client.records.events import Event, Ledger
from gapweight.client.records.state import pack
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.reply import Decision

How = Literal["reward", "revise", "discard"]

_LEAST_GAINS = 5
_LEAST_SKIPPED = 20


class DuplicateReward(InvalidRequest):
    """The decision already has its reward, or was discarded. Nothing has changed."""


def answers(
    known: Knowledge,
    pairs: Sequence[tuple[Decision | str, Any]],
    how: How,
    settled_if_due: Callable[[Event], bool],
) -> list[Event]:
    """An event for each pair that changes something, or a refusal of them all."""
    events: dict[str, Event] = {}
    for position, (decision, feedback) in enumerate(pairs):
        try:
            last = _standing(known.ledger, decision)
            if last.key in events:
                raise InvalidRequest.at(("decision",), "is in this batch twice")
            if last.type == "decision" and settled_if_due(last):
                last = _standing(known.ledger, decision)
            if last.type != "decision" and (how != "revise" or last.type == "discard"):
                raise _duplicate(last)
            if how == "discard":
                events[last.key] = last.then("discard")
                continue
            outcomes = _read_outcomes(known.estimator, last, feedback)
        except InvalidRequest as error:
            if len(pairs) > 1:
                error.detail[:] = error.under("rewards", position).detail
            raise
        if last.type == "decision":
            events[last.key] = last.then("reward", outcomes)
        elif pack(outcomes) != pack(last.outcomes):
            events[last.key] = last.then("revise", outcomes)
    return list(events.values())


def _standing(ledger: Ledger, decision: Decision | str) -> Event:
    """The latest event of a decision, given as itself or by its key."""
    if isinstance(decision, str):
        event = ledger.likely(decision)
    elif isinstance(decision, Decision):
        event = _if_of(ledger.likely(decision.key), decision)
        event = event or _if_of(ledger.latest(decision.key), decision)
    else:
        raise InvalidRequest.at(("decision",), "must be a `Decision`, or its key")
    if event is None:
        message = (
            "was not made by this learner, or was drawn again; or else was already updated, "
            "longer ago than a learner with no `store` remembers"
        )
        raise InvalidRequest.at(("decision",), message, "unknown")
    return event


def _duplicate(event: Event) -> DuplicateReward:
    message = (
        "was already updated or discarded, and takes no reward"
        if event.type == "discard"
        else "was already updated, or settled by `window`; `revise` replaces a reward"
    )
    return DuplicateReward.at(("decision",), message, "duplicate")


def _read_outcomes(estimator: Estimator, event: Event, feedback: Any) -> list[Outcome]:
    """One for each slot."""
    trials = event.trials
    if not event.slate or (len(trials) == 1 and not len(_listed(feedback))):
        return [read_outcome(estimator, trials[0], feedback)]
    if isinstance(feedback, str | Mapping | Set) or len(_listed(feedback)) != len(trials):
        message = f"must list {len(trials)} rewards, one for each slot, in order"
        raise InvalidRequest.at(("reward",), message, "shape")
    outcomes = []
    for trial, each in zip(trials, feedback, strict=True):
        try:
            outcomes.append(read_outcome(estimator, trial, each))
        except InvalidRequest as error:
            raise error.under("reward", trial.slot, skip=1) from None
    return outcomes


def read_outcome(estimator: Estimator, trial: Trial, feedback: Any) -> Outcome:
    outcome = estimator.read(trial, feedback)
    if type(outcome.reward) is not float:
        outcome = Outcome(float(outcome.reward), outcome.observation)
    if not math.isfinite(outcome.reward):
        raise InvalidRequest.at(("reward",), "must be one finite number")
    return outcome


def settled(estimator: Estimator, event: Event) -> Event:
    """A reward of 0. Where the estimator takes no such thing, as for an episode, a discard."""
    with suppress(ValueError, TypeError):
        outcomes = [read_outcome(estimator, trial, 0.0) for trial in event.trials]
        if not any(outcome.reward for outcome in outcomes):
            return event.then("reward", outcomes)
    return event.then("discard")


def warn_if_only_gains(known: Knowledge) -> bool:
    """Warn, and say so, if every reward is above 0 while many earlier decisions have none."""
    tally = known.tally
    skipped = tally.reached - tally.closed
    if tally.gains < _LEAST_GAINS or skipped < max(_LEAST_SKIPPED, tally.closed / 10):
        return False
    if getattr(known.estimator, "counts_unanswered", False):
        return False
    message = (
        f"all {tally.gains:,} rewards are above 0, and {skipped:,} earlier decisions have none. "
        "If those did not convert, this learner sees every arm convert at 100 %: report the "
        "zeros, or pass `window=` to settle them as 0"
    )
    warnings.warn(message, stacklevel=4)
    return True


def _listed(feedback: Any) -> Any:
    return feedback if hasattr(feedback, "__len__") and getattr(feedback, "ndim", None) != 0 else ()


def _if_of(event: Event | None, decision: Decision) -> Event | None:
    """The event, unless it is of another draw with the same key."""
    if event is None or event.trials[0].index != decision.choice.index:
        return None
    p = event.trials[0].probabilities
    return (
        event if p is None or p.item(decision.choice.index) == decision.choice.propensity else None
    )
