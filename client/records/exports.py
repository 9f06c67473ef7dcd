"""A decision log, in the forms that off-policy evaluation tools read."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gapweight.client.documents import Document, json_line
from gapweight.client.estimators.base import MOST_NUMBERS
from gapweight.client.estimators.contexts import has_action_rows
from gapweight.client.records.log import Logged, Source, choices, files_of, rewarded
from gapweight.client.records.state import replacing
from gapweight.client.records.writer import PathLike
from gapweight.errors import InvalidValue
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.ids import Id

# Vowpal Wabbit reads a space, ":" and "|" as "_", and skips a name that starts with "_".
_NOT_ITSELF = re.compile(r"[\x00-\x20:|%]|^_")


def export_dsjson(
    log: Source, out: PathLike, *, name: str | None = None, missing_reward: float | None = None
) -> int:
    """Write Vowpal Wabbit's dsjson, and return the number of events.

    Args:
        log: A log, a list of logs, or the URL of a store.
        out: The file to write.
        name: The learner's name, in a store that holds several.
        missing_reward: Stands in where a decision has no reward. By default those are left out.
    """
    if Path(out).exists() and any(map(Path(out).samefile, files_of(log))):
        raise InvalidValue("`out` is the log itself; name another file")
    events = 0
    with replacing(out) as file:
        for logged, rewards in _by_slot(log, name, missing_reward):
            if len(rewards) == 1:  # Vowpal Wabbit needs each kind of label in its own place.
                file.write(json_line(_label(logged, rewards[0]) | _event(logged)))
            else:
                file.write(json_line(_event(logged) | _slate_label(logged, rewards)))
            events += 1
    return events


def export_bandit_feedback(
    log: Source, *, name: str | None = None, missing_reward: float | None = None
) -> Document:
    """Open Bandit Pipeline's `bandit_feedback`, with `action_ids` and `context_names`.

    Arms are matched by id, so they may come, go and change places within the log. The arguments
    are those of `export_dsjson`.
    """
    places: dict[Id, int] = {}
    columns, shares, contexts, actions, rewards = [], [], [], [], []
    for logged, slots in _by_slot(log, name, missing_reward):
        if len(slots) > 1:
            raise InvalidValue(
                "`bandit_feedback` holds one arm a decision; export slates as dsjson"
            )
        columns.append(np.array([places.setdefault(id, len(places)) for id in logged.ids]))
        shares.append(logged.decision.probabilities)
        contexts.append(_flat(logged))
        actions.append(columns[-1][logged.decision.choice.index])
        rewards.append(slots[0])
    if not rewards:
        raise InvalidValue("the log has no decision with a reward")
    policy = np.zeros((len(rewards), len(places), 1))
    for row, column, share in zip(policy, columns, shares, strict=True):
        row[column, 0] = share
    matrix, names = _matrix(contexts)
    return {
        "n_rounds": len(rewards),
        "n_actions": len(places),
        "action": np.array(actions),
        "position": np.zeros(len(rewards), int),
        "reward": np.array(rewards),
        "pscore": policy[np.arange(len(rewards)), actions, 0],
        "pi_b": policy,
        "context": matrix,
        "context_names": names,
        "action_context": np.eye(len(places)),
        "action_ids": list(places),
    }


def _by_slot(
    log: Source, name: str | None, missing_reward: float | None
) -> Iterator[tuple[Logged, list[float]]]:
    """Rewards, of which more is better, whatever the request's `objective`."""
    for logged, reward in rewarded(log, name=name, missing_reward=missing_reward):
        if "horizon" in logged.request["model"]:
            raise InvalidValue("the exports hold arms, not an MDP's policy")
        slots = len(choices(logged.decision))
        rewards = logged.rewards or [reward / slots] * slots
        if len(rewards) != slots or (slots > 1 and logged.reward and not logged.rewards):
            key = logged.decision.key
            raise InvalidValue(f"the decision {key!r} needs one reward for each slot of its slate")
        yield logged, [logged.sign * each for each in rewards]


