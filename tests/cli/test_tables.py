"""`gapweight decide` and `gapweight report`, on tables and on requests."""

import json

import duckdb
import numpy as np
import pytest
from typer.testing import CliRunner

import gapweight
from gapweight.cli.main import app
from gapweight.cli.report_plot import report_figure
from gapweight.reporting import history
from gapweight.schemas.report import ReportRequest

MODEL = {
    "kind": "experiment",
    "period": ["Mon"] * 3 + ["Tue"] * 3,
    "arm": ["1", "2", "3"] * 2,
    "visitors": [9000, 9000, 9000, 4000, 20000, 3000],
    "conversions": [450, 560, 440, 160, 1000, 110],
}
CSV = "Day;Variant;Users;Orders\n" + "".join(
    ";".join(map(str, row)) + "\n" for row in zip(*list(MODEL.values())[1:], strict=True)
)
NAMES = ["--period", "day", "--arm", "variant", "--visitors", "users", "--conversions", "orders"]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text(CSV)
    return path


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


def document(reply):
    return json.loads(reply.model_dump_json())


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ("", {}),
        ("--objective minimize --slots 2", {"objective": "minimize", "slots": 2}),
        ("--strategy identify", {"strategy": "identify"}),
        ("--gamma 5 --include intervals", {"gamma": 5, "include": ["intervals"]}),
        ("--floor 0.1 --excluded 3", {"guardrails": {"floor": 0.1, "excluded": ["3"]}}),
        ("--cap 2=0.5,3=0.1 --cap 1=0.9", {"guardrails": {"cap": [0.9, 0.5, 0.1]}}),
        ("--regret-budget 0.001", {"regret_budget": 0.001}),
        (
            "--ids 3,2,1,new --remaining 900",
            {"model": MODEL | {"ids": ["3", "2", "1", "new"], "remaining": 900}},
        ),
    ],
)
def test_a_table_and_options_give_the_reply_to_the_same_request(table, options, fields):
    result = run("decide", table, *NAMES, "--key", "k", *options.split())
    expected = gapweight.decide(**{"model": MODEL, "key": "k"} | fields)
    assert json.loads(result.stdout) == document(expected)


def test_a_table_or_a_request_may_be_piped_or_have_any_name(tmp_path):
    expected = document(gapweight.report(MODEL, control="3"))
    for text, names in ((CSV, NAMES), (json.dumps({"model": MODEL}), [])):
        (tmp_path / "saved.txt").write_text(text)
        for file in ("-", tmp_path / "saved.txt"):
            result = run("report", file, *names, "--control", "3", "--json", input=text)
            assert json.loads(result.stdout) == expected


def test_typed_ids_find_the_numbers_of_a_parquet_file(table, tmp_path):
    duckdb.sql(f"COPY (FROM '{table}') TO '{tmp_path}/a.parquet'")
    options = ["--control", "3", "--excluded", "2", "--confidence", "0.9", "--json"]
    result = run("report", tmp_path / "a.parquet", *NAMES, *options)
    model = MODEL | {"arm": [1, 2, 3] * 2}
    expected = gapweight.report(model, control=3, excluded=[2], confidence=0.9)
    assert json.loads(result.stdout) == document(expected)


def test_a_report_is_a_table_and_its_sentence(table):
    lines = run("report", table, *NAMES).stdout.splitlines()
    report = gapweight.report(MODEL)
    assert lines[2].split()[:2] == ["1", "13,000"]
    lift = report.arms[1].lift
    assert f"{100 * lift.lower:+.1f} % to {100 * lift.upper:+.1f} %" in lines[3]
    assert lines[-1] == report.summary


def test_ids_stay_text_in_a_terminal_and_a_plot(tmp_path):
    text = 'arm,visitors,conversions\n[bold]:cat:,90,9\n"\x1b[2J\nx",90,12\n$\\bad$ 疮,0,0\n'
    result = run("report", "-", "--plot", tmp_path / "out.svg", input=text)
    assert "[bold]:cat:" in result.stdout
    assert "\x1b" not in result.stdout
    assert (tmp_path / "out.svg").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report"], "name its heading with --arm; the headings are 'Day', 'Variant'"),
        (["report", *NAMES, "--control", "4"], "control: must be one of the arms"),
        (["decide", *NAMES, "--floor", "5%"], "must be one probability"),
        (["decide", *NAMES, "--every", "day"], "row 2: 'Mon' is not a date"),
    ],
)
def test_bad_input_ends_with_a_message(table, arguments, message):
    result = run(*arguments, table)
    assert result.exit_code == 2
    assert message in result.stderr


def test_options_for_tables_are_refused_with_a_request():
    result = run("decide", "-", "--every", "day", input=json.dumps({"model": MODEL}))
    assert "applies only to a table" in result.stderr


def test_the_plot_shows_what_each_look_would_have_said():
    first = gapweight.report({name: x if name == "kind" else x[:3] for name, x in MODEL.items()})
    last = gapweight.report(MODEL)
    now, then = report_figure(last, history(ReportRequest(model=MODEL))).axes
    lifts = [report.arms[1].lift for report in (first, last)]
    for line, name in zip(then.lines, ("lower", "upper", "estimate"), strict=False):
        expected = [(n, getattr(x, name)) for n, x in zip((27000, 54000), lifts, strict=True)]
        np.testing.assert_allclose(line.get_xydata(), expected)
    assert list(now.lines[0].get_ydata()) == [lifts[1].lower, lifts[1].upper]
