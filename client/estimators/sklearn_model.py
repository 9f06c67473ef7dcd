"""One scikit-learn model: the input that it wants, and the means and doubts that it gives."""

import inspect
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from gapweight.client.estimators.columns import Columns
from gapweight.client.estimators.contexts import Row
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.solvers.regression.scaling import CENTRE, is_wild

Rows = list[Row | Floats]

_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
_FORESTS = (
    RandomForestRegressor,
    RandomForestClassifier,
    ExtraTreesRegressor,
    ExtraTreesClassifier,
)


class Template:
    """The caller's model, made repeatable and tolerant of new categories."""

    def __init__(self, model: Any) -> None:
        if not isinstance(model, BaseEstimator) or not (
            is_regressor(model) or is_classifier(model)
        ):
            raise InvalidRequest.at(
                ("regressor",), "must be a scikit-learn regressor or classifier"
            )
        self.classifies = is_classifier(model)
        if self.classifies and not hasattr(model, "predict_proba"):
            message = "has no `predict_proba`; wrap this classifier in `CalibratedClassifierCV`"
            raise InvalidRequest.at(("regressor",), message)
        self.model = deepcopy(model)
        parts = list(_parts(self.model))
        for part in parts:
            _settle(part)
        self.online = hasattr(model, "partial_fit") and not any(
            getattr(part, "early_stopping", False) for part in parts
        )
        self.takes_dicts = any(isinstance(p, DictVectorizer | FeatureHasher) for p in parts)
        self.takes_missing = get_tags(_last_step(model)).input_tags.allow_nan or any(
            hasattr(part, "missing_values") for part in parts
        )
        self.names: list[str] = list(getattr(model, "feature_names_in_", _named_columns(parts)))
        encodes = self.takes_dicts or any(isinstance(part, _ENCODERS) for part in parts)
        self.takes_names = encodes or bool(self.names)

    def as_fitted(self) -> "Fitted | None":
        """The model as the caller fitted it, if they did."""
        try:
            check_is_fitted(self.model)
        except NotFittedError:
            return None
        if self.classifies and self.model.classes_.dtype.kind not in "biuf":
            message = "must have rewards for its classes, such as 0 and 1, not text"
            raise InvalidRequest.at(("regressor",), message)
        return Fitted(self, self.model)


