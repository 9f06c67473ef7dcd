"""The exact DEC against an LP over a gridded box."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import rel_entr

import gapweight

DIVERGENCE = {
    "squared": lambda f, m: (f - m) ** 2,
    "hellinger": lambda f, m: (f**0.5 - m**0.5) ** 2 + ((1 - f) ** 0.5 - (1 - m) ** 0.5) ** 2,
    "kl": lambda f, m: rel_entr(f, m) + rel_entr(1 - f, 1 - m),
}


def grid(mean, lower, upper, points):
    """Even steps for small γ, and steps that shrink toward the mean for large γ."""
    steps = np.concatenate([np.linspace(0, 1, points), np.geomspace(1e-13, 1, points)])
    both = np.concatenate([mean - (mean - lower) * steps, mean + (upper - mean) * steps])
    return np.unique(both.clip(lower, upper)).astype(np.longdouble)


def worst_model(model, gamma, p, sign=1):
    """The row of the gridded game that p does worst on. Given the best arm, arms separate."""
    costs, grids = [], []
    for mean, lower, upper in zip(model["means"], model["lower"], model["upper"], strict=True):
        grids.append(sign * (f := grid(mean, lower, upper, 3000)))
        divergence = DIVERGENCE[model["divergence"]]
        if model["divergence"] == "kl":  # rel_entr has no extended precision.
            d = f - mean
            with np.errstate(all="ignore"):
                terms = f * np.log1p(d / mean), (1 - f) * np.log1p(-d / (1 - np.longdouble(mean)))
            costs.append(sign * f + gamma * np.nansum(terms, 0))
        else:
            costs.append(sign * f + gamma * divergence(f, np.longdouble(mean)))
    rows = []
    for a, (f, cost) in enumerate(zip(grids, costs, strict=True)):
        row = np.array([-each.min() for each in costs])
        best = np.argmax(f - p[a] * cost)
        row[a] = -cost[best]
        rows.append((row + f[best]).astype(float))
    return max(rows, key=lambda row: row @ p)


def least_value(rows, floor, cap, scale=1.0):
    """The LP, with p measured in multiples of `scale`."""
    rows = np.array(rows) * scale
    size = rows.shape[1]
    result = linprog(
        np.r_[np.zeros(size), 1],
        A_ub=np.c_[rows, -np.ones(len(rows))],
        b_ub=np.zeros(len(rows)),
        A_eq=[np.r_[np.ones(size) * scale, 0]],
        b_eq=[1],
        bounds=[*zip(floor / scale, cap / scale, strict=True), (None, None)],
    )
    return result.fun, result.x[:-1] * scale


def random_box(rng, divergence, size):
    means = rng.choice([1e-6, 0.02, 0.03, 0.5, 0.5, 0.6, 0.97, 1 - 1e-6], size)
    below, above = rng.choice([0, 0.01, 0.2, 1], (2, size), p=[0.15, 0.15, 0.3, 0.4])
    lower, upper = np.maximum(means - below, 0), np.minimum(means + above, 1)
    return {
        "kind": "bandit",
        "means": means,
        "lower": lower,
        "upper": upper,
        "divergence": divergence,
    }


@pytest.mark.parametrize("divergence", DIVERGENCE)
@pytest.mark.parametrize("gamma", [1e-3, 0.3, 10, 1e3, 1e6, 1e9])
def test_value_is_the_worst_case_and_no_distribution_does_better(divergence, gamma):
    rng = np.random.default_rng(int(gamma * 1000) + len(divergence))
    for trial in range(8):
        model, sign = random_box(rng, divergence, 4), (1, -1)[trial % 2]
        floor = rng.choice([0, 0.1], 4) if trial >= 4 else np.zeros(4)
        cap = rng.choice([0.3, 0.6, 1], 4) if trial >= 6 else np.ones(4)
        decision = gapweight.decide(
            model=model,
            gamma=gamma,
            guardrails={"floor": floor, "cap": cap},
            objective="maximize" if sign > 0 else "minimize",
        )
        p, certificate = decision.probabilities, decision.certificate
        assert (p >= floor).all()
        assert (p <= cap).all()
        close = pytest.approx(certificate.value, rel=2e-4, abs=1e-14)
        assert worst_model(model, gamma, p, sign) @ p == close
        assert certificate.lower == pytest.approx(certificate.value, rel=1e-6, abs=1e-15)

        # The LP over the models that are worst for distributions around p bounds the DEC below.
        rows = [worst_model(model, gamma, p, sign)]
        for a, b in itertools.permutations(range(4), 2):
            nearby = p.copy()
            nearby[[a, b]] += np.array([-1, 1]) * 1e-3 * min(p[a], p[b] or 1 / (1 + gamma))
            rows.append(worst_model(model, gamma, nearby, sign))
        unit = max(certificate.value, 1e-9)
        for _ in range(40):
            least, q = least_value(np.array(rows) / unit, floor, cap, p + 1 / (1 + gamma))
            if least * unit >= certificate.value - 2e-3 * unit:
                break
            rows.append(worst_model(model, gamma, (q + p) / 2, sign))
        assert least * unit == pytest.approx(certificate.value, abs=2e-3 * unit)


@pytest.mark.parametrize("divergence", DIVERGENCE)
def test_the_whole_lp_over_every_model_of_a_grid(divergence):
    means, lower, upper, gamma = np.array([0.5, 0.4, 0.3]), [0.4, 0.3, 0.1], [0.6, 0.7, 0.6], 4
    axes = [np.linspace(*ends, 31) for ends in zip(lower, upper, strict=True)]
    f = np.array(list(itertools.product(*axes)))
    game = f.max(1, keepdims=True) - f - gamma * DIVERGENCE[divergence](f, means)
    model = gapweight.Bandit(means=means, lower=lower, upper=upper, divergence=divergence)
    value = gapweight.decide(model=model, gamma=gamma).certificate.value
    assert least_value(game, np.zeros(3), np.ones(3))[0] == pytest.approx(value, abs=2e-4)


@pytest.mark.parametrize("gamma", [1e-6, 1, 1e4, 1e12])
def test_a_wide_box_gives_inverse_gap_weighting(gamma):
    model = {"kind": "bandit", "means": [0.3, -2.0, 0.3, 0.1]}
    plain = gapweight.decide(model=model, gamma=gamma)
    boxed = gapweight.decide(model={**model, "lower": -1e30}, gamma=gamma)
    assert boxed.probabilities == pytest.approx(plain.probabilities, rel=1e-7)


def test_arms_that_the_intervals_rule_out_get_exactly_zero():
    model = gapweight.Bandit(means=[0.5, 0.45, 0.1], lower=[0.4, 0.3, 0], upper=[0.6, 0.62, 0.15])
    assert gapweight.decide(model=model, gamma=20).probabilities[2] == 0


@pytest.mark.parametrize("means", [[0, 0.5], [0, 0], [1, 1, 0], [1e-300, 0.1]])
def test_hellinger_explores_rates_at_the_ends(means):
    decision = gapweight.decide(
        model=gapweight.Bandit(means=means, divergence="hellinger"), gamma=5
    )
    model = {
        "means": means,
        "lower": [0] * len(means),
        "upper": [1] * len(means),
        "divergence": "hellinger",
    }
    p = decision.probabilities
    assert worst_model(model, 5, p) @ p == pytest.approx(decision.certificate.value, abs=1e-5)


def test_a_cap_of_zero_on_an_unbounded_arm_has_no_certificate():
    model = gapweight.Bandit(means=[0.1, 0.2, 0.3])
    decision = gapweight.decide(model=model, gamma=10, guardrails={"cap": [0, 1, 1]})
    assert decision.certificate.value is None
    assert decision.probabilities[0] == 0 < decision.probabilities[1] < decision.probabilities[2]


@pytest.mark.parametrize("divergence", DIVERGENCE)
def test_reordering_only_reorders_and_alike_arms_share(divergence):
    rng = np.random.default_rng(5)
    for _ in range(30):
        model = random_box(rng, divergence, 4)
        order = rng.permutation([0, 0, 1, 2, 3])

        def solve(arms, model=model):
            taken = {name: model[name][arms] for name in ("means", "lower", "upper")}
            return gapweight.decide(model=model | taken, gamma=30).probabilities

        p = solve([0, 1, 2, 3, 0])
        assert p[0] == p[4]
        assert solve(order) == pytest.approx(p[order], abs=1e-9)
