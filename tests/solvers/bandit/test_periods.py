"""The period model, against dense regressions and against simulated experiments."""

import numpy as np
import pytest
from scipy.optimize import minimize

import gapweight
from gapweight.solvers.bandit import periods
from gapweight.solvers.deadline import Deadline


def table(visitors, **metric):
    period, arm = np.indices(np.shape(visitors)).reshape(2, -1)
    columns = {name: np.ravel(x) for name, x in {"visitors": visitors, **metric}.items()}
    return {"kind": "experiment", "period": period, "arm": arm, **columns}


def fit(model):
    model = gapweight.Experiment(**model)
    return periods.fit(model.cells(), np.full(model.size(), True), 1.0, Deadline())


def split(model, **fields):
    return gapweight.decide(model, **fields).probabilities


def lopsided(rng, size=12, arms=6):
    """Splits that jump about, with arms missing from many periods."""
    return np.rint(2e5 * rng.dirichlet(np.full(arms, 0.3), size))


def contrast_variances(n, leader):
    """Of each other arm against the leader, in a regression on visitors [J][K] of variance 1."""
    inverse = np.linalg.pinv(np.diag(n.sum(0)) - (n / n.sum(1, keepdims=True)).T @ n, 1e-12)
    return np.delete(inverse.diagonal() + inverse[leader, leader] - 2 * inverse[leader], leader)


@pytest.mark.parametrize("seed", range(5))
def test_ratios_are_those_of_the_conditional_likelihood(seed):
    rng = np.random.default_rng(seed)
    n = lopsided(rng)
    y = rng.binomial(n.astype(int), np.outer(rng.uniform(0.01, 0.2, 12), rng.uniform(0.5, 2, 6)))

    def loss(logs):
        return (y.sum(1) @ np.log(n @ np.exp(logs)) - y.sum(0) @ logs) / y.sum()

    lifts = np.exp(minimize(loss, np.zeros(6), tol=1e-9).x)
    level = n.sum(1) @ (y.sum(1) / (n @ lifts)) / n.sum()
    assert fit(table(n, conversions=y)).means == pytest.approx(level * lifts, rel=5e-4)
    negated = fit(table(n, total=-y, squares=y))
    assert negated.means == pytest.approx(-level * lifts, rel=5e-4)


@pytest.mark.parametrize("seed", range(5))
def test_differences_are_those_of_least_squares(seed):
    rng = np.random.default_rng(seed)
    n = 2 * lopsided(rng)
    means = rng.normal(0, 3, (12, 1)) + rng.normal(0, 1, 6) + rng.normal(0, 0.01, n.shape)
    model = table(n, total=n * means, squares=n * (means**2 + 4))
    design = np.c_[np.eye(12)[model["period"]], np.eye(6)[model["arm"]]]
    root = np.sqrt(n.ravel())
    effects = np.linalg.lstsq(design * root[:, None], means.ravel() * root)[0]
    found = fit(model)
    assert found.means == pytest.approx(effects[12:] + n.sum(1) @ effects[:12] / n.sum(), abs=1e-4)
    assert found.variances == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("amounts", [False, True])
def test_the_errors_are_the_spread_of_the_contrast(amounts):
    rng, scores = np.random.default_rng(1), []
    n, levels = (
        np.array([[9000, 300], [5000, 5000], [200, 9000]]),
        np.array([[0.06], [0.02], [0.01]]),
    )
    for _ in range(400):
        y = rng.binomial(n, levels)
        values = [rng.exponential(30, k) if amounts else np.ones(k) for k in y.ravel()]
        found = fit(table(n, total=[v.sum() for v in values], squares=[v @ v for v in values]))
        scores.append(np.diff(found.means) / np.sqrt((found.variances / found.counts).sum()))
    assert np.std(scores) == pytest.approx(1, abs=0.12)
    assert np.mean(scores) == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("objective", ["maximize", "minimize"])
def test_one_period_is_counts(objective):
    n, means, variances = np.array([900, 40, 0, 700]), np.array([0.1, 0.05, 0, 0.11]), [4, 5, 0, 6]
    counted = {"kind": "bandit", "means": means, "counts": n}
    same = split(table([n], conversions=n * means), objective=objective)
    assert same == pytest.approx(split(counted, objective=objective))
    for means in ([2, 1, 0, 2.1], [0.1, -0.5, 0, 0]):
        squares = n * np.square(means) + np.maximum(n - 1, 0) * variances
        same = split(table([n], total=n * means, squares=squares), objective=objective)
        counted |= {"means": means, "variances": variances}
        assert same == pytest.approx(split(counted, objective=objective))


def test_simpsons_paradox_does_not_pick_the_worse_arm():
    n = np.array([[90_000, 10_000], [10_000, 90_000]])
    y = n * np.outer([0.1, 0.02], [1, 1.2])
    assert y[:, 0].sum() > 2 * y[:, 1].sum()
    assert split(table(n, conversions=y))[1] > 0.99
    assert split(table(n, conversions=y), objective="minimize")[0] > 0.99
    means = np.add.outer([5, -5], [0, 0.1])
    assert split(table(n, total=n * means, squares=n * (means**2 + 1)))[1] > 0.99


def test_time_alone_is_no_evidence():
    shared = split(table([[1000, 1000]], conversions=[[50, 56]]))
    after_a_solo = split(table([[1e6, 0], [1000, 1000]], conversions=[[5e4, 0], [50, 56]]))
    assert shared[0] > 0.1
    assert after_a_solo[0] > 0.01


