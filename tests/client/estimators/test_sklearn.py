"""Any scikit-learn model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    BayesianRidge,
    LassoCV,
    LinearRegression,
    LogisticRegression,
    Ridge,
    SGDClassifier,
    SGDRegressor,
)
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeRegressor

from gapweight.client import Learner, Outcome, SklearnEstimator, Trial
from gapweight.client.estimators import sklearn
from gapweight.client.records.state import pack, read_state, unpack
from tests.client.estimators.teaching import teach


def by_name(model, *imputer):
    columns = (OneHotEncoder(), ["city"]), (make_pipeline(*imputer, StandardScaler()), ["age"])
    return make_pipeline(make_column_transformer(*columns), model)


def restored(estimator, fresh):
    fresh.restore(unpack(pack(estimator.state())))
    return fresh


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LogisticRegression(),
        SGDClassifier(loss="log_loss", alpha=0.01),
        HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=2, learning_rate=0.3),
        RandomForestClassifier(5),
        make_pipeline(SimpleImputer(), BayesianRidge()),
        make_pipeline(DictVectorizer(), Ridge()),
        by_name(Ridge()),
        by_name(LogisticRegression(), SimpleImputer()),
    ],
)
def test_text_missing_values_and_a_late_category(model):
    rng, estimator = np.random.default_rng(0), SklearnEstimator(model, arms=1, warmup=16)
    for t in range(66):
        city = rng.choice(["Oslo", "Rome", "Bern"][: 2 + (t > 20)])
        teach(estimator, 0, city != "Rome", {"city": city, "age": rng.random() if t % 5 else None})
    rows = [{"age": 0.5, "city": "Rome"}, {"city": "Bern"}, {"city": "Lima", "new": 1}]
    rome, bern, lima = found = [estimator.predict(row)[0] for row in rows]
    assert rome < 0.3
    assert bern > 0.7
    assert np.isfinite(lima)
    again = restored(estimator, SklearnEstimator(model, arms=1, warmup=16))
    assert [again.predict(row)[0] for row in rows] == found


def test_a_classifier_gives_probabilities_even_before_its_first_click():
    estimator = SklearnEstimator(LogisticRegression(), arms=2)
    for t in range(256):
        teach(estimator, t % 2, t % 8 == 1, [1])
    assert estimator.predict([1]) == pytest.approx([0, 0.25], abs=0.01)
    with pytest.raises(ValueError, match="reward: must be a whole number"):
        teach(estimator, 0, 0.5, [1])


def test_a_fitted_model_counts_until_its_clones_do_better():
    frame = pd.DataFrame({"city": ["Oslo", "Rome"] * 20, "age": range(40)})
    model = by_name(Ridge(0.01)).fit(frame, frame.city == "Oslo")
    offer, estimator = (
        [{"age": 3, "city": city} for city in ("Oslo", "Rome")],
        SklearnEstimator(model),
    )
    assert estimator.predict(offer) == pytest.approx([1, 0], abs=0.01)
    for _ in range(9):
        teach(estimator, 1, 0, offer)
    assert estimator.predict(offer) == pytest.approx([1, 0], abs=0.01)
    for t in range(60):
        teach(estimator, t % 2, t % 2, offer)
    assert estimator.predict(offer).argmax() == 1
    assert model.predict(frame[:1]) == pytest.approx(1, abs=0.01)


def test_a_models_uncertainty_sets_the_intervals():
    rng, estimator = np.random.default_rng(0), SklearnEstimator(BayesianRidge(), arms=2)
    for x in rng.normal(size=128):
        teach(estimator, 0, 1 + x + rng.normal(), [x])
        teach(estimator, 1, x + rng.normal(), [x])
    near, far = (estimator.request(np.array([x]), "")["model"] for x in (0.0, -30.0))
    assert near["upper"][1] < near["lower"][0]
    assert (far["upper"] - far["lower"] > 10 * (near["upper"] - near["lower"])).all()


def test_refits_never_stop_and_old_rows_leave(monkeypatch):
    monkeypatch.setattr(sklearn, "ROWS", 500)
    estimator, fits = SklearnEstimator(DummyRegressor(), arms=1, warmup=3), set()
    for count in range(1, 1200):
        teach(estimator, 0, count, [0])
        fits.add(estimator.state()["histories"][0]["fitted"])
    assert sorted(fits) == [0, 3, 6, 12, 24, 48, 96, 192, 384, 640, 896, 1152]
    assert estimator.predict([0]) == pytest.approx(np.arange(653, 1153).mean())
    assert restored(estimator, SklearnEstimator(DummyRegressor(), arms=1, warmup=3)).predict(
        [0]
    ) == estimator.predict([0])


def test_partial_fit_takes_every_reward():
    regressor = SGDRegressor()
    estimator = SklearnEstimator(regressor, arms=1, dimension=1)
    for _ in range(21):
        teach(estimator, 0, 1, [1])
    assert estimator.models[0].t_ == 22
    assert not hasattr(regressor, "t_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [SGDRegressor(early_stopping=True), LassoCV(alphas=5, cv=KFold(3, shuffle=True)), Ridge()],
)
def test_a_model_trains_despite_a_wild_row_and_the_same_after_a_load(model):
    rng, estimator = np.random.default_rng(0), SklearnEstimator(model, arms=1, warmup=32)
    for t, x in enumerate(rng.normal(size=(128, 4))):
        teach(estimator, 0, x[0] + rng.normal(), x + 1e12 * (t == 40))
    assert estimator.predict([2, 0, 0, 0]) == pytest.approx(2, abs=0.8)
    again = restored(estimator, SklearnEstimator(model, arms=1, warmup=32))
    assert again.predict([2, 1, 1, 1]) == estimator.predict([2, 1, 1, 1])


def test_a_revision_enters_the_next_fit():
    estimator, trial = SklearnEstimator(DummyRegressor(), arms=1), Trial({"a": "b"}, 0, None)
    for t in range(16):
        estimator.observe(trial, Outcome(0.0))
        if t < 12:
            estimator.revise(trial, Outcome(0.0), Outcome(1.0))
    assert estimator.predict({"a": "b"}) == 0.75


def test_positions_that_get_names_keep_their_data():
    rng, estimator = (
        np.random.default_rng(0),
        SklearnEstimator(LinearRegression(), arms=1, dimension=2),
    )
    for x in rng.random((20, 2)):
        teach(estimator, 0, x[0], x)
    teach(estimator, 0, 0.5, {"age": 0.5, "visits": 0.1})
    assert estimator.predict({"visits": 0.1, "age": 0.9}) == pytest.approx(0.9)


@pytest.mark.parametrize("model", [StandardScaler(), KMeans(), LinearSVC(), LinearRegression])
def test_what_predicts_no_reward_is_refused_at_once(model):
    with pytest.raises(ValueError, match="regressor: "):
        SklearnEstimator(model, arms=2)


def test_names_and_positions_are_never_confused():
    with pytest.raises(ValueError, match="must name its features"):
        Learner(SklearnEstimator(by_name(Ridge()), arms=2)).decide([1, 2])
    with pytest.raises(ValueError, match="unnamed columns"):
        Learner(SklearnEstimator(Ridge().fit([[1, 2]], [1]), arms=2)).decide({"a": 1, "b": 2})


def test_a_state_of_0_1_0_keeps_all_its_rows():
    path = Path(__file__).parents[1] / "records" / "format_1" / "sklearn-refit.state"
    (table,) = read_state(path)[1]["learned"]["data"]
    new = Learner.load(
        path, SklearnEstimator(ExtraTreeRegressor(), dimension=2, warmup=3)
    ).estimator
    cheap = table[table[:, 0] == 4]
    assert new.predict(cheap[:1, :2]) == pytest.approx(cheap[:, 2].mean())
    assert new.seen == len(table)
