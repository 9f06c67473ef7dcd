"""The further examples, and every example's snippets and layout."""

import json

import gymnasium
import numpy as np
import pytest

from tests.playground.browser import Playground, run_in_shell

VIEWS = ("curl", "Python", "Reply")
AWKWARD_IDS = [
    "<img src=x onerror=alert(1)><b>x</b>",
    "it's \"$(echo no)\" `x` $HOME \\n \\ ! ''' {0} %s",
    "007 é 日本 😀 \u202e\u2028\U000e0041\t" + "w" * 80,
]


def assert_snippets_give_the_reply_shown(playground, capsys):
    reply = playground.reply()
    assert run_in_shell(playground.code("curl")) == reply
    exec(playground.code("Python"), {})
    assert json.loads(capsys.readouterr().out) == reply


@pytest.mark.parametrize("slug", ["price", "finite", "lake"])
def test_each_example_runs_as_curl_and_as_python_and_fits_a_phone(page, server, slug, capsys):
    playground = Playground(page).open(f"{server}/#{slug}")
    assert sum(playground.shares()) == pytest.approx(1, abs=0.005)
    assert page.locator("#tradeoff svg").is_visible()
    assert_snippets_give_the_reply_shown(playground, capsys)
    assert not playground.clipped_on_a_phone()


def test_ids_stay_text_in_the_page_and_in_the_snippets(playground, capsys):
    playground.tune().paste("".join(f"arm {i}\t900\t{90 * i}\n" for i in range(3)))
    texts = {f"Arm, row {i}": name for i, name in enumerate(AWKWARD_IDS, 1)}
    playground.type(texts | {"Draw key": AWKWARD_IDS[1]})
    for panel in ("#split", "#lifts", "#cost"):
        assert playground.page.locator(f"{panel} bdi").all_text_contents() == AWKWARD_IDS
    assert playground.page.locator("main :is(img, b)").count() == 0
    for route in ("/report", "/decide"):
        playground.choose(route)
        assert all(text.replace("\n", "").isprintable() for text in map(playground.code, VIEWS))
        assert_snippets_give_the_reply_shown(playground, capsys)
        assert playground.request()["model"]["arm"] == AWKWARD_IDS
    assert not playground.clipped_on_a_phone()
    echo = playground.code("curl").replace("curl", 'last() { printf %s "$6"; }; last', 1)
    assert run_in_shell(echo)["model"]["arm"] == AWKWARD_IDS


def test_prices_that_break_the_shape_are_refused_unless_fitted(playground):
    playground.choose("Price curve")
    playground.type({"Price, price 1": "$4.50"})
    assert playground.page.locator("#split bdi").first.inner_text() == "4.5"
    playground.field("Fit the nearest concave curve").uncheck()
    assert playground.settle().fault("Revenue a visitor, price 3") == (
        "Revenue a visitor: is below the line from row 2 to row 4. "
        "Raise it, or tick “Fit the nearest concave curve”."
    )
    playground.type({"Price, price 5": "6"})
    assert playground.faults() == ["Price: is already in row 2"]


def test_the_finite_class_shows_its_prior_and_keeps_its_edits(playground):
    playground.choose("Finite class")
    prior = playground.shares("#picture")
    assert prior == pytest.approx(playground.reply()["worst_case"], abs=1e-3)
    assert np.count_nonzero(prior) > 1
    playground.type({"B, model 2": "70"})
    playground.choose("Your experiment")
    playground.choose("Finite class")
    assert "0% to 100%" in playground.fault("B, model 2")
    assert playground.is_stale()


@pytest.mark.parametrize("slippery", [True, False])
def test_the_lake_is_gymnasiums_and_its_visits_are_the_drawn_policys(page, server, slippery):
    lake = gymnasium.make("FrozenLake-v1", is_slippery=slippery).unwrapped
    playground = Playground(page).open(f"{server}/#lake")
    page.get_by_label("Slippery").set_checked(slippery)
    playground.type({"Map": "\n".join(row.tobytes().decode() for row in lake.desc)})
    reply = playground.reply()

    ends = np.isin(lake.desc.ravel(), [b"H", b"G"])
    moves, rewards = np.zeros((16, 4, 16)), np.zeros((16, 4))
    for state, action in np.ndindex(16, 4):
        for chance, later, reward, _ in [] if ends[state] else lake.P[state][action]:
            moves[state, action, later] += chance
            rewards[state, action] += chance * reward
    values, chances = np.zeros(16), [np.eye(16)[0]]
    for actions in reply["choice"]["policy"]:
        values = (rewards + moves @ values).max(axis=1)
        chances.append(chances[-1] @ moves[range(16), actions])

    def visits():
        texts = page.locator(".lake .visits").all_text_contents()
        return [float(text.strip("<>").replace("%", "e-2")) for text in texts]

    assert reply["optimal_value"] == pytest.approx(values[0])
    assert visits() == pytest.approx(sum(chances), abs=0.01)
    page.get_by_role("slider", name="Step").fill("3")
    assert visits() == pytest.approx(chances[2], abs=0.001)
    arrows = ["←↓→↑"[action] for action in np.array(reply["choice"]["policy"][2])[~ends]]
    assert page.locator(".lake .arrow").all_text_contents() == arrows


def test_on_firm_ice_the_arrows_are_the_route_to_the_goal(page, server):
    playground = Playground(page).open(f"{server}/#lake")
    page.get_by_label("Slippery").uncheck()
    reply = playground.settle().reply()
    assert reply["gaps"][reply["choice"]["index"]] == 0
    cells = page.locator(".lake td").evaluate_all(
        "cells => cells.map((cell) => cell.querySelector('.arrow')?.textContent ?? cell.className)"
    )
    grid, place = np.reshape(cells, (4, 5)), np.array([0, 0])
    moves = {"←": (0, -1), "↓": (1, 0), "→": (0, 1), "↑": (-1, 0)}
    for _ in range(sum(cell in moves for cell in cells)):
        place += moves[grid[*place]]
        assert place.min() >= 0
    assert grid[*place] == "goal"


def test_a_bad_map_or_horizon_is_refused(page, server):
    playground = Playground(page).open(f"{server}/#lake")
    for text, message in [("SFX\nFFG", "only the letters"), ("SF\nFFG", "row 2"), ("", "one S")]:
        playground.type({"Map": text})
        assert message in playground.fault("Map")
    playground.type({"Map": "s f g", "Horizon": "0"})
    assert "from 1 to 50" in playground.fault("Horizon")
    playground.type({"Horizon": "1"})
    assert playground.reply()["optimal_value"] == 0
