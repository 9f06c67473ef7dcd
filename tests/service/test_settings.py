import re
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gapweight.cli.main import app
from gapweight.schemas.kinds import KINDS
from gapweight.service.settings import Settings


def serve(*flags, **variables):
    env = {f"GAPWEIGHT_{name.upper()}": value for name, value in variables.items()}
    return CliRunner().invoke(app, ["serve", *flags], env=env)


def test_the_manual_lists_every_setting_with_its_default_and_flag(monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    rows = re.findall(r"^\| `(GAPWEIGHT_\w+)` \| `?([-\w]*)`? ?\| `?([^`|]*)`? \|", manual, re.M)
    assert [name for name, *_ in rows] == [f"GAPWEIGHT_{n.upper()}" for n in Settings.model_fields]
    for name, _, default in rows:
        if default == "unset":
            monkeypatch.delenv(name, raising=False)
        else:
            monkeypatch.setenv(name, default)
    assert Settings() == Settings.model_construct(_fields_set=Settings().model_fields_set)
    flags = set(re.findall(r"--\w+", serve("--help").output)) - {"--help"}
    assert {flag for _, flag, _ in rows if flag} == flags


@pytest.mark.parametrize(
    ("text", "kinds"), [("all", KINDS), ("none", ()), ("bandit, finite", ("bandit", "finite"))]
)
def test_the_kinds_to_warm(monkeypatch, text, kinds):
    monkeypatch.setenv("GAPWEIGHT_WARM", text)
    assert Settings().warm == kinds


def test_a_key_loses_its_final_newline_and_is_never_shown():
    settings = Settings(api_key="private\n")
    assert settings.api_key.get_secret_value() == "private"
    assert "private" not in repr(settings) + serve(api_key="privaté").output


@pytest.mark.parametrize(
    ("flags", "variables", "named"),
    [
        (["--workers", "0"], {}, "--workers"),
        (["--warm", "bandits"], {}, "--warm"),
        ([], {"api_key": ""}, "GAPWEIGHT_API_KEY"),
        ([], {"port": "tcp://gapweight:80"}, "GAPWEIGHT_PORT"),
        ([], {"deadline": "nan"}, "GAPWEIGHT_DEADLINE"),
        ([], {"max_body": "2e9"}, "GAPWEIGHT_MAX_HELD"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_starts(flags, variables, named):
    result = serve(*flags, **variables)
    assert result.exit_code == 2
    assert named in result.output


def test_a_flag_overrides_its_variable_and_a_busy_port_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = serve("--port", str(port), port="not a port")
    assert result.exit_code == 1
    assert f"cannot listen on 127.0.0.1:{port}" in result.output