class Fitted:
    """A model, and the columns as they stood when it was fitted: None if the caller fitted it."""

    def __init__(self, template: Template, model: Any, columns: Columns | None = None) -> None:
        self.template, self.model, self.columns = template, model, columns
        self.scaling, self.fillers = np.zeros((4, 1)), np.zeros(1)
        """The columns' fences, and what stands in for a missing number: NaN if the model copes."""
        self.noise = 0.0
        """The least variance that it gave a training row, which more data would not remove."""

    @classmethod
    def train(
        cls, template: Template, columns: Columns, rows: Rows, rewards: Floats, partly: bool
    ) -> "Fitted":
        """A clone, fitted to all the rows but the wild ones. `partly` is by `partial_fit`."""
        constant = template.classifies and np.ptp(rewards) == 0
        fitted = cls(template, DummyRegressor() if constant else clone(template.model), columns)
        encoded = _encode(columns, rows)
        fitted.scaling = columns.measure(encoded, np.ones(len(rows)))
        left = template.takes_missing & ~np.isnan(encoded).all(0)
        fitted.fillers = np.where(left, np.nan, np.nan_to_num(fitted.scaling[CENTRE]))
        wild = is_wild(encoded, fitted.scaling)
        tame = np.flatnonzero(~wild | (wild.sum() > 1 + len(rows) // 100))
        table = fitted._table([rows[row] for row in tame])
        partly &= not template.classifies
        (fitted.model.partial_fit if partly else fitted.model.fit)(table, rewards[tame])
        variances = fitted.predict(rows[-256:])[1]  # Nearest neighbours fail only here.
        fitted.noise = 0.0 if variances is None else float(variances.min())
        return fitted

    def learn(self, row: Row | Floats, reward: float) -> None:
        """One step of `partial_fit`, if the model can take this row."""
        assert self.columns is not None
        known = not self.template.classifies or reward in getattr(self.model, "classes_", ())
        if known and not is_wild(_encode(self.columns, [row]), self.scaling)[0]:
            self.model.partial_fit(self._table([row]), np.array([reward]))

    def predict(self, rows: Rows) -> tuple[Floats, Floats | None]:
        """The mean rewards, and the variances of those means where the model has them."""
        model, table, variances = self.model, self._table(rows), None
        model = getattr(model, "best_estimator_", model)
        last = _last_step(model)
        if isinstance(last, _FORESTS):
            table = model[:-1].transform(table) if last is not model and len(model) > 1 else table
            table = table.to_numpy() if hasattr(table, "to_numpy") else table
            votes = np.array([_means(tree, table, last) for tree in last.estimators_])
            means, variances = votes.mean(0), votes.var(0)
        elif "return_std" in inspect.signature(last.predict).parameters and not isinstance(
            last, DummyRegressor
        ):
            means, deviations = model.predict(table, return_std=True)
            variances = np.ravel(deviations) ** 2
        else:
            means = _means(model, table, model)
        means = np.asarray(means, float).reshape(len(rows))
        if not (np.abs(means) <= 1e100).all():
            raise InvalidValue("the model has diverged; scale its features, or lower its step size")
        return means, None if variances is None else np.maximum(variances - self.noise, 0)

    def _table(self, rows: Rows) -> Any:
        template, columns = self.template, self.columns
        if columns and columns.founders is not None and template.takes_names:
            rows = [columns.named(row) for row in rows]
        named = [row for row in rows if isinstance(row, dict)]
        if named and template.takes_dicts:
            return [{name: x for name, x in row.items() if x is not None} for row in named]
        if named and template.takes_names:
            return self._frame(named)
        if columns is None:
            if named:
                raise InvalidValue("it was fitted on unnamed columns, so it takes arrays")
            return np.array(rows)
        encoded = _encode(columns, rows)
        return np.where(np.isnan(encoded), self.fillers, encoded)

    def _frame(self, rows: list[Row]) -> Any:
        """The columns that the fit knew, each of the type that it had then."""
        import pandas  # type: ignore[import-untyped]

        if self.columns is None:
            names = self.template.names or None
            return pandas.DataFrame(rows, columns=names).replace({None: np.nan})
        fillers: dict[str | int, float | None] = dict.fromkeys(self.template.names, 0.0)
        keys = self.columns.keys
        fillers |= {keys[j][0]: self.fillers[j] for j in np.flatnonzero(self.columns.numeric)}
        fillers |= {name: None for name, kind in keys if isinstance(kind, str)}
        table = {}
        for name in (name for name in fillers if isinstance(name, str)):
            values, filler = [row.get(name) for row in rows], fillers[name]
            if filler is None:
                texts = [np.nan if value is None else str(value) for value in values]
                table[name] = pandas.Series(texts, dtype=object)
            else:
                table[name] = pandas.Series([x if isinstance(x, float) else filler for x in values])
        return pandas.DataFrame(table)


def _encode(columns: Columns, rows: Rows) -> Floats:
    runs: Any = ((named, [*run]) for named, run in groupby(rows, lambda r: isinstance(r, dict)))
    return np.vstack([columns.encode(run if named else np.array(run)) for named, run in runs])


def _means(model: Any, table: Any, labelled: Any) -> Any:
    if is_classifier(model):
        return model.predict_proba(table) @ labelled.classes_.astype(float)
    return model.predict(table)


def _last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _parts(value: Any) -> Iterator[Any]:
    """Every model and splitter inside `value`, with the fitted copies."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, BaseEstimator) or hasattr(value, "get_n_splits"):
        yield value
        yield from _parts(list(vars(value).values()))


def _named_columns(parts: list[Any]) -> list[str]:
    """What the first `ColumnTransformer` asks for by name."""
    first = next((part for part in parts if isinstance(part, ColumnTransformer)), None)
    chosen = (
        (np.ravel(np.array(names, object)) for *_, names in first.transformers) if first else ()
    )
    return list(dict.fromkeys(name for names in chosen for name in names if isinstance(name, str)))


def _settle(part: Any) -> None:
    """Seed what is random, and let an encoder pass a category that it has not seen."""
    if getattr(part, "random_state", 0) is None:
        part.random_state = 0
    if getattr(part, "handle_unknown", None) == "error":
        if isinstance(part, OrdinalEncoder):
            part.handle_unknown, part.unknown_value = "use_encoded_value", -1
        elif isinstance(part, OneHotEncoder):
            part.handle_unknown = "ignore"
