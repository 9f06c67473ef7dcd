"""γ, the budget, the floor and the certificate, a step away from the opening view."""

import re

import pytest

import gapweight

ROWS = "control\t10000\t1000\nblue\t10000\t1030\ngreen\t20\t0"
MODEL = {
    "kind": "experiment",
    "arm": ["control", "blue", "green"],
    "visitors": [10000, 10000, 20],
    "conversions": [1000, 1030, 0],
}


@pytest.fixture
def tuned(playground):
    playground.paste(ROWS)
    return playground.tune()


def number(text):
    return float(text.replace(",", "").replace("%", "e-2"))


def figure(playground, name):
    return number(playground.page.locator(f"#summary .{name} .figure").inner_text())


def assert_shows(playground, **fields):
    decision = gapweight.decide(MODEL, key="visitor-1", **fields)
    assert playground.shares() == pytest.approx(decision.probabilities, abs=1e-3)
    assert [figure(playground, name) for name in ("gamma", "cost", "certificate")] == pytest.approx(
        [decision.gamma, decision.expected_gap, decision.certificate.value], rel=5e-3
    )
    drawn = playground.page.locator("#split th:has(.drawn) bdi")
    assert drawn.inner_text() == decision.choice.id


def test_follows_each_control_until_it_is_closed(tuned):
    assert_shows(tuned)
    tuned.type({"γ value": "1,200"})
    assert_shows(tuned, gamma=1200)
    tuned.type({"Budget value": "0.1 %"})
    assert_shows(tuned, regret_budget=0.001)
    tuned.choose("Automatic")
    tuned.type({"Floor": "25 %"})
    assert_shows(tuned, guardrails={"floor": 0.25})
    assert tuned.tune().shares() == pytest.approx(gapweight.decide(MODEL).probabilities, abs=1e-3)


@pytest.mark.parametrize("better", ["Higher", "Lower"])
def test_the_cost_can_be_checked_from_the_table(tuned, better):
    tuned.select("Better is", better)
    tuned.type({"Budget value": "0.1%"})
    cells = [number(text) for text in tuned.page.locator("#cost td").all_text_contents()]
    rates, shares, terms = cells[0::4], cells[2::4], cells[3::4]
    best = max(rates) if better == "Higher" else min(rates)
    cost = sum(abs(best - rate) * share for rate, share in zip(rates, shares, strict=True))
    assert [cost, sum(terms)] == pytest.approx([figure(tuned, "cost")] * 2, abs=1e-4, rel=0.01)
    assert sum(terms) > 1e-5


def test_the_curve_is_that_of_analyze_and_a_click_on_it_sets_gamma(tuned):
    tuned.type({"Floor": "5%"})
    curve = gapweight.analyze(MODEL, guardrails={"floor": 0.05}).curve
    shown = [number(cell) for cell in tuned.page.locator("#tradeoff tbody td").all_text_contents()]
    assert shown == pytest.approx([x for p in curve for x in (p.expected_gap, p.value)], rel=5e-3)
    tick = tuned.page.locator("#tradeoff svg text", has_text=re.compile(r"^1[0,]+$")).nth(1)
    gamma = number(tick.text_content())
    tick.click()
    assert tuned.settle().reply()["gamma"] == pytest.approx(gamma, rel=0.05)


def test_the_least_budget_that_is_offered_or_named_can_be_met(tuned):
    tuned.type({"Floor": "10%"})
    tuned.field("Budget slider").press("Home")
    assert not tuned.settle().faults()
    assert figure(tuned, "cost") <= number(tuned.field("Budget value").input_value())
    tuned.type({"Budget value": "0"})
    least = re.fullmatch(r"Budget value: must be at least ([\d.]+%)", tuned.fault("Budget value"))
    tuned.type({"Budget value": least[1]})
    assert not tuned.faults()


def test_refusals_appear_beside_the_field_at_fault_and_then_go(tuned):
    for label, text, message in [
        ("Arm, row 3", " ", "Arm: cannot be empty"),
        ("Visitors, row 2", "1,2", "use a point for decimals"),
        ("Conversions, row 3", "21", "cannot be more than the visitors"),
        ("Visitors to come", "soon", "a whole number"),
        ("Floor", "40%", "must be from 0% to 33.3%, as 3 share the traffic"),
        ("γ value", "0", "must be above 0"),
        ("Budget value", "-1%", "cannot be negative"),
        ("Draw key", "", "cannot be empty"),
    ]:
        before = tuned.field(label).input_value()
        tuned.type({label: text})
        assert message in tuned.fault(label)
        assert (len(tuned.faults()), tuned.is_stale()) == (1, True)
        tuned.press("Show it")
        assert tuned.field(label).evaluate("field => field === document.activeElement")
        tuned.type({label: before})
        tuned.choose("Automatic")
        assert (tuned.faults(), tuned.is_stale()) == ([], False)


def test_works_by_keyboard(playground):
    page = playground.page

    def tab_to(target):
        for _ in range(90):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {target}")

    tab_to(page.get_by_role("button", name="Add row"))
    page.keyboard.press("Enter")
    for text in ("red", "0", "0"):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    playground.settle()
    assert page.locator("#split bdi").last.inner_text() == "red"
    tab_to(page.locator("#tuning > summary"))
    page.keyboard.press("Enter")
    before = figure(playground.settle(), "gamma")
    tab_to(playground.field("γ slider"))
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    assert figure(playground.settle(), "gamma") > 1.3 * before
    tab_to(page.get_by_role("button", name="Draw again"))
    page.keyboard.press("Space")
    playground.settle()
    tab_to(page.get_by_role("radio", name="curl"))
    page.keyboard.press("ArrowRight")
    assert 'key="visitor-2"' in page.locator("#code pre").inner_text()
