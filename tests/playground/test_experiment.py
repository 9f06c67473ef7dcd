"""The opening view: getting a table in, what is shown for it, and the address that holds it."""

import re

import pytest

import gapweight
from tests.playground.browser import Playground

TOTALS = [["Mon", "old", "1200", "60"], ["Mon", "new", "1180", "66"], ["Tue", "new", "1500", "70"]]
TOTALS.insert(2, ["Tue", "old", "900", "36"])


def joined(rows, separator="\t"):
    return "".join(separator.join(row) + "\r\n" for row in rows)


def signed(text):
    found = re.findall(r"[+−][\d.,]+%?", text)
    return [float(x.replace("−", "-").replace(",", "").replace("%", "e-2")) for x in found]


def assert_shows(playground, model, decide=None, **report):
    """The page's numbers are the library's for `model`."""
    page, found = playground.page, gapweight.report(model, **report)
    split = gapweight.decide(model, **decide or {}).probabilities
    assert playground.shares() == pytest.approx(split, abs=1e-3)
    assert page.locator("#verdict p").inner_text()[:60] == found.summary.replace(" %", "%")[:60]
    for arm, row in zip(found.arms, page.locator("#lifts tbody tr").all(), strict=True):
        ends = [x for _, x in arm.difference or arm.lift or () if x is not None]
        assert signed(row.locator("td").nth(1).inner_text()) == pytest.approx(ends, rel=0.05)


def test_opens_on_a_sample_and_follows_each_setting(playground):
    model = playground.request()["model"]
    assert len(set(model["period"])) > 1
    assert playground.page.locator("#sample").is_visible()
    assert playground.page.locator("#summary").is_hidden()
    assert_shows(playground, model)
    playground.select("Control", "green")
    playground.select("Goal", "Find a winner soonest")
    assert_shows(playground, model, {"strategy": "identify"}, control="green")
    playground.select("Goal", "Earn the most")
    playground.select("Better is", "Lower")
    playground.type({"Visitors to come": "5,000"})
    lower = {"objective": "minimize"}
    assert_shows(playground, model | {"remaining": 5000}, lower, control="green", **lower)


def test_an_interval_is_drawn_where_its_numbers_say(playground):
    playground.paste("control\t20000\t1000\nup\t20000\t1500\ndown\t20000\t600\nflat\t20000\t1010")
    page = playground.page
    assert page.locator("#verdict h2").inner_text() == "Winner: up"
    rows = page.locator("#lifts tbody tr").all()
    assert [row.get_attribute("class") for row in rows] == ["", "better winner", "worse", ""]
    ticks = page.locator(".ticks span").all()
    (x0, low), (x1, high) = (
        (box["x"] + box["width"] / 2, signed(tick.inner_text())[0])
        for tick in (ticks[0], ticks[-1])
        for box in [tick.bounding_box()]
    )
    for row in rows[1:]:
        box = row.locator(".interval").bounding_box()
        drawn = [low + (high - low) * (box["x"] + dx - x0) / (x1 - x0) for dx in (0, box["width"])]
        assert drawn == pytest.approx(signed(row.locator("td").nth(1).inner_text())[1:], abs=0.01)


def test_with_no_data_the_split_is_even_and_nothing_is_claimed(playground):
    playground.press("Start empty")
    assert playground.shares() == [0.5, 0.5]
    assert playground.page.locator("#verdict h2").inner_text() == "No winner yet"
    assert "could be anything" in playground.page.locator("#lifts").inner_text()
    assert not re.search(
        "NaN|null|undefined|Infinity", playground.page.locator("main").inner_text()
    )
    assert playground.page.locator("#sample").is_hidden()


def test_pasted_cells_fill_the_table(playground):
    playground.paste("950\t120", "Visitors, row 1")
    playground.paste("7000\n8000\n", "Visitors, row 2")
    playground.paste("Thu\tgreen\t900\t9\nFri\tblue\t50\t5\nFri\tgreen\t60\t6", "Period, row 12")
    playground.paste("Mon\tv1\nMon\tv2", "Period, row 2")
    model = playground.request()["model"]
    assert model["arm"][:4] == ["control", "v1", "v2", "control"]
    assert model["visitors"][:3] + model["conversions"][:1] == [950, 7000, 8000, 120]
    assert model["visitors"][11:] == [900, 50, 60]
    for label, message in [("Conversions, row 1", "run past"), ("Visitors to come", "one cell")]:
        playground.paste("950\t120", label)
        assert message in playground.fault(label)
        assert playground.request()["model"] == model


@pytest.mark.parametrize("label", [None, "Period, row 1"])
def test_a_pasted_table_takes_the_place_of_the_sample(playground, label):
    headed = [["Day", "Variant", "Users", "Orders"], *TOTALS]
    for text, expected in [
        (joined(TOTALS), TOTALS),
        (joined(row[1:] for row in TOTALS), [["", *row[1:]] for row in TOTALS]),
        (joined(headed), TOTALS),
        (joined(headed, ","), TOTALS),
    ]:
        playground.paste(text, label)
        assert playground.cells() == expected
        playground.back()
        assert playground.page.locator("#sample").is_visible()


