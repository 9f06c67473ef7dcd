"""The route that reads a file for the page."""

from types import SimpleNamespace

import httpx
import pytest

from gapweight import Deadline
from gapweight.service.playground.upload import MOST_ROWS, Upload, answer_upload

CLEAN = {"arm": ["007", "new"], "visitors": [1200, 900], "conversions": [60, 36]}


@pytest.fixture
def read(server):
    with httpx.Client(base_url=server, timeout=None) as client:
        yield lambda text, **more: client.post("/playground/table", json={"text": text, **more})


@pytest.mark.parametrize(
    "text",
    [
        "arm,visitors,conversions\n007,1200,60\nnew,900,36\n",
        'Checkout\r\n\r\nVariant,Unique Users,Orders\r\n007,"1,200",60\r\n,,\r\nnew,900,36\r\n',
        "GROUP;SESSIONS;CLICKS;NOTE\n007;1.200;60;x\nnew;900;36;\n",
        "Variation\tUsers\tConversions\n007\t1 200\t60\nnew\t900\t36\nTotal\t2 100\t96",
        "user_id,treatment,is_converted\n"
        + "".join(f"{i},007,{i < 60}\n" for i in range(1200))
        + "".join(f"{i},new,{i < 36}\n" for i in range(900)),
    ],
    ids=["clean", "title", "semicolons", "pasted", "visitors"],
)
def test_files_as_people_save_them_give_the_clean_table(read, text):
    assert read(text).json()["table"] == CLEAN


def test_settled_rows_stay_apart_and_amounts_keep_their_squares(read):
    text = "day,arm,cost,settled\n1,a,2,yes\n1,a,3,yes\n1,a,-4,no\n1,b,5,yes"
    assert read(text).json()["table"] == {
        "period": ["1", "1", "1"],
        "arm": ["a", "a", "b"],
        "settled": [False, True, True],
        "visitors": [1, 2, 1],
        "total": [-4, 5, 5],
        "squares": [16, 13, 25],
    }


@pytest.mark.parametrize(
    ("heading", "label", "every", "periods"),
    [
        ("Timestamp", lambda i: f"2025-03-01 0{i // 100}:{i % 60:02}:07", "hour", 4),
        ("seen_at", lambda i: 1_740_787_200 + 400 * i, "day", 2),
        ("Date", lambda i: f"03/01/2025 {1 + i // 100}:{i % 60:02}:{i % 59:02} PM", "hour", 4),
        ("time", lambda i: f"week {i // 200}", None, 2),
    ],
)
def test_timestamps_are_cut_to_fit_the_traffic(read, heading, label, every, periods):
    rows = "".join(f"{label(i)},{'ab'[i % 2]},0\n" for i in range(400))
    reply = read(f"{heading},arm,conversions\n{rows}").json()
    assert (reply["layout"]["every"], len(set(reply["table"]["period"]))) == (every, periods)


def test_a_heading_in_doubt_is_left_to_the_user(read):
    text = "variant,group,converted\na,x,1\nb,x,0"
    reply = read(text).json()
    assert reply["headings"] == ["variant", "group", "converted"]
    assert reply["fault"]["loc"] == ["body", "arm"]
    chosen = read(text, layout=reply["layout"] | {"arm": "variant"}).json()
    assert chosen["table"]["arm"] == ["a", "b"]


def test_the_time_of_a_conversion_is_not_taken_for_the_period(read):
    reply = read("converted_at,seen_at,arm,converted\n,2025-03-01,a,0\n,2025-03-01,b,0").json()
    assert reply["table"]["period"] == ["2025-03-01"] * 2


def test_what_cannot_be_shown_is_a_fault(read):
    many = "arm,conversions\n" + "".join(f"{i},1\n" for i in range(MOST_ROWS + 1))
    assert read(many).json()["fault"]["type"] == "limit_exceeded"
    for text in ("arm,conversions\n", "\0\1\2", '"', "hello"):
        assert read(text).json()["fault"]["msg"]
    assert read(7).status_code == 422


def test_an_upload_never_fills_the_temporary_folder(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=50))
    reply = answer_upload(Upload(text="arm,conversions\na,1\nb,0"), Deadline())
    assert "temporary folder" in reply["fault"]["msg"]