def test_no_contrast_is_surer_than_the_regression_makes_it():
    rng = np.random.default_rng(4)
    for _ in range(20):
        n = 2 * lopsided(rng, 5)
        means = rng.normal(0, 1, 6) * np.ones((5, 1)) + [[9], [-9], [0], [0], [0]]
        found = fit(table(n, total=n * means, squares=n * (means**2 + 1e-6)))
        leader = found.means.argmax()
        exact = contrast_variances(n, leader)
        ours = np.delete(1 / found.counts + 1 / found.counts[leader], leader)
        assert (ours >= 0.999 * exact).all()
        assert np.median(ours / exact) < 3


def test_arms_that_never_met_share_the_traffic():
    n = [[5e4, 5e4, 0, 0], [0, 0, 5e4, 5e4]]
    p = split(table(n, conversions=[[5000, 4000, 0, 0], [0, 0, 100, 200]]))
    assert min(p[:2].sum(), p[2:].sum()) > 0.2


def test_a_retired_arm_still_links_the_periods():
    n = [[5e4, 5e4, 0], [0, 5e4, 5e4]]
    model = table(n, conversions=[[5000, 5000, 0], [0, 1000, 1500]])
    reply = gapweight.decide(model, guardrails={"excluded": [1]}, include=["intervals"])
    assert reply.intervals.means[2] / reply.intervals.means[0] == pytest.approx(1.5, abs=0.01)
    assert 0.01 > reply.probabilities[0] > reply.probabilities[1] == 0


def test_the_nearer_the_end_the_less_it_explores():
    model = table([[2000, 2000]] * 2, conversions=[[100, 108]] * 2)
    shares = [split(model | {"remaining": left})[0] for left in (1e9, 2e4, 2e3, 0)]
    assert shares == sorted(shares, reverse=True)
    assert shares[0] > 0.2 > 1e-3 > shares[-1] > 0


@pytest.mark.parametrize("unit", [100, 1e-9, -1])
def test_the_unit_and_the_order_of_rows_change_nothing(unit):
    rng = np.random.default_rng(2)
    n = 2 * np.rint(lopsided(rng) / 200)
    means = rng.gamma(200, 0.01, n.shape)
    model = table(n, total=n * means, squares=n * (means**2 + 90)) | {"ids": range(6)}
    order = rng.permutation(n.size)
    other = model | {name: model[name][order] for name in ("period", "arm", "visitors")}
    other |= {"total": unit * model["total"][order], "squares": unit**2 * model["squares"][order]}
    p = split(other, objective="maximize" if unit > 0 else "minimize")
    assert p == pytest.approx(split(model), abs=1e-9)


def test_a_better_arm_that_joins_late_wins_though_conversions_lag():
    rng, rates, led = np.random.default_rng(3), np.array([0.1, 0.1, 0.115]), 0
    for _ in range(30):
        n, arrived, pending = np.zeros((3, 30, 3), int)
        p = np.array([0.5, 0.5, 0])
        for day in range(30):
            n[day] = rng.multinomial(5000, p)
            pending[day] = rng.binomial(n[day], rates)
            today = rng.binomial(pending, 0.12)
            arrived, pending = arrived + today, pending - today
            p = split(table(n, conversions=arrived), guardrails={"excluded": [2] * (day < 10)})
        led += p[2] > 0.5
    assert led >= 27


def relay(rng, arms, abreast, visitors):
    """Each period retires one arm and brings in another. Returns shuffled rows, and log lifts."""
    period, lane = np.indices((arms - abreast + 1, abreast)).reshape(2, -1)
    rows = rng.permutation(len(period))
    period, arm = period[rows], (period + lane)[rows]
    n = np.rint(visitors * rng.uniform(0.5, 2, len(arm)))
    columns = {"ids": list(range(arms)), "period": period, "arm": arm, "visitors": n}
    return {"kind": "experiment", **columns}, rng.normal(0, 0.1, arms)


@pytest.mark.parametrize("abreast", [2, 5])
def test_the_ends_of_a_long_chain_are_comparable(abreast):
    model, logs = relay(np.random.default_rng(0), 2000, abreast, 1e7)
    n, drifting = model["visitors"], logs[model["arm"]] + model["period"] / 2000
    ratios = fit(model | {"conversions": np.rint(n * 0.05 * np.exp(drifting))})
    assert np.ptp(np.log(ratios.means) - logs) < 2e-3
    differences = fit(model | {"total": n * (drifting - 0.5), "squares": n * 4})
    assert np.ptp(differences.means - logs) < 1e-4


@pytest.mark.parametrize(("abreast", "slack"), [(2, 1.001), (4, 6)])
def test_a_chain_makes_every_contrast_about_as_sure_as_the_regression_does(abreast, slack):
    model, effects = relay(np.random.default_rng(1), 40, abreast, 1e5)
    n, means = model["visitors"], effects[model["arm"]]
    found = fit(model | {"total": n * means, "squares": n * (means**2 + 1e-6)})
    cells = np.zeros((41 - abreast, 40))
    cells[model["period"], model["arm"]] = n
    exact = contrast_variances(cells, effects.argmax())
    ours = np.delete(1 / found.counts + 1 / found.counts[effects.argmax()], effects.argmax())
    assert (ours >= 0.999 * exact).all()
    assert np.median(ours / exact) < slack


def test_arms_that_lost_long_ago_are_not_tried_as_if_new():
    model, logs = relay(np.random.default_rng(2), 12, 2, 1e6)
    model["conversions"] = np.rint(model["visitors"] * 0.05 * np.exp(logs[model["arm"]]))
    assert split(model)[logs.argmax()] > 0.99
    assert gapweight.report(model).arms[logs.argmax()].chance_best > 0.99
