"""The Estimation-to-Decisions loop: estimate, decide, observe."""

import secrets
import threading
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from gapweight.api import decide
from gapweight.client.documents import Document, plain
from gapweight.client.estimators.base import Estimator, Outcome, Trial, numbers
from gapweight.client.estimators.counts import CountEstimator
from gapweight.client.estimators.ridge import RidgeEstimator
from gapweight.client.estimators.tabular import TabularEstimator
from gapweight.client.estimators.vovk import VovkEstimator
from gapweight.client.http.clients import Client
from gapweight.client.records.log import (
    DecisionLog,
    PathLike,
    decision_line,
    read_lines,
    reward_line,
)
from gapweight.client.records.state import encode_state, read_state, replacing
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Guardrails
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Decision

_REBUILT = {
    each.__name__: each
    for each in (CountEstimator, RidgeEstimator, TabularEstimator, VovkEstimator)
}


class Options(TypedDict, total=False):
    """The fields of a request that the caller of a `Learner` may set."""

    gamma: float | None
    regret_budget: float | None
    guardrails: Guardrails | Mapping[str, Any] | None
    strategy: str | None
    solver: str | None
    include: Sequence[str] | None


class Learner:
    """Decides from an estimator's model, and passes it the rewards. Larger rewards are better.

    Decisions are solved in process, or by `client`, with the same results. `seed` fixes the keys,
    and so the draws. `options` go in every request. Threads may share a learner, and take turns.
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        seed: int | None = None,
        client: Client | None = None,
        log: DecisionLog | None = None,
        **options: Unpack[Options],
    ) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "request"):
            message = "must be an estimator, as in CountEstimator(arms=3)"
            raise InvalidRequest.at(("estimator",), message)
        if not (seed is None or isinstance(seed, Integral)):
            raise InvalidRequest.at(("seed",), "must be a whole number")
        if not (client is None or isinstance(client, Client)):
            raise InvalidRequest.at(("client",), "must be a `Client`, as in Client(url)")
        if not (log is None or isinstance(log, DecisionLog)):
            raise InvalidRequest.at(("log",), "must be a `DecisionLog`, as in DecisionLog(path)")
        self.estimator, self.client, self.log = estimator, client, log
        self.rounds = 0
        """The number of decisions made."""
        self._options = _read_options(options)
        self._run = secrets.token_hex(8)  # Tells this learner's lines from others in a log.
        self._prefix = self._run if seed is None else str(seed)
        self._events = 0
        self._pending: dict[str, Trial] = {}
        self._lock = threading.Lock()

    @property
    def pending(self) -> list[str]:
        """The keys of the decisions that are waiting for a reward, oldest first."""
        with self._lock:
            return list(self._pending)

    def decide(
        self,
        context: ArrayLike | None = None,
        *,
        key: str | None = None,
        ids: Sequence[Id] | None = None,
        **options: Unpack[Options],
    ) -> Decision:
        """The next decision. A call that fails changes nothing.

        A `key` of your own must be new. `ids` names the rows of a context of action features.
        """
        features = None if context is None else numbers("context", context, 1, 2)
        if not (key is None or isinstance(key, str)):
            raise InvalidRequest.at(("key",), "must be text")
        if ids is not None and (features is None or features.ndim == 1):
            message = (
                "names the rows of a [K][d] context; give fixed arms their ids in the estimator"
            )
            raise InvalidRequest.at(("ids",), message, "not_applicable")
        own = _read_options(options)
        with self._lock:
            key = f"{self._prefix}/{self.rounds}" if key is None else key
            if key in self._pending:
                message = "belongs to a decision that is still waiting for its reward"
                raise InvalidRequest.at(("key",), message)
            request = self.estimator.request(features, key)
            if ids is not None:
                request["model"] = plain(request["model"]) | {"ids": ids}
            request = _overlaid(_overlaid(request, self._options), own) | {"key": key}
            decision = self.client.decide(**request) if self.client else decide(**request)
            self._record(decision_line(request, decision, features) if self.log else {})
            self._open(key, Trial(features, decision.choice.index, decision.probabilities.copy()))
        return decision

    def update(self, decision: Decision | str, reward: Any) -> None:
        """Report what came of a decision, given as itself or by its key. Each takes one reward."""
        self.update_batch([(decision, reward)])

    def update_batch(
        self, rewards: Iterable[tuple[Decision | str, Any]] | Mapping[str, Any]
    ) -> None:
        """`update` for each pair in order. If any is refused, none is learned.

        If the log cannot be written, the pairs not yet learned are those still `pending`.
        """
        pairs = list(rewards.items() if isinstance(rewards, Mapping) else rewards)
        with self._lock:
            outcomes: dict[str, Outcome] = {}
            for position, (decision, reward) in enumerate(pairs):
                try:
                    key = self._waiting(decision)
                    if key in outcomes:
                        raise InvalidRequest.at(("decision",), "is in this batch twice")
                    outcomes[key] = self.estimator.read(self._pending[key], reward)
                except InvalidRequest as error:
                    if len(pairs) > 1:
                        error.detail[0]["loc"][1:1] = "rewards", position
                    raise
            for key, outcome in outcomes.items():
                self._record(reward_line(key, *outcome))
                self.estimator.observe(self._pending.pop(key), outcome)

    def discard(self, decision: Decision | str) -> None:
        """Stop waiting for a reward that is lost. A visitor who did not click is a reward of 0."""
        with self._lock:
            key = self._waiting(decision)
            self._record({"type": "discard", "key": key})
            del self._pending[key]

    def save(self, path: PathLike) -> None:
        """Write the state, pending decisions included. A crash leaves the old file or the new."""
        with self._lock, replacing(path) as file:
            state = {
                "estimator": type(self.estimator).__name__,
                "learned": self.estimator.state(),
                "options": self._options,
                "run": self._run,
                "prefix": self._prefix,
                "rounds": self.rounds,
                "events": self._events,
                "pending": [[key, *trial] for key, trial in self._pending.items()],
            }
            file.write(encode_state(state))

    @classmethod
    def load(
        cls,
        path: PathLike,
        estimator: Estimator | None = None,
        *,
        client: Client | None = None,
        log: DecisionLog | None = None,
    ) -> Self:
        """The learner that was saved, brought up to date with whatever it wrote to `log` since.

        The file holds no code, so a `SklearnEstimator` or an estimator of your own must be passed
        in, built as it was at first.
        """
        state = read_state(path)
        name = state["estimator"]
        if estimator is None and name in _REBUILT:
            estimator = _REBUILT[name](**state["learned"]["settings"])
        if estimator is None or type(estimator).__name__ != name:
            raise InvalidValue(f"pass a new {name!r} as `estimator`, built as the saved one was")
        estimator.restore(state["learned"])
        learner = cls(estimator, client=client, log=log, **state["options"])
        learner._run, learner._prefix = state["run"], state["prefix"]
        learner.rounds, learner._events = state["rounds"], state["events"]
        learner._pending = {key: Trial(*trial) for key, *trial in state["pending"]}
        for line in read_lines(log.path) if log else ():
            if line.get("run") == learner._run and line["event"] >= state["events"]:
                learner._redo(line)
        return learner

    def _open(self, key: str, trial: Trial) -> None:
        self._pending[key] = trial
        self.rounds += 1

    def _waiting(self, decision: Decision | str) -> str:
        """The key of a decision that is pending here."""
        if not isinstance(decision, Decision | str):
            raise InvalidRequest.at(("decision",), "must be a `Decision`, or its key")
        key = decision if isinstance(decision, str) else decision.key
        trial = self._pending.get(key)
        if trial is None or not (isinstance(decision, str) or _is_of(trial, decision)):
            message = "was already updated or discarded, or was not made by this learner"
            raise InvalidRequest.at(("decision",), message)
        return key

    def _record(self, line: Document) -> None:
        """Called before the state changes, so that the log never lacks what the state holds."""
        if self.log:
            self.log.append({"run": self._run, "event": self._events} | line)
        self._events += 1

    def _redo(self, line: Document) -> None:
        if line["event"] != self._events:
            raise InvalidValue(
                f"the log has event {line['event']} of this learner where {self._events} is due; "
                "save whenever you start a new log, and run only one copy of a learner"
            )
        self._events += 1
        key = line["key"]
        if line["type"] == "decision":
            context = None if line["context"] is None else np.array(line["context"], float)
            decision = Decision.model_validate(line["decision"])
            self._open(key, Trial(context, decision.choice.index, decision.probabilities))
            return
        trial = self._pending.pop(key)
        if line["type"] == "reward":
            feedback = line["reward"] if line["observation"] is None else line["observation"]
            self.estimator.observe(trial, self.estimator.read(trial, feedback))


def _is_of(trial: Trial, decision: Decision) -> bool:
    choice = decision.choice
    return choice.index == trial.index and choice.propensity == trial.probabilities[trial.index]


def _read_options(options: Mapping[str, Any]) -> Document:
    for name in options.keys() - Options.__optional_keys__:
        advice = (
            "negate costs" if name == "objective" else f"use {', '.join(Options.__annotations__)}"
        )
        raise InvalidRequest.at((name,), f"is not an option of a learner; {advice}")
    return {name: plain(value) for name, value in options.items() if value is not None}


def _overlaid(request: Document, options: Document) -> Document:
    """Either way to set the scale replaces the other. Guardrails are replaced one at a time."""
    merged = request | options
    for given, other in (("gamma", "regret_budget"), ("regret_budget", "gamma")):
        if given in options and other not in options:
            merged.pop(other, None)
    if all(isinstance(each.get("guardrails"), dict) for each in (request, options)):
        rails = {name: rail for name, rail in options["guardrails"].items() if rail is not None}
        merged["guardrails"] = request["guardrails"] | rails
    return merged