def _label(logged: Logged, reward: float) -> Document:
    """`a` and `p` start with the action taken, and count from 1. `_multi` keeps our order."""
    choice, p = logged.decision.choice, logged.decision.probabilities
    order = [choice.index, *(a for a in range(len(p)) if a != choice.index)]
    return {
        "_label_cost": -reward,
        "_label_probability": choice.propensity,
        "_label_Action": choice.index + 1,
        "_labelIndex": choice.index,
        "a": [a + 1 for a in order],
        "p": p[order],
    }


def _slate_label(logged: Logged, rewards: Sequence[float]) -> Document:
    """For `--ccb_explore_adf`, whose actions count from 0. Each slot lists only the one taken."""
    outcomes = [
        {"_label_cost": -reward, "_a": [choice.index], "_p": [choice.propensity]}
        for choice, reward in zip(choices(logged.decision), rewards, strict=True)
    ]
    return {"_outcomes": outcomes}


def _event(logged: Logged) -> Document:
    context: Any = logged.context
    arms: list[Document] = [{"arm": _name(id)} for id in logged.ids]
    shared: Document = {"context": {"constant": 1}}
    if has_action_rows(context):
        for arm, row in zip(arms, context, strict=True):
            arm["features"] = _features(row)
    elif context is not None:
        shared["context"] |= _features(context)
    shared["_multi"] = arms
    if len(slate := choices(logged.decision)) > 1:
        shared["_slots"] = [{"slot": {"number": str(slot)}} for slot in range(len(slate))]
    return {"Timestamp": logged.time, "Version": "1", "EventId": logged.decision.key, "c": shared}


def _name(id: Id) -> dict[str, str]:
    """A number would be read as a quantity, so it goes as text, apart from the id "1"."""
    return {"id": _escaped(id)} if isinstance(id, str) else {"number": str(id)}


def _features(row: Any) -> Document:
    if not isinstance(row, dict):
        return {f"x{position}": value for position, value in enumerate(row.tolist()) if value}
    return {
        _escaped(name): _escaped(value) if isinstance(value, str) else value
        for name, value in row.items()
        if value is not None
    }


def _escaped(text: str) -> str:
    return _NOT_ITSELF.sub(lambda found: f"%{ord(found[0]):02X}", text)


def _flat(logged: Logged) -> Floats | dict[str, float]:
    """Named features as `name` or `name=category`, after the id of any action that they are of."""
    context = logged.context
    if context is None or isinstance(context, np.ndarray):
        return np.ones(1) if context is None else context.ravel()
    rows = (
        [("", context)]
        if isinstance(context, dict)
        else [(f"{id}.", row) for id, row in zip(logged.ids, context, strict=True)]
    )
    return dict(
        (f"{action}{name}={value}", 1.0) if isinstance(value, str) else (action + name, value)
        for action, row in rows
        for name, value in row.items()
        if value is not None
    )


def _matrix(contexts: list[Any]) -> tuple[Floats, list[str] | None]:
    """The contexts as rows, and the columns' names if they have any. What is missing is 0."""
    if not all(isinstance(context, dict) for context in contexts):
        if len({-1 if isinstance(each, dict) else len(each) for each in contexts}) > 1:
            message = "`bandit_feedback` needs contexts of one size, and this log's differ"
            raise InvalidValue(message)
        return np.array(contexts), None
    names = list(dict.fromkeys(name for context in contexts for name in context))
    if len(names) * len(contexts) > MOST_NUMBERS:
        raise InvalidValue(
            f"`bandit_feedback` is dense, and {len(contexts):,} contexts by {len(names):,} "
            f"features and categories are over the limit of {MOST_NUMBERS:,} numbers"
        )
    column, matrix = (
        {name: j for j, name in enumerate(names)},
        np.zeros((len(contexts), len(names))),
    )
    for row, context in zip(matrix, contexts, strict=True):
        row[[column[name] for name in context]] = list(context.values())
    return matrix, names
