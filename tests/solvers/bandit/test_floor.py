"""The default floor: always there, shrinking with the data, and never the cause of a refusal."""

import numpy as np
import pytest

import gapweight
from tests.solvers.checks import assert_budget_is_met

IDS, RATES = ["a", "b", "c"], np.array([0.2, 0.1, 0.05])


def model(form, n=2000):
    return {
        "counts": {"kind": "bandit", "means": RATES, "counts": [n] * 3},
        "errors": {"kind": "bandit", "means": RATES, "errors": np.sqrt(RATES * (1 - RATES) / n)},
        "experiment": {
            "kind": "experiment",
            "arm": IDS,
            "visitors": [n] * 3,
            "conversions": n * RATES,
        },
        "reserve": {"kind": "bandit", "means": RATES, "counts": [n] * 3, "reserve": 600 / n},
    }[form] | {"ids": IDS}


def split(form, n=2000, **guardrails):
    return gapweight.decide(model(form, n), guardrails=guardrails).probabilities


forms = pytest.mark.parametrize("form", ["counts", "errors", "experiment", "reserve"])


@forms
def test_it_is_positive_and_shrinks(form):
    least = [split(form, n).min() for n in (2e3, 2e5, 2e7, 2e30)]
    assert least[0] > 10 * least[1] > 100 * least[2] > least[3] > 0
    assert gapweight.decide(model(form), gamma=1e30).probabilities.min() > 0


@forms
def test_it_yields_to_guardrails(form):
    assert split(form, floor=0).tolist() == [1, 0, 0]
    assert split(form, floor=1e-9)[1:].tolist() == [1e-9, 1e-9]
    assert split(form, floor={"b": 0})[1] == 0 < split(form, floor={"b": 0})[2]
    assert split(form, floor={"a": 0.5, "b": 0.5}).tolist() == [0.5, 0.5, 0]
    assert split(form, cap={"b": 0})[1] == 0 < split(form, cap={"b": 0})[2]
    assert split(form, excluded=["b"])[1] == 0 < split(form, excluded=["b"])[2]
    assert split(form, cap=1 / 3) == pytest.approx([1 / 3] * 3)


@forms
def test_it_yields_to_a_budget(form):
    assert gapweight.decide(model(form), regret_budget=0).probabilities.tolist() == [1, 0, 0]
    assert assert_budget_is_met(model(form), 1e-7).probabilities.min() > 0
    with pytest.raises(gapweight.InvalidRequest, match="least expected gap"):
        gapweight.decide(model(form), regret_budget=0, guardrails={"floor": {"b": 0.1}})


@forms
def test_the_certificate_is_that_of_the_floor_used(form):
    decision = gapweight.decide(model(form), include=["intervals"])
    box = {"kind": "bandit", **dict(decision.intervals)}
    floor = [0, *decision.probabilities[1:]]
    stated = gapweight.decide(box, gamma=decision.gamma, guardrails={"floor": floor})
    assert decision.certificate.value == pytest.approx(stated.certificate.value)
    assert decision.certificate.lower == pytest.approx(stated.certificate.lower)
    assert gapweight.decide(box, gamma=decision.gamma).probabilities.tolist() == [1, 0, 0]


def test_a_stated_box_may_reserve_a_share():
    box = {"kind": "bandit", "means": RATES, "lower": RATES - 0.01, "upper": RATES + 0.01}
    p = gapweight.decide(box | {"reserve": 0.03}, gamma=1e6).probabilities
    assert p == pytest.approx([0.98, 0.01, 0.01])
    assert gapweight.decide(box | {"reserve": 1}, gamma=1).probabilities == pytest.approx(1 / 3)
    assert gapweight.decide(box | {"reserve": 0.03}, regret_budget=1e-4).expected_gap <= 1e-4
