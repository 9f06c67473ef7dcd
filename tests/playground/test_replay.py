"""The simulated experiment, and the view of it."""

import httpx
import numpy as np
import pytest
from scipy import integrate, stats

from gapweight import Deadline, DeadlineExceeded
from gapweight.service.playground import replay
from tests.playground.browser import Playground

SCENARIO = {
    "drift": "falling",
    "delay": 7,
    "lift": 0.1,
    "visitors": 10_000,
    "late": False,
    "seed": 0,
}


def test_a_rule_sees_only_the_conversions_that_have_arrived():
    scenario = replay.Scenario(**SCENARIO | {"visitors": 10**7})
    seen = []

    def watch(visitors, conversions, rng):
        seen.append(conversions / visitors)
        return np.full(3, 1 / 3)

    replay.run(scenario, watch, np.random.default_rng(0), Deadline())
    arrived = 1 - (7 / 8) ** np.arange(replay.DAYS - 1, 0, -1)
    assert seen[-1] == pytest.approx(scenario.rates()[:-1] * arrived[:, None], rel=0.04)


def test_thompson_sampling_gives_each_arm_its_chance_of_being_best():
    first, second = stats.beta(1 + 30, 1 + 270), stats.beta(1 + 24, 1 + 176)
    chance = integrate.quad(lambda x: second.pdf(x) * first.cdf(x), 0, 1)[0]
    visitors, conversions = np.array([[200, 50], [100, 150]]), np.array([[25, 4], [5, 20]])
    split = replay.RULES["thompson"](visitors, conversions, np.random.default_rng(0))
    assert split == pytest.approx([1 - chance, chance], abs=0.04)


def test_the_view_shows_the_services_runs_and_the_gain(page, server):
    with page.expect_response("**/playground/replay") as response:
        playground = Playground(page).open(f"{server}/#replay")
    reply = response.value.json()
    rates = np.array(reply["rates"])

    def shown():
        return [int(x.replace(",", "")) for x in page.locator("#losses .figure").all_inner_texts()]

    ours, thompson, even = shown()
    assert even == pytest.approx(10_000 * (rates.max(axis=1) - rates.mean(axis=1)).sum(), abs=1)
    assert ours < 0.6 * min(thompson, even)
    page.get_by_role("slider", name="Day").fill("10")
    assert shown() == pytest.approx([rule["mean"][9] for rule in reply["rules"].values()], abs=0.5)
    page.get_by_role("button", name="Play").click()
    page.get_by_text("Day 12 of 42").wait_for()
    page.get_by_role("button", name="Pause").click()

    page.get_by_label("The best arm joins").check()
    assert playground.settle().page.get_by_text("Day 42 of 42").is_visible()
    page.get_by_role("slider", name="Day").fill("14")
    assert all(x.startswith("0% to") for x in page.locator("figcaption small").all_inner_texts())
    assert not playground.clipped_on_a_phone()


def test_the_route_is_bounded(server):
    for change in ({"visitors": 10**8}, {"delay": 31}, {"days": 1000}):
        reply = httpx.post(f"{server}/playground/replay", json=SCENARIO | change)
        assert (reply.status_code, reply.json()["detail"][0]["loc"][1:]) == (422, [*change])
    with pytest.raises(DeadlineExceeded):
        replay.answer_replay(replay.Scenario(**SCENARIO), Deadline(0))
