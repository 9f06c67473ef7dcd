"""A decision log, in the forms that off-policy evaluation tools read."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gapweight.client.documents import Document, json_line
from gapweight.client.estimators.base import numbers
from gapweight.client.records.log import Logged, PathLike, read_log
from gapweight.client.records.state import replacing
from gapweight.errors import InvalidValue
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.ids import Id


def export_dsjson(log: PathLike, out: PathLike, *, missing_reward: float | None = None) -> int:
    """Write Vowpal Wabbit's dsjson, and return the number of events.

    A decision with no reward is left out, unless `missing_reward` stands in for it.
    """
    if Path(out).exists() and Path(out).samefile(log):
        raise InvalidValue("`out` is the log itself; name another file")
    events = 0
    with replacing(out) as file:
        for logged, reward in _rewarded(log, missing_reward):
            file.write(json_line(_event(logged, reward)))
            events += 1
    return events


def export_bandit_feedback(log: PathLike, *, missing_reward: float | None = None) -> Document:
    """Open Bandit Pipeline's `bandit_feedback`, with `action_ids` to name its actions.

    Arms are matched by id, so they may come, go and change places within the log.
    """
    places: dict[Id, int] = {}
    columns, shares, contexts, actions, rewards = [], [], [], [], []
    for logged, reward in _rewarded(log, missing_reward):
        columns.append(np.array([places.setdefault(id, len(places)) for id in _ids(logged)]))
        shares.append(logged.decision.probabilities)
        contexts.append(np.ones(1) if logged.context is None else logged.context.ravel())
        actions.append(columns[-1][logged.decision.choice.index])
        rewards.append(reward)
    if not rewards:
        raise InvalidValue("the log has no decision with a reward")
    if len(set(map(len, contexts))) > 1:
        raise InvalidValue("`bandit_feedback` needs contexts of one size, and this log's differ")
    policy = np.zeros((len(rewards), len(places), 1))
    for row, column, share in zip(policy, columns, shares, strict=True):
        row[column, 0] = share
    return {
        "n_rounds": len(rewards),
        "n_actions": len(places),
        "action": np.array(actions),
        "position": np.zeros(len(rewards), int),
        "reward": np.array(rewards),
        "pscore": policy[np.arange(len(rewards)), actions, 0],
        "pi_b": policy,
        "context": np.array(contexts),
        "action_context": np.eye(len(places)),
        "action_ids": list(places),
    }


def _rewarded(log: PathLike, missing_reward: float | None) -> Iterator[tuple[Logged, float]]:
    if missing_reward is not None:
        missing_reward = float(numbers("missing_reward", missing_reward, 0))
    for logged in read_log(log):
        if "horizon" in logged.request["model"] or len(logged.decision.slate or ()) > 1:
            raise InvalidValue(
                "the exports hold one arm a decision, not an MDP's policy or a slate"
            )
        reward = missing_reward if logged.reward is None else logged.reward
        if reward is not None:
            yield logged, reward


def _ids(logged: Logged) -> list[Id]:
    return logged.request["model"].get("ids") or list(range(len(logged.decision.probabilities)))


def _event(logged: Logged, reward: float) -> Document:
    """`a` and `p` start with the action taken, and count from 1. `_multi` keeps our order."""
    decision, context = logged.decision, logged.context
    chosen, p = decision.choice.index, decision.probabilities
    order = [chosen, *(a for a in range(len(p)) if a != chosen)]
    arms: list[Document] = [{"arm": _name(id)} for id in _ids(logged)]
    shared: Document = {"context": {"constant": 1}}
    if context is not None and context.ndim == 1:
        shared["context"] |= _features(context)
    elif context is not None:
        for arm, row in zip(arms, context, strict=True):
            arm["features"] = _features(row)
    return {
        "_label_cost": -reward,
        "_label_probability": decision.choice.propensity,
        "_label_Action": chosen + 1,
        "_labelIndex": chosen,
        "Timestamp": logged.time,
        "Version": "1",
        "EventId": decision.key,
        "a": [a + 1 for a in order],
        "c": shared | {"_multi": arms},
        "p": p[order],
    }


def _name(id: Id) -> dict[str, str]:
    """A number would be read as a quantity, so it goes as text, apart from the id "1"."""
    return {"id": id} if isinstance(id, str) else {"number": str(id)}


def _features(row: Floats) -> dict[str, float]:
    return {f"x{position}": value for position, value in enumerate(row.tolist()) if value}
