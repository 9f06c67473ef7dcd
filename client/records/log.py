"""The decisions of a log or a store, each joined to its reward."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from gapweight.api import decide
from gapweight.client.documents import Document
from gapweight.client.estimators.base import numbers
from gapweight.client.estimators.contexts import Context, read_context
from gapweight.client.http.clients import Client
from gapweight.client.records.log_files import LogFiles
from gapweight.client.records.store.database import is_url
from gapweight.client.records.store.ledger import stored_lines
from gapweight.client.records.writer import DecisionLog, PathLike
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Choice, Decision
from gapweight.version import __version__

Source = PathLike | DecisionLog | Sequence[PathLike | DecisionLog]
"""A log, several in the order written, or the URL of a store."""

_ROUND_OFF = 1e-6  # Another processor may end an iterative solve a step sooner or later.


@dataclass(frozen=True, slots=True)
class Logged:
    """A decision as it was logged, joined to its reward."""

    time: str
    request: Document
    """The keywords of `decide`, with the key."""
    decision: Decision
    context: Context | None
    reward: float | None
    """As last revised. For a slate, the sum. Under `minimize`, a cost."""
    rewards: tuple[float, ...] | None = None
    """One for each slot, where a slate's were given apart."""
    observation: Any = None
    """An episode's steps [n][4], or an outcome's index."""

    @property
    def ids(self) -> list[Id]:
        """The id of each probability, or its index where there are no ids."""
        given = self.decision.ids or self.request["model"].get("ids")
        return given or list(range(len(self.decision.probabilities)))

    @property
    def sign(self) -> int:
        """-1 where `reward` is a cost, and otherwise 1."""
        return -1 if self.request.get("objective") == "minimize" else 1

    def replay(self, client: Client | None = None) -> Decision:
        """Solve and draw again, in process or on a service."""
        return client.decide(**self.request) if client else decide(**self.request)


def read_log(log: Source, *, name: str | None = None) -> Iterator[Logged]:
    """Every decision in order, with any reward. Only keys and rewards stay in memory.

    Args:
        log: A log, a list of logs in the order written, or the URL of a store.
        name: The learner's name, in a store that holds several.
    """
    lines = _opened(log, name)
    rewards: dict[str, tuple[Any, ...]] = {}
    for line in lines:
        if line["type"] in ("reward", "revise"):
            earlier = None if "run" in line else rewards.get(line["of"])
            rewards[line["of"]] = _reward(line, *earlier[:2]) if earlier else _reward(line)
    for line in lines:
        if line["type"] == "decision":
            decision = Decision.model_validate(line["decision"])
            context, reward = read_context(line["context"]), rewards.get(line["id"], (None,))
            yield Logged(line["time"], line["request"], decision, context, *reward)


def rewarded(
    log: Source, *, name: str | None = None, missing_reward: float | None = None
) -> Iterator[tuple[Logged, float]]:
    """Each decision that has a reward, or that takes `missing_reward` in each slot, with it."""
    if missing_reward is not None:
        missing_reward = float(numbers("missing_reward", missing_reward, 0))
    for logged in read_log(log, name=name):
        if logged.reward is not None:
            yield logged, logged.reward
        elif missing_reward is not None:
            yield logged, missing_reward * len(choices(logged.decision))


def replay(log: Source, client: Client | None = None, *, name: str | None = None) -> list[str]:
    """Solve every logged request again. Returns the keys whose draw or propensity differs.

    Where another release made those decisions, a warning says which.

    Args:
        log: As for `read_log`.
        client: Solves on a service. By default the solves are in process.
        name: As for `read_log`.
    """
    keys, releases = [], set()
    for logged in read_log(log, name=name):
        try:
            again = logged.replay(client)
        except InvalidRequest:
            again = None
        if again is None or not _same_draw(logged.decision, again):
            keys.append(logged.decision.key)
            releases |= {logged.decision.version} - {again.version if again else __version__}
    if releases:
        message = (
            f"decisions that differ were made by release {', '.join(sorted(releases))}, whose "
            "rules may differ; replay them with that release"
        )
        warnings.warn(message, stacklevel=2)
    return keys


def choices(decision: Decision) -> list[Choice]:
    return decision.slate or [decision.choice]


def paths_of(log: Source) -> list[PathLike]:
    listed: Sequence[Any] = log if isinstance(log, list | tuple) else [log]
    paths = [each.path if isinstance(each, DecisionLog) else each for each in listed]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InvalidRequest.at(("log",), "must be a path, a `DecisionLog`, or a list of them")
    return paths


def files_of(log: Source) -> list[PathLike]:
    """The files that hold a log or a store, where there are any."""
    if isinstance(log, str) and is_url(log):
        return [log.partition(":///")[2]] if log.startswith("sqlite") else []
    return paths_of(log)


def _opened(log: Source, name: str | None) -> Iterable[Document]:
    if isinstance(log, str) and is_url(log):
        return stored_lines(log, name)
    if name is not None:
        raise InvalidValue("`name` picks a learner in a store; `log` is not a store's URL")
    return LogFiles(paths_of(log))


def _reward(
    line: Document, total: float = 0.0, slots: tuple[float, ...] | None = None
) -> tuple[Any, ...]:
    """The last three fields of `Logged`, added to any earlier reward."""
    if "rewards" in line:
        slots = tuple(map(sum, zip_longest(slots or (), line["rewards"], fillvalue=0.0)))
    observation = line.get("observation")
    if isinstance(observation, list) and observation and isinstance(observation[0], list):
        observation = _table(observation)
    return total + line["reward"], slots, observation


def _table(rows: list[Any]) -> Any:
    """Steps as an array. An estimator of the user's own may have logged any other rows."""
    try:
        return np.array(rows, float)
    except (TypeError, ValueError):
        return rows


def _same_draw(first: Decision, second: Decision) -> bool:
    return all(
        one.index == other.index
        and np.array_equal(np.asarray(one.policy), np.asarray(other.policy))
        and _near(one.propensity, other.propensity)
        and _near(one.action_probabilities, other.action_probabilities)
        for one, other in zip(choices(first), choices(second), strict=True)
    )


def _near(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return one is other
    return np.allclose(one, other, _ROUND_OFF, _ROUND_OFF**1.5)
