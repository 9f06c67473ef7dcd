"""Requests with known answers, and requests that must be refused, through every interface."""

import json
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

import gapweight
from gapweight.cli.main import app

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]


def cases(having):
    return [pytest.param(case, id=case["name"]) for case in CASES if having in case]


def body(case):
    return case.get("body") or json.dumps({**case["request"], "key": "case"})


def by_command(case):
    return CliRunner().invoke(app, ["decide", "-"], input=body(case))


@pytest.mark.parametrize("case", cases("expect"))
def test_answers(case, server):
    reply = httpx.post(f"{server}/decide", content=body(case), timeout=300).json()
    assert reply == gapweight.decide(**json.loads(body(case))).model_dump(mode="json")
    assert reply == json.loads(by_command(case).stdout)

    seen = {
        **reply,
        "certificate": reply["certificate"]["value"],
        "sorted_gaps": sorted(reply.get("gaps", [])),
        "sorted_probabilities": sorted(reply["probabilities"]),
    }
    for name, expected in case["expect"].items():
        if name == "certificate_at_most":
            assert seen["certificate"] <= expected
        else:
            assert seen[name] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("case", cases("refused"))
def test_refusals(case, server):
    response = httpx.post(f"{server}/decide", content=body(case), timeout=300)
    assert response.status_code == (400 if "body" in case else 422)
    for word in case["refused"]:
        assert word in response.text

    with pytest.raises(gapweight.InvalidRequest) as raised:
        gapweight.decide(**json.loads(body(case)))
    command = by_command(case)
    assert command.exit_code == 2
    if "request" in case:
        assert raised.value.detail == response.json()["detail"]
        assert command.stderr == f"gapweight: {raised.value}\n"
