import json
import os
import subprocess
import sys

import httpx
import pytest
from typer.testing import CliRunner

import gapweight
from gapweight.cli.curve_plot import curve_figure
from gapweight.cli.curve_table import print_curve
from gapweight.cli.main import app

# With means alone the certificate is (K - 1)/(4γ), so 1000·value + 0.05·γ is least at γ = 100.
REQUEST = {
    "model": {"kind": "bandit", "means": [0.1, 0.12, 0.07]},
    "gammas": [1000, 10, 100],
    "rounds": 1000,
    "estimation_error": 0.05,
}


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "request.json"
    path.write_text(json.dumps(REQUEST))
    return str(path)


def run(*arguments, **options):
    return CliRunner().invoke(app, ["analyze", *map(str, arguments)], **options)


def on_a_terminal(*arguments):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gapweight.cli", "analyze", *arguments]
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb"):
        subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "dumb"})
        return screen.read(65536).decode()


def analysis(*points, **fields):
    names = ("gamma", "expected_gap", "value", "certificate_gamma")
    return gapweight.Analysis(curve=[dict(zip(names, p, strict=True)) for p in points], **fields)


def test_piped_output_is_the_reply_of_the_service(file, server):
    reply = httpx.post(f"{server}/analyze", json=REQUEST, timeout=60).json()
    assert json.loads(run(file).stdout) == reply
    assert json.loads(run("-", input=json.dumps(REQUEST)).stdout) == reply


def test_a_terminal_gets_a_table(file):
    text = on_a_terminal(file)
    rows = [line.split() for line in text.splitlines() if line.strip()[:1].isdigit()]
    assert [(row[0], row[2]) for row in rows] == [
        ("1000", "0.0005"),
        ("10", "0.05"),
        ("100", "0.005"),
    ]
    assert "Best gamma: 100, with a regret estimate of 10." in text
    assert "holds at" not in text


def test_a_terminal_gets_json_when_asked(file):
    assert json.loads(on_a_terminal(file, "--json"))["best_gamma"] == 100


def test_the_table_shows_missing_and_rescaled_certificates_and_the_lower_bound(capsys):
    bound = {"value": 7, "gamma": 2, "note": "holds up to constants"}
    print_curve(analysis((1, 0.5, None, 84), (2, 0.25, 0.75, 168), lower_bound=bound))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "gamma expected gap certificate holds at gamma" in lines
    assert "1 0.5 none 84" in lines
    assert "Lower bound on regret: 7, at gamma 2. It holds up to constants." in lines


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_plot_is_written_beside_the_usual_output(file, tmp_path, name, start):
    result = run(file, "--plot", tmp_path / name)
    assert json.loads(result.stdout)["best_gamma"] == 100
    assert (tmp_path / name).read_bytes().startswith(start)


def test_plot_draws_the_curve_in_order_of_gamma():
    _, certificate = curve_figure(gapweight.analyze(**REQUEST)).axes
    curve, best = certificate.lines
    assert list(curve.get_xdata()) == [10, 100, 1000]
    assert list(curve.get_ydata()) == pytest.approx([0.05, 0.005, 0.0005])
    assert best.get_xdata()[0] == 100


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("points", "scales"),
    [
        ([(1, 0.0, -0.5, 1), (2, 0.0, 0.5, 2)], ["linear", "linear"]),
        ([(1, 0.5, None, 1)], ["log"]),
        ([(1e-100, 1e100, 1e200, 1), (1e100, 1e-300, 1e-100, 1)], ["log", "log"]),
    ],
)
def test_plot_loses_no_awkward_point(points, scales, tmp_path):
    figure = curve_figure(analysis(*points))
    figure.savefig(tmp_path / "curve.png", dpi=20)
    assert [axes.get_yscale() for axes in figure.axes] == scales


@pytest.mark.parametrize(
    ("name", "reason"), [("curve.txt", "must end in"), ("absent/curve.png", "does not exist")]
)
def test_a_plot_that_cannot_be_written_is_refused(file, tmp_path, name, reason):
    result = run(file, "--plot", tmp_path / name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert reason in result.stderr


def test_without_matplotlib_only_the_plot_is_refused(file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run(file, "--plot", tmp_path / "curve.png")
    assert result.exit_code == 2
    assert "pip install matplotlib" in result.stderr
    assert run(file).exit_code == 0


def test_a_refusal_names_the_field():
    result = run("-", input=json.dumps(REQUEST | {"gammas": [1, 0]}))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "gammas[1]: must be above 0" in result.stderr


def test_importing_the_command_loads_nothing_heavy():
    code = "import sys, gapweight.cli.analyze; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "gapweight.cli.analyze" in loaded.split()
    assert not {"numpy", "pydantic", "matplotlib", "rich.table"} & set(loaded.split())