def test_a_file_of_visitors_is_added_up_and_its_columns_can_be_changed(playground):
    rows = [
        [
            f"2025-03-0{1 + i // 200} 10:{i % 60:02}:{i % 59:02}",
            "BA"[i % 2],
            str(i % 5 == 0),
            f"{i % 3}",
        ]
        for i in range(400)
    ]
    playground.drop(joined([["seen_at", "group", "converted", "revenue"], *rows], ",").encode())
    days = [[f"2025-03-0{day}T10:00", arm, "100", "20"] for day in (1, 2) for arm in "BA"]
    assert playground.cells() == days
    assert playground.field("Control").input_value() == "A"
    assert "period from “seen_at”" in playground.page.locator("#mapping summary").inner_text()

    playground.page.locator("#mapping summary").click()
    playground.select("Or an amount", "revenue")
    model = {
        "kind": "experiment",
        "period": [row[0][:10] for row in rows],
        "arm": [row[1] for row in rows],
        "total": [int(row[3]) for row in rows],
    }
    assert_shows(playground, model, control="A")


def test_a_file_that_cannot_be_read_says_why_in_the_pages_words(playground):
    for content, name, message in [
        (b"PK\x03\x04", "results.xlsx", "Save it as CSV"),
        (b"", "empty.csv", "the file is empty"),
        (b"arm,visitors,conversions\na,10,1\nb,10,11", "a.csv", "Conversions: row 3: "),
        (b"<b>kind</b>,conversions\na,1\nb,0", "<i>.csv", "Arm column: choose its heading"),
    ]:
        playground.drop(content, name)
        (fault,) = playground.faults()
        assert message in fault
        assert not re.search("`|option", fault)
        assert playground.is_stale()
    assert playground.page.locator("main :is(b, i)").count() == 0
    playground.select("Arm column", "<b>kind</b>")
    playground.drop(b"hello")
    playground.press("Back to the table")
    assert playground.cells() == [["", "a", "1", "1"], ["", "b", "1", "0"]]
    assert not playground.is_stale()


def test_two_time_columns_are_not_pooled_unasked(playground):
    playground.drop(b"start_date,end_date,kind,conversions\nMon,x,a,1\nMon,y,b,0")
    playground.select("Arm column", "kind")
    assert "choose “None” to pool" in playground.faults()[0]
    playground.select("Period column", "start_date")
    assert playground.request()["model"]["period"] == ["Mon", "Mon"]


def test_a_file_in_another_encoding_is_read_once_that_is_chosen(playground):
    playground.drop("arm;visitors;conversions\ngrün;1.200;60\nweiß;900;36".encode("cp1252"))
    assert "not UTF-8" in playground.fault("Encoding")
    playground.select("Encoding", "Windows-1252")
    assert playground.cells() == [["", "grün", "1200", "60"], ["", "weiß", "900", "36"]]


def test_a_long_table_has_pages_and_a_fault_names_its_row(playground):
    playground.paste(joined([str(i // 2), "ab"[i % 2], "1000", str(50 + i)] for i in range(30)))
    playground.press("Later rows")
    playground.type({"Visitors, row 14": "1"})
    playground.press("Earlier rows")
    assert playground.faults() == ["Conversions in row 14: cannot be more than the visitors"]
    playground.press("Later rows")
    playground.press("Remove row 14")
    assert playground.request()["model"]["conversions"] == [50 + i for i in range(30) if i != 13]


def test_long_numbers_are_whole_on_a_phone(playground):
    playground.paste("2025-03-01\tcontrol\t123,456,789,012\t12,345,678,901\n2025-03-01\tb\t900\t9")
    playground.tune().type({"γ value": "123,456,789"})
    assert not playground.clipped_on_a_phone()


def test_the_address_holds_the_inputs(playground, browser):
    playground.paste(joined(TOTALS))
    playground.select("Control", "new")
    playground.tune().type({"Budget value": "0.3%", "Arm, row 1": "größe/#🙂"})
    request, url = playground.request(), playground.page.url
    with browser.new_context() as context:
        shared = Playground(context.new_page()).open(url)
        assert (shared.request(), shared.field("Control").input_value()) == (request, "new")
        shared.page.goto(url[:-20])
        shared.page.reload()
        assert "This is the sample" in shared.settle().page.locator("#unread").inner_text()


def test_the_screen_follows_the_address_and_back(playground, server):
    page = playground.page
    playground.type({"Visitors, row 1": "7777"})
    page.goto(f"{server}/#finite")
    page.get_by_role("heading", name="The least favourable prior").wait_for()
    playground.settle().type({"B, model 2": "71%"})
    playground.choose("FrozenLake")
    playground.back()
    assert playground.field("B, model 2").input_value() == "71%"
    assert page.get_by_role("radio", name="Finite class").is_checked()
    playground.back()
    assert playground.request()["model"]["visitors"][0] == 7777
