"""The opening example, and the controls that every example shares."""

import pytest

import gapweight

MODEL = {
    "kind": "bandit",
    "ids": ["control", "blue", "green"],
    "means": [120 / 1200, 131 / 1150, 38 / 400],
    "counts": [1200, 1150, 400],
}


def figure(playground, name):
    text = playground.page.locator(f"#summary .{name} .figure").inner_text()
    return float(text.replace(",", "").replace("%", "e-2"))


def assert_shows(playground, model=MODEL, **fields):
    decision = gapweight.decide(model, key="visitor-1", **fields)
    assert playground.shares() == pytest.approx(decision.probabilities, abs=1e-3)
    assert [figure(playground, name) for name in ("gamma", "cost", "certificate")] == pytest.approx(
        [decision.gamma, decision.expected_gap, decision.certificate.value], rel=5e-3
    )
    drawn = playground.page.locator("#split th:has(.drawn) bdi")
    assert drawn.inner_text() == decision.choice.id


def test_opens_on_a_working_test_and_follows_each_control(playground):
    assert_shows(playground)
    playground.type({"γ value": "1,200"})
    assert_shows(playground, gamma=1200)
    playground.type({"Budget value": "0.1 %"})
    assert_shows(playground, regret_budget=0.001)
    playground.choose("Automatic")
    playground.type({"Floor": "25 %"})
    assert_shows(playground, guardrails={"floor": 0.25})


def test_arms_are_edited_added_and_removed(playground):
    playground.type({"Visitors, arm 2": "12,000", "Conversions, arm 2": "1 500"})
    playground.press("Add arm")
    playground.press("Remove arm 1")
    edited = {"ids": ["blue", "green", "arm 4"], "means": [0.125, 0.095, 0]}
    assert_shows(playground, MODEL | edited | {"counts": [12000, 400, 0]})
    playground.press("Remove arm 1")
    playground.press("Remove arm 1")
    assert playground.shares() == [1]
    assert playground.field("Remove arm 1").is_disabled()


def test_the_curve_is_that_of_analyze_and_a_click_on_it_sets_gamma(playground):
    playground.type({"Floor": "5%"})
    curve = gapweight.analyze(MODEL, guardrails={"floor": 0.05}).curve
    cells = playground.page.locator("#tradeoff tbody td").all_text_contents()
    shown = [float(cell.replace("%", "e-2")) for cell in cells]
    assert shown == pytest.approx([x for p in curve for x in (p.expected_gap, p.value)], rel=5e-3)
    playground.page.locator("#tradeoff svg text", has_text="1,000").first.click()
    assert playground.settle().reply()["gamma"] == pytest.approx(1000, rel=0.05)


def test_every_budget_on_the_slider_can_be_met(playground):
    playground.type({"Floor": "10%"})
    playground.field("Budget slider").press("Home")
    playground.settle()
    assert playground.fault("Budget value") is None
    assert figure(playground, "cost") <= float(
        playground.field("Budget value").input_value().replace("%", "e-2")
    )


def test_refusals_appear_beside_the_field_at_fault_and_then_go(playground):
    for label, text, message in [
        ("Name, arm 3", "blue", "repeats the id"),
        ("Visitors, arm 2", "1,2", "use a point for decimals"),
        ("Conversions, arm 1", "1,201", "cannot be more than the visitors"),
        ("Floor", "40%", "the 3 floors sum to 1.2"),
        ("Floor", "3", "from 0 to 1"),
        ("γ value", "0", "must be above 0"),
        ("Budget value", "-1%", "must be at least 0"),
        ("Draw key", "", "at least 1 character"),
    ]:
        before = playground.field(label).input_value()
        playground.type({label: text})
        assert message in playground.fault(label)
        assert playground.page.locator(".fault").count() == 1
        assert playground.page.locator("#outdated").is_visible()
        playground.type({label: before})
        assert playground.fault(label) is None
        assert playground.page.locator("#outdated").is_hidden()


def test_works_by_keyboard(playground):
    page = playground.page

    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {target}")

    tab_to(page.get_by_role("button", name="Add arm"))
    page.keyboard.press("Enter")
    page.keyboard.press("Control+A")
    page.keyboard.type("red")
    playground.settle()
    assert page.locator("#split bdi").last.inner_text() == "red"
    before = figure(playground, "gamma")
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
