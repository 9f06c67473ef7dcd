"""The Estimation-to-Decisions loop: estimate, decide, observe."""

import time
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from datetime import timedelta
from numbers import Integral
from typing import Any, Self, Unpack

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Estimator
from gapweight.client.http.clients import Client
from gapweight.client.learner import arms, rewards, sticky
from gapweight.client.learner.options import Options, overlaid, read_options, read_window
from gapweight.client.learner.past import Past, context_for
from gapweight.client.learner.recovery import open_state
from gapweight.client.learner.replica import Replica
from gapweight.client.learner.splits import solved
from gapweight.client.records.events import decided
from gapweight.client.records.log import Source, paths_of
from gapweight.client.records.log_files import LogFiles
from gapweight.client.records.state import pack, unpack, write_state
from gapweight.client.records.writer import DecisionLog, PathLike
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Decision

_METHODS = ("request", "read", "observe", "state", "restore")


class Learner:
    """Decides from an estimator's model, and passes it the rewards. Larger rewards are better.

    Threads may share a learner, and take turns. A call that fails changes nothing.

    Args:
        estimator: Turns rewards into a model.
        seed: Fixes the keys, and so the draws. By default they are random.
        client: Solves on a service. By default the solves are in process, with the same results.
        log: Takes a line for each decision and reward.
        store: A database, as `sqlite:///path` or `postgresql://…`. Every learner with this store
            and `name` is the same learner.
        name: Tells this learner from others in the store.
        window: The seconds after which a decision with no reward is settled as 0.
        options: Sent with every request.
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        seed: int | None = None,
        client: Client | None = None,
        log: DecisionLog | None = None,
        store: str | None = None,
        name: str | None = None,
        window: float | timedelta | None = None,
        **options: Unpack[Options],
    ) -> None:
        if isinstance(estimator, type) or not all(hasattr(estimator, each) for each in _METHODS):
            message = (
                f"must be an estimator, as in CountEstimator(arms=3), with {', '.join(_METHODS)}"
            )
            raise InvalidRequest.at(("estimator",), message)
        if not (seed is None or isinstance(seed, Integral)):
            raise InvalidRequest.at(("seed",), "must be a whole number")
        if not (client is None or isinstance(client, Client)):
            raise InvalidRequest.at(("client",), "must be a `Client`, as in Client(url)")
        if not (log is None or isinstance(log, DecisionLog)):
            raise InvalidRequest.at(("log",), "must be a `DecisionLog`, as in DecisionLog(path)")
        self.client, self._options, self._warned = client, read_options(options), False
        self._replica = Replica(estimator, seed, log, read_window(window))
        self._replica.join(store, name)

    @property
    def estimator(self) -> Any:
        """The one given, with all that this learner has been told."""
        return self._replica.current().estimator

    @property
    def rounds(self) -> int:
        """The number of decisions made."""
        return self._replica.current().rounds

    @property
    def pending(self) -> list[str]:
        """The keys of the decisions that are waiting for a reward, oldest first."""
        with self._replica.lock.get():
            self._replica.sync()
            known = self._replica.knowledge
            return [event.key for event in known.ledger.pending(known.position)]

    @property
    def log(self) -> DecisionLog | None:
        """Set it to begin a new file."""
        return self._replica.author.log

    @log.setter
    def log(self, log: DecisionLog | None) -> None:
        with self._replica.lock.get():
            self._replica.author.log = log

    def decide(
        self,
        context: Any = None,
        *,
        key: str | None = None,
        ids: Sequence[Id] | None = None,
        **options: Unpack[Options],
    ) -> Decision:
        """The next decision, or the one that `key` already has.

        Args:
            context: The visitor's features, or a row of features for each action.
            key: Names the decision. It keeps it while that is pending, and in a store for good,
                unless its arm is no longer available.
            ids: Names the rows of a context of action features.
            options: Lie over the learner's, for this decision.
        """
        replica = self._replica
        known = replica.knowledge
        features = None if context is None else context_for(known.estimator, context)
        if not (key is None or isinstance(key, str)):
            raise InvalidRequest.at(("key",), "must be text")
        if ids is not None:
            ids = arms.read_row_ids(ids, features)
        settings = overlaid(self._options, read_options(options)) if options else self._options
        with replica.lock.get():
            replica.ready()
            while True:
                last = None if key is None else known.ledger.latest(key)
                keeps = last if replica.place or (last and last.type == "decision") else None
                if keeps and (first := sticky.kept(known, keeps, features, ids, settings)):
                    return first
                name = replica.new_key() if key is None else key
                if replica.holds_splits and features is None and not options:
                    asked = replica.from_held_split(self.client, name, settings)
                else:
                    asked = solved(known, self.client, features, name, ids, settings)
                events = [last.then("discard")] if last and last.type == "decision" else []
                step = last.step + 1 + len(events) if last else 0
                id, decision = replica.author.new_id(), asked[1]
                events.append(decided(id, time.time(), decision, features, known.rounds, step))
                if replica.record(events, asked):
                    return decision
                if key is None:
                    replica.own_keys()

    def update(self, decision: Decision | str, reward: Any) -> None:
        """Report what came of a decision. Each takes one reward.

        Args:
            decision: As itself, or by its key.
            reward: A number, one for each slot of a slate, or whatever the estimator takes.

        Raises:
            DuplicateReward: It already has one.
        """
        self._answer([(decision, reward)], "reward")

    def update_batch(
        self, rewards: Iterable[tuple[Decision | str, Any]] | Mapping[str, Any]
    ) -> None:
        """`update` for each pair in order. If any is refused, none is learned."""
        self._answer(list(rewards.items() if isinstance(rewards, Mapping) else rewards), "reward")

    def revise(self, key: Decision | str, reward: Any) -> None:
        """Like `update`, but it replaces any reward so far, as when a conversion follows a 0."""
        self._answer([(key, reward)], "revise")

    def discard(self, decision: Decision | str) -> None:
        """Forget a decision whose reward is lost. A visitor who did not click is a reward of 0."""
        self._answer([(decision, None)], "discard")

    def learn(
        self,
        table: Any,
        *,
        arm: str = "arm",
        reward: str = "reward",
        features: Sequence[str] | None = None,
        missing_reward: float | None = None,
    ) -> int:
        """Learn from decisions made elsewhere. If any row is refused, none is learned.

        Args:
            table: A row for each decision: a data frame, a dict of columns, a list of dicts, or a
                log. A column `period` labels the stretches over which the split stood still.
            arm: The column of the arm played. Action features need none.
            reward: The column of rewards.
            features: The columns of the context. By default the column `context`, or else all the
                others but `period`, `key`, `propensity` and `probability`.
            missing_reward: Stands in for a reward that is missing.

        Returns:
            How many rewards were learned: 0 if a store has learned this very table before.
        """
        replica = self._replica
        with replica.lock.get():
            replica.ready()
            past = Past(replica.knowledge.estimator, arm, reward, features, missing_reward)
            events = past.events(table)
            return sum(len(e.trials) for e in events) if events and replica.publish(events) else 0

    def add_arm(self, arm: Id) -> None:
        """Add an arm, or bring back a retired one. Where arms are numbered, give the next."""
        with self._replica.lock.get():
            self._replica.sync()
            if event := arms.adding(self.estimator, self._replica.knowledge.retired, arm):
                self._replica.publish([event])

    def retire_arm(self, arm: Id) -> None:
        """Exclude an arm from every decision. It keeps its place, and still takes late rewards."""
        with self._replica.lock.get():
            self._replica.sync()
            if event := arms.retiring(self.estimator, self._replica.knowledge.retired, arm):
                self._replica.publish([event])

    def sync(self) -> None:
        """Catch up with the other replicas, and settle what `window` has closed. Calls do too."""
        with self._replica.lock.get():
            self._replica.sync()

    def save(self, path: PathLike) -> None:
        """Write the state, pending decisions included. A crash leaves the old file or the new."""
        with self._replica.lock.get():
            write_state(path, self._packed())

    @classmethod
    def load(
        cls,
        path: PathLike,
        estimator: Estimator | None = None,
        *,
        client: Client | None = None,
        log: Source | None = None,
        store: str | None = None,
        name: str | None = None,
        window: float | timedelta | None = None,
    ) -> Self:
        """The learner that was saved, brought up to date with whatever it has logged since.

        Args:
            path: The file that `save` wrote.
            estimator: The file holds no code, so pass a `SklearnEstimator`, or one of your own,
                built as it was at first.
            client: As for a new learner.
            log: A log to recover from, or several in the order written. If the last is a
                `DecisionLog`, the learner goes on writing to it.
            store: Moves the learner into this store. Once it is there, this only joins it.
            name: As for a new learner.
            window: Replaces the one saved.
        """
        state, estimator = open_state(path, estimator)
        paths = [] if log is None else paths_of(log)
        last = log[-1] if isinstance(log, list | tuple) and log else log
        learner = cls(
            estimator,
            client=client,
            log=last if isinstance(last, DecisionLog) else None,
            window=state["window"] if window is None else window,
            **state["options"],
        )
        learner._replica.resume(state, LogFiles(paths))
        learner._replica.join(store, name)
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy decides alike, and logs as itself. The copy of a replica is another replica."""
        replica = self._replica
        with replica.lock.get():
            state = None if replica.place else self._packed()
            estimator = deepcopy(self.estimator)
        store, name = replica.place or (None, None)
        shared = {"client": self.client, "log": self.log, "store": store, "name": name}
        return self._copied, (estimator, shared | {"window": replica.window} | self._options, state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._copied(*self.__reduce__()[1])

    @classmethod
    def _copied(cls, estimator: Estimator, arguments: Document, state: bytes | None) -> Self:
        learner = cls(estimator, **arguments)
        if state is not None:
            learner._replica.resume(unpack(state), ())
        return learner

    def _packed(self) -> bytes:
        self._replica.sync()
        return pack(self._replica.saved() | {"options": self._options})

    def _answer(self, pairs: Sequence[tuple[Decision | str, Any]], how: rewards.How) -> None:
        replica = self._replica
        known = replica.knowledge
        with replica.lock.get():
            replica.ready()
            while events := rewards.answers(known, pairs, how, replica.settled_if_due):
                if replica.record(events):
                    break
            if known.tally.gains > 0 and not (self._warned or replica.window):
                self._warned = rewards.warn_if_only_gains(known)
