"""A table gives the same experiment however it was saved, or a message with the row and cause."""

import datetime
import gzip
import pickle
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gapweight
from gapweight import Experiment, InvalidRequest
from gapweight.schemas.table import reader, scan
from gapweight.schemas.table.layout import MissingColumn

HEAD = "period,arm,visitors,conversions\n"
ROWS = "2026-03-12,old,12000,600\n2026-03-12,007,11800,1660\n2026-03-13,old,900,36\n"
CLEAN = HEAD + ROWS + "2026-03-13,007,1500,70\n"
CELLS = [(0, "old", 12000, 600), (0, "007", 11800, 1660), (1, "old", 900, 36), (1, "007", 1500, 70)]


@pytest.fixture
def read(tmp_path):
    def read(text, name="results.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Experiment.from_table(tmp_path / name, **options)

    return read


def cells(model, squares=False):
    ids = model.decision_ids()
    return [(j, ids[a], *rest[: 2 + squares]) for j, a, *rest in zip(*model.cells(), strict=True)]


def thousands(separator, mark):
    text = CLEAN.replace(",", separator)
    for number in ("12000", "11800", "1660", "1500"):
        text = text.replace(number, f'"{int(number):,}"'.replace(",", mark))
    return text


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "pasted cells": CLEAN.replace(",", "\t"),
    "Excel's mark and line ends": "\ufeffsep=,\r\n" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": HEAD + ROWS.replace("\n", "\r\n", 1)[:-1] + "\r2026-03-13,007,1500,70\r\n",
    "a title": '"Checkout test,\nby arm",,,\narm,all\n\n' + CLEAN,
    "capitals and spaces": CLEAN.replace(HEAD, HEAD.upper()).replace(",", " , "),
    "empty rows": CLEAN.replace("1660\n", "1660\n\n,,,\n  \n") + ",,,\n",
    "thousands commas": thousands(",", ","),
    "thousands commas, pasted": thousands("\t", ","),
    "thousands commas, with semicolons": thousands(";", ","),
    "thousands points": thousands(";", "."),
    "thousands points, with commas": thousands(",", "."),
    "thousands spaces": thousands(";", "\u202f"),
    "whole numbers as floats": CLEAN.replace("600\n", "600.000\n").replace("900,", "9e2,"),
    "day first": CLEAN.replace("2026-03-12", "12/03/2026").replace("2026-03-13", "13/03/2026"),
    "dates spelt in two ways": CLEAN.replace("2026-03-12,007", "12.3.26,007"),
    "a month's name": CLEAN.replace("2026-03-13,007", '"Mar 13, 2026",007'),
    "a row of totals": CLEAN + "Grand Total,,26200,2366\n",
    "subtotals": CLEAN + "2026-03-12,Total,23800,2260\n2026-03-13,Total,2400,106\n",
    "rows that add up": HEAD + ROWS + "2026-03-13,007,750,35\n" * 2,
    "notes": CLEAN.replace(HEAD, HEAD[:-1] + ",notes\n").replace("600\n", '600,"a\nb"\n'),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_reads_alike_however_it_was_saved(read, text):
    assert cells(read(text)) == CELLS


def test_names_encodings_and_compression(read):
    assert cells(read(CLEAN, "it's [a]*.CSV")) == CELLS
    assert cells(read(gzip.compress(CLEAN.encode()), "a.csv.gz")) == CELLS
    assert cells(read(CLEAN.encode("utf-16"), encoding="utf-16")) == CELLS
    western = CLEAN.replace("old", "é€").encode("cp1252")
    assert read(western, encoding="cp1252").ids == ["é€", "007"]
    for text in (western, (HEAD + ROWS * 3000).encode() + western[len(HEAD) :]):
        with pytest.raises(InvalidRequest, match=r"not UTF-8 text.*`encoding`"):
            read(text)


@pytest.mark.parametrize(
    ("separator", "written", "options", "totals"),
    [
        (",", ["1.234", "2.500"], {}, [1.234, 2.5]),
        (",", ['"$1,234.50"', "(2.5)"], {}, [1234.5, -2.5]),
        (",", ['"1,234"', '"2,5"'], {}, [1.234, 2.5]),
        (",", ['"12,34,567.5"', "−3"], {}, [1234567.5, -3]),
        (";", ["1.234", "2,5 €"], {}, [1234, 2.5]),
        (";", ["1.234", "2.5"], {}, [1.234, 2.5]),
        (";", ["1 234,567", "2"], {}, [1234.567, 2]),
        ("\t", ["1 234,567", "2"], {}, [1234.567, 2]),
        (";", ["1.234", "2"], {"decimal": ","}, [1234, 2]),
        (";", ["1.234", "2"], {"decimal": "."}, [1.234, 2]),
    ],
)
def test_the_decimal_mark_is_the_one_that_reads_every_number(
    read, separator, written, options, totals
):
    text = "arm|total\na|{}\nb|{}\n".replace("|", separator).format(*written)
    assert read(text, **options).total.tolist() == totals


SQUARES = "arm,visitors,total,squares\na,10,50,300\n"
REFUSED = {
    "more conversions": ("T\n\n" + HEAD + "\n" + ROWS + "2026-03-13,007,15,70\n", "row 8: .*more"),
    "hidden by a sum": (CLEAN + "2026-03-13,007,1,2\n", "row 6: .*more conversions"),
    "raw, and over 1": ("arm,conversions\na,0\na,0\n\na,2\nb,1\n", "row 5: .*each row is one"),
    "negative": (CLEAN.replace("900", "-900"), "visitors: row 4: must be at least 0"),
    "squares": (SQUARES + "b,10,50,20\n", "squares: row 3: .*too little"),
    "no squares": ("arm,visitors,total\na,10,50\nb,10,40\n", "squares: this column is missing"),
    "an empty cell": (CLEAN.replace(",36", ","), "conversions: row 4: the cell is empty"),
    "no arm": (CLEAN.replace("13,old", "13, "), "arm: row 4: the cell is empty"),
    "text": (CLEAN.replace("900", "n/a"), "visitors: row 4: 'n/a' is not a number"),
    "an infinity": ("arm,total\na,1\na,inf\nb,2\n", "total: row 3: 'inf' is not a number"),
    "a percentage": (CLEAN.replace(",36", ",4%"), "row 4: '4%' is not a number"),
    "a doubtful mark": ("arm;total\na;2\nb;1.234\n", r"row 3: '1.234' may have .*`decimal`"),
    "a doubtful comma": ('arm,total\na,2\nb,"1,234"\n', r"row 3: '1,234' may have .*`decimal`"),
    "two marks": ("arm;total\na;2,5\nb;1,5\nb;1.5\n", r"row 4: '1.5' is not .*`decimal`"),
    "unquoted commas": (CLEAN.replace("1500", "1,500"), "row 5 has 5 cells under 4 headings"),
    "an open quote": ('arm,total,note\na,1,\nb,2,"x\na,3,\n', "row 3 opens a quote"),
    "a slip": (CLEAN.replace("13,old", "13,Old"), "row 4: 'Old' looks like another spelling"),
    "a wrong total": (CLEAN + "Total,,5,1\n", "arm: row 6: the cell is empty"),
    "two metrics": ("arm,conversions,total\na,1,5\n", "two metrics"),
    "two headings": ("arm,Arm,total\na,b,5\n", "2 columns are headed 'arm'"),
    "dates left out": (CLEAN.replace("period", "Date"), "'Date' looks like one"),
    "fine periods": (
        "period,arm,visitors,conversions\n1,a,70,1\n2,b,70,1\n",
        "no period holds two arms",
    ),
    "no rows": (HEAD, "has no rows"),
    "nothing": ("\n", "the file is empty"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_row_and_the_cause(read, text, message):
    with pytest.raises(InvalidRequest, match=message):
        read(text)


def test_a_missing_column_comes_with_the_headings_to_choose_from(read):
    text = "Results\n" + CLEAN.replace(HEAD, "Day,Variant,Users,Orders\n")
    with pytest.raises(MissingColumn, match="the headings are 'Day', 'Variant'") as refused:
        read(text)
    error = pickle.loads(pickle.dumps(refused.value))
    assert (error.column, error.headings) == ("arm", ["Day", "Variant", "Users", "Orders"])
    names = {"arm": "variant", "visitors": "USERS", "conversions": "Orders"}
    assert cells(read(text, period="day", **names)) == CELLS
    assert cells(read(text, period="", **names)) == [
        (0, "old", 12900, 636),
        (0, "007", 13300, 1730),
    ]
    with pytest.raises(InvalidRequest, match="did you mean `period`"):
        read(text, periods="day")


def test_naming_one_metric_sets_the_other_aside(read):
    text = "arm,conversions,total\na,1,5\nb,0,0\n"
    assert read(text, total="total").total.tolist() == [5, 0]
    assert read(text, conversions="conversions").conversions.tolist() == [1, 0]


TIMES = [datetime.datetime(2026, 3, *time) for time in [(1, 3, 5), (1, 3, 59, 59), (1, 15, 5)]]
TIMES += [datetime.datetime(2026, 3, 2)]
EPOCH = datetime.datetime(1970, 1, 1)
CLOCKS = {
    "ISO": str,
    "fractions and Z": lambda t: f"{t:%Y-%m-%dT%H:%M:%S}.250Z",
    "a zone": lambda t: f"{t - datetime.timedelta(hours=8)}-08:00",
    "BigQuery": lambda t: f"{t} UTC",
    "ISO with PM": lambda t: f"{t:%Y-%m-%d %I:%M:%S %p}",
    "American": lambda t: f"{t:%m/%d/%y %I:%M %p}",
    "European": lambda t: f"{t:%d.%m.%Y %H:%M:%S}",
    "seconds": lambda t: f"{(t - EPOCH).total_seconds():.0f}",
    "milliseconds": lambda t: f"{(t - EPOCH).total_seconds():.0f}000",
    "serial days": lambda t: f"{(t - EPOCH).total_seconds() / 86400 + 25569:.7f}",
}


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_timestamps_are_cut_to_the_hour_or_the_day(read, clock):
    rows = [f"{clock(time)},{arm},1\n" for time in reversed(TIMES) for arm in "ab"]
    text = "period,arm,conversions\n" + "".join(rows)
    by_hour = read(text, every="hour")
    assert by_hour.period.names == ["2026-03-01T03:00", "2026-03-01T15:00", "2026-03-02T00:00"]
    assert by_hour.cells().visitors.tolist() == [2, 2, 1, 1, 1, 1]
    assert read(text, every="day").cells().visitors.tolist() == [3, 3, 1, 1]


def test_timestamps_that_cannot_serve_are_refused(read):
    with pytest.raises(InvalidRequest, match="period: row 4: 'Tue' is not a date"):
        read(CLEAN.replace("2026-03-13", "Tue"), every="day")
    rows = (f"{EPOCH + datetime.timedelta(seconds=max(i, 1))},{i % 2},0\n" for i in range(300))
    with pytest.raises(InvalidRequest, match=r"a period to themselves.*`every`"):
        read("period,arm,conversions\n" + "".join(rows))


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "Period": pd.Timestamp("2026-03-01") + pd.to_timedelta(np.arange(600) * 7, "min"),
            "arm": [3, 1, 2, *rng.integers(1, 4, 597)],
            "profit": rng.integers(-1, 20, 600) / 4,
            "won": rng.random(600) < 0.3,
        }
    )


@pytest.mark.parametrize("form", ["pandas", "indexed", "polars", "lazy", "parquet", "csv"])
def test_rows_for_each_visitor_give_what_the_same_rows_give_in_a_request(visits, form, tmp_path):
    polars = pl.DataFrame({name: column.to_numpy() for name, column in visits.items()})
    polars.write_parquet(tmp_path / "v.parquet")
    visits.to_csv(tmp_path / "v.csv")
    table = {
        "pandas": visits.astype({"arm": "category"}),
        "indexed": visits.set_index(["Period", "arm"]),
        "polars": polars,
        "lazy": polars.lazy(),
    }.get(form, str(tmp_path / f"v.{form}"))
    arm = visits.arm.astype(str if form == "csv" else int)
    for field, heading in (("total", "profit"), ("conversions", "won")):
        ours = Experiment.from_table(table, every="day", **{field: heading})
        sent = Experiment(period=visits.Period.dt.date, arm=arm, **{field: visits[heading]})
        assert cells(ours, squares=True) == cells(sent, squares=True)
        assert gapweight.report(ours) == gapweight.report(sent)
        assert gapweight.report(ours.model_dump(mode="json")) == gapweight.report(sent)


def test_a_fault_in_a_frame_is_named_by_position(visits):
    visits.loc[41, "profit"] = np.nan
    with pytest.raises(InvalidRequest, match="total: the row at position 41: the cell is empty"):
        Experiment.from_table(visits, total="profit", every="day")
    with pytest.raises(InvalidRequest, match="must be a path or a data frame, not a list"):
        Experiment.from_table([])


def test_a_frame_may_hold_types_that_duckdb_lacks():
    days = pd.PeriodIndex(["2026-03-02", "2026-03-02", "2026-03-01", "2026-03-01"], freq="D")
    frame = pd.DataFrame({"period": days, "arm": [2.0, 1.0] * 2, "total": range(4), "other": 1j})
    assert cells(Experiment.from_table(frame)) == [
        (0, 2, 1, 2),
        (0, 1, 1, 3),
        (1, 2, 1, 0),
        (1, 1, 1, 1),
    ]


def test_settled_ids_and_remaining_reach_the_experiment(read):
    text = "arm,visitors,conversions,settled\n1,10,1,TRUE\n2,10,2,yes\n2,5,0,f\n"
    model = read(text, ids=[3, 2, 1], remaining=50)
    assert model.remaining == 50
    assert [arm.visitors for arm in gapweight.report(model).arms] == [0, 10, 10]
    with pytest.raises(InvalidRequest, match=r"row 2: .*not one of `ids`"):
        read(text, ids=["2"])
    with pytest.raises(InvalidRequest, match="settled: row 4: must be true or false"):
        read(text.replace(",f", ",2"))


def test_arms_keep_their_order_past_the_first_rows(read, monkeypatch):
    monkeypatch.setattr(reader, "_HEAD", 2)
    assert read("arm,total\nm,1\nm,1\nm,2\nz,1\na,1\n").ids == ["m", "z", "a"]


def test_too_many_different_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(scan, "MOST_GROUPS", 3)
    with pytest.raises(InvalidRequest, match="over 3 different rows"):
        read(CLEAN)


def test_reading_stops_at_a_deadline(tmp_path):
    deadline = gapweight.Deadline()
    with pytest.raises(gapweight.DeadlineExceeded), scan.database(tmp_path, deadline.check) as db:  # noqa: PT012
        deadline.cancel()
        db.execute("SELECT sum(hash(range)) FROM range(2_000_000_000)")


def test_a_file_that_is_not_parquet_is_refused(read, tmp_path):
    with pytest.raises(InvalidRequest, match="cannot be read"):
        read(CLEAN, "a.parquet")
    duckdb.sql(f"COPY (SELECT [1] AS arm, [2] AS total) TO '{tmp_path}/b.parquet'")
    with pytest.raises(InvalidRequest, match=r"total: row 1: '\[2\]' is not a number"):
        Experiment.from_table(tmp_path / "b.parquet")


def test_an_experiment_loads_no_reader_until_it_is_asked_to():
    script = "import sys, gapweight; gapweight.Experiment; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"duckdb", "narwhals", "dateutil"} & set(loaded)
