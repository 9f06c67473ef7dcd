"""Any scikit-learn regressor or classifier as the estimator of a contextual bandit."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gapweight.client.documents import Document, json_line
from gapweight.client.estimators.base import CountOrIds, Outcome, Trial, whole
from gapweight.client.estimators.contexts import Context, read_context
from gapweight.client.estimators.contextual import Contextual
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.ids import Id
from gapweight.solvers.regression import box

if TYPE_CHECKING:
    from gapweight.client.estimators.sklearn_model import Fitted, Rows

ROWS = 50_000
"""The latest rows that fits use, shared among the arms. Each has at least a tenth of this."""

_LONGEST_WAIT = 2048
_MEMORY = 0.998  # What a round leaves of the past, in weighing a fitted model against its clones.


@dataclass
class _History:
    """One model's data, and what it takes to train it again exactly."""

    most: int
    rows: "Rows" = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    tried: int = 0
    fitted: int = 0
    """The model's counts of rewards at the last attempt to fit, and at the last that succeeded."""
    columns: Document | None = None
    revisions: list[Any] = field(default_factory=list)
    """[row, old reward, new reward], which wait for the next fit."""


class SklearnEstimator(Contextual):
    """Predictions from clones of a scikit-learn model: one for each arm, or one over action rows.

    The state is the data, so restoring it trains the models again. A fit that fails, as some do on
    few rows, warns and leaves the model as it was.

    Args:
        regressor: A regressor, a classifier with probabilities, or a pipeline that ends in either.
            If it is already fitted, its predictions count for as long as they beat its clones'.
        arms: Their number or ids, where a context is one row. Leave it out where a context has a
            row for each action.
        dimension: The length of a row of unnamed features. By default, that of the first.
        refit: Fit afresh on a schedule, even if the model has `partial_fit`.
        warmup: The rewards before a model's first fit. Until then its arm ties with the best.
    """

    learned: ClassVar = ("arms", "counts", "squared_error", "scored", "reach", "contest")

    def __init__(
        self,
        regressor: Any,
        *,
        arms: CountOrIds | None = None,
        dimension: int | None = None,
        refit: bool = False,
        warmup: int = 8,
    ) -> None:
        from gapweight.client.estimators.sklearn_model import Template

        self._template = Template(regressor)
        super().__init__(arms, dimension)
        self._given, self._warmup = self._template.as_fitted(), whole("warmup", warmup)
        self._online = self._template.online and not refit
        own = {"regressor": type(regressor).__name__, "refit": not self._online}
        self.settings |= own | {"warmup": self._warmup}
        self._histories = [self._history() for _ in range(self.size)]
        self._fits: list[Fitted | None] = [None] * self.size
        self.squared_error, self.scored = 0.0, 0
        self.reach = [math.inf, -math.inf]
        """The least and the most that a reward has been."""
        self.contest = [0.0, 0.0]
        """The sums that regress a clone's errors on the fitted model's lead over it."""

    @property
    def models(self) -> list[Any]:
        """The fitted clones, or None where there are too few rewards."""
        return [fit and fit.model for fit in self._fits]

    def predict(self, context: Any) -> Floats:
        """[K]: each arm's mean reward in this context, which may be anything `decide` takes."""
        return self._predict(read_context(context, self.arms is not None))[0]

    def request(self, context: Context | None, key: str) -> Document:
        (means, variances), deviation = self._predict(context), self._deviation()
        counts = np.resize(self.counts, len(means))
        if variances is not None:
            leverages = variances / deviation**2 + 1 / np.maximum(counts, 1)
            return self._boxed(np.array([means, leverages, 0 * means]), deviation)
        if self.rewards.others:
            means = np.where(
                counts < box.least_tries(len(means), float(self.seen)), means.max(), means
            )
        gamma = box.scale(len(means), float(self.seen), deviation)
        return {"model": self._bandit(means), "gamma": gamma}

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        outcome = super().read(trial, feedback)
        if self._template.classifies and not outcome.reward.is_integer():
            message = "must be a whole number, such as 0 or 1, for a classifier; use a regressor"
            raise InvalidRequest.at(("reward",), message)
        return outcome

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        (model, played), reward = self._played(trial), outcome.reward
        context, unnamed = self._formed(trial.context), self.columns.founders is None
        row, history = self._rows(context)[played], self._histories[model]
        self.columns.learn(context, played)
        self.reach = [min(self.reach[0], reward), max(self.reach[1], reward)]
        with suppress(ValueError):  # A row that the model refuses, the next fit may know.
            self._score(self._fits[model], row, reward)
        self.rewards.add(reward)
        history.rows.append(deepcopy(row))
        history.rewards.append(reward)
        self.counts[model] += 1
        if unnamed and self.columns.founders is not None:  # The positions now have names.
            for other in [other for other, fit in enumerate(self._fits) if fit]:
                self._refit(other)
        if self._count(model) >= self._due(history.tried) and self._outdated(model):
            self._refit(model)
        if history.fitted < self._count(model):
            self._learn(model, len(history.rows) - 1)

    def revise(self, trial: Trial, old: Outcome, new: Outcome) -> None:
        model, played = self._played(trial)
        row = self._rows(self._formed(trial.context))[played]
        self._histories[model].revisions.append([deepcopy(row), old.reward, new.reward])
        self.reach = [min(self.reach[0], new.reward), max(self.reach[1], new.reward)]
        self.rewards.replace(old.reward, new.reward)

    def add_arm(self, id: Id) -> None:
        super().add_arm(id)
        self._histories.append(self._history())
        self._fits.append(None)

    def state(self) -> Document:
        histories = [
            {name: x.copy() if isinstance(x, list) else x for name, x in vars(history).items()}
            for history in self._histories
        ]
        return super().state() | {"histories": histories}

    def upgrade(self, state: Document) -> Document:
        """Version 1 held a table for each model, of features and then the reward."""
        new = SklearnEstimator(self._template.model, arms=state["settings"]["arms"])
        new.columns = type(self.columns)(state["settings"]["dimension"], self.columns.spare)
        new.squared_error, new.scored = state["squared_error"], state["scored"]
        tables = [np.reshape(t, (-1, new.columns.fixed + 1)) for t in state["data"]]
        for *features, reward in np.vstack(tables).tolist():
            new.columns.learn(np.array(features))
            new.rewards.add(reward)
            new.reach = [min(new.reach[0], reward), max(new.reach[1], reward)]
        new.counts = np.array([len(table) for table in tables], float)
        for history, table in zip(new._histories, tables, strict=True):
            history.rows, history.rewards = list(table[:, :-1].copy()), table[:, -1].tolist()
            history.most = max(history.most, len(table))
            if len(table) >= self._warmup:
                history.tried = history.fitted = len(table)
                history.columns = new.columns.state()
        settings = state["settings"] | {"refit": state["settings"]["refit"] or not self._online}
        return new.state() | {"settings": settings}

    def _resume(self, state: Document) -> None:
        super()._resume(state)
        self._histories = [_History(**deepcopy(history)) for history in state["histories"]]
        self._fits = [None] * len(self._histories)
        for model, history in enumerate(self._histories):
            end = len(history.rows) - (self._count(model) - history.fitted)
            if history.columns is not None and end > 0:
                self._train(model, history.columns, end)
                for row in range(end, len(history.rows)):
                    self._learn(model, row)

    def _count(self, model: int) -> int:
        return int(self.counts[model])

    def _history(self) -> _History:
        return _History(ROWS // min(self.size, 10))

    def _rows(self, context: Context) -> "Rows":
        return list(context) if self.arms is None else [context]  # type: ignore[list-item, arg-type]

    def _predict(self, context: Context | None) -> tuple[Floats, Floats | None]:
        context = self._checked(context)
        if self._template.names and isinstance(context, np.ndarray) and not self.columns.founders:
            raise InvalidRequest.at(("context",), "must name its features, as the model does")
        rows = self._rows(context)
        try:
            given = self._given.predict(rows) if self._given else None
            own = [fit and fit.predict(rows) for fit in self._fits]
        except ValueError as error:
            raise InvalidRequest.at(("context",), f"the model refused it: {error}") from error
        if given:
            share = self._share()
            own = [each and (each[0] + share * (given[0] - each[0]), each[1]) for each in own]
            own = [own[0] or given] if self.arms is None else own
        best = max((each[0].max() for each in own if each), default=given[0][0] if given else 0.0)
        means = np.concatenate([each[0] if each else np.full(len(rows), best) for each in own])
        variances = [each[1] for each in own if each and each[1] is not None]
        return means, np.concatenate(variances) if len(variances) == len(own) else None

    def _share(self) -> float:
        """The weight of the fitted model in a blend with a clone. It starts at 1."""
        belief = 4 * self._deviation() ** 2
        return min(max((self.contest[0] + belief) / (self.contest[1] + belief), 0.0), 1.0)

    def _deviation(self) -> float:
        rewards = self.rewards
        if self.scored:
            return rewards.deviation(self.squared_error / self.scored * rewards.seen)
        return rewards.deviation(rewards.squares - rewards.total**2 / max(rewards.seen, 1))

    def _score(self, fit: "Fitted | None", row: Any, reward: float) -> None:
        if fit is None:
            return
        guess = self._guess(fit, row)
        if self._given:
            lead, share = self._guess(self._given, row) - guess, self._share()
            gains = lead * (reward - guess), lead * lead
            self.contest = [_MEMORY * x + gain for x, gain in zip(self.contest, gains, strict=True)]
            guess += share * lead
        self.squared_error += (reward - guess) ** 2
        self.scored += 1

    def _guess(self, fit: "Fitted", row: Any) -> float:
        """Held to the rewards' range, so that no wild row spoils the sums of errors."""
        return min(max(float(fit.predict([row])[0][0]), self.reach[0]), self.reach[1])

    def _due(self, tried: int) -> int:
        """The data double, up to 256 rows. Then they grow by an eighth, from 256 to 2,048."""
        return tried + min(tried, max(256, tried // 8), _LONGEST_WAIT) if tried else self._warmup

    def _outdated(self, model: int) -> bool:
        """A model that learns as it goes needs a fit only for what it cannot take in that way."""
        fit, history = self._fits[model], self._histories[model]
        if not self._online or fit is None or fit.columns is None or history.revisions:
            return True
        classes = set(getattr(fit.model, "classes_", ()))
        outdated = (
            fit.columns.keys != self.columns.keys
            or self._count(model) - history.fitted >= history.most
            or (self._template.classifies and not classes.issuperset(history.rewards))
        )
        history.tried = history.tried if outdated else self._count(model)
        return outdated

    def _refit(self, model: int) -> None:
        history, columns = self._histories[model], self.columns.state()
        history.tried = self._count(model)
        _apply_revisions(history)
        if self._train(model, columns, len(history.rows)):
            history.fitted, history.columns = self._count(model), columns
        kept = history.most + min(self._count(model) - history.fitted, history.most)
        del history.rows[:-kept], history.rewards[:-kept]

    def _train(self, model: int, columns: Document, end: int) -> bool:
        """Fit a clone to the rows before `end`. Returns whether that worked."""
        from gapweight.client.estimators.sklearn_model import Fitted

        history, frozen = self._histories[model], deepcopy(self.columns)
        frozen.restore(columns)
        span, partly = slice(max(end - history.most, 0), end), self._online and end <= self._warmup
        with _warning(end):
            rows, rewards = history.rows[span], np.array(history.rewards[span])
            self._fits[model] = Fitted.train(self._template, frozen, rows, rewards, partly)
            return True
        return False

    def _learn(self, model: int, row: int) -> None:
        history = self._histories[model]
        if self._online and (fit := self._fits[model]):
            with _warning(row + 1):
                fit.learn(history.rows[row], history.rewards[row])


@contextmanager
def _warning(count: int) -> Iterator[None]:
    """The reward is logged and kept by now, so an error here would recur in every `load`."""
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        message = f"the model could not learn from {count} rewards, which are kept: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _apply_revisions(history: _History) -> None:
    if not history.revisions:
        return
    places = defaultdict(list)
    for place, (row, reward) in enumerate(zip(history.rows, history.rewards, strict=True)):
        places[json_line({"row": row}), reward].append(place)
    for row, old, new in history.revisions:
        if found := places[(name := json_line({"row": row})), old]:
            history.rewards[place := found.pop()] = new
            places[name, new].append(place)
    history.revisions.clear()
