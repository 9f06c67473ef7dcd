"""The key, the metrics and the logs, on one server with two workers."""

import logging
import os
import signal
from contextlib import contextmanager

import httpx
import orjson
import pytest

from fixtures.servers import started
from gapweight.service.telemetry import logs
from tests.service.helpers import (
    EXPERIMENT,
    SMALL,
    connect,
    fault,
    get,
    head,
    log_lines,
    metric,
    post,
    read_reply,
    until,
)

KEY = "private-api-key"
AUTHORIZED = {"authorization": f"Bearer {KEY}"}
ROUTES = {
    "/decide": SMALL,
    "/decide/batch": {"requests": [SMALL]},
    "/analyze": {"model": SMALL["model"]},
    "/report": {"model": EXPERIMENT},
}


@pytest.fixture(scope="module")
def keyed():
    with started("--warm", "bandit", "--workers", "2", env={"GAPWEIGHT_API_KEY": KEY}) as server:
        yield server


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_it_binds_to_loopback_and_is_ready_only_with_every_worker(keyed):
    assert log_lines(keyed)[0]["url"] == keyed.url
    assert metric(keyed.url, "workers_warmed_total") == 2


@pytest.mark.parametrize("route", ROUTES)
def test_every_solving_route_needs_the_key(keyed, route):
    for wrong in "", KEY, "Bearer", f"Bearer {KEY[:-1]}", f"Bearer {KEY}x", f"Basic {KEY}", "é":
        reply = post(keyed.url, ROUTES[route], route, headers={"authorization": wrong.encode()})
        assert fault(reply, 401)["loc"] == ["header", "authorization"]
        assert reply.headers["www-authenticate"] == "Bearer"
    for right in f"Bearer {KEY}", f"bearer  {KEY}":
        assert post(keyed.url, ROUTES[route], route, headers={"authorization": right}).is_success


def test_the_key_is_checked_before_the_body_is_read(keyed):
    with connect(keyed.url) as connection:
        connection.sendall(head(10**12))
        fault(read_reply(connection), 401)


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/metrics", "/openapi.json", "/", "/docs"])
def test_the_other_routes_are_open(keyed, path):
    keyed.wait_for("/readyz")
    assert get(keyed.url, path).status_code == 200


def test_metrics_add_up_over_workers(keyed):
    def totals():
        labels = {"route": "/decide", "kind": "bandit"}
        return [
            metric(keyed.url, "requests_total", status="200", **labels),
            metric(keyed.url, "request_seconds_count", **labels),
            metric(keyed.url, "refusals_total", reason="json_invalid"),
        ]

    before = totals()
    for worker in keyed.workers():
        with paused(worker), httpx.Client(headers=AUTHORIZED, trust_env=False) as other:
            for _ in range(5):
                other.post(f"{keyed.url}/decide", json=SMALL)
            other.post(f"{keyed.url}/decide", content=b"{")
    assert [now - then for now, then in zip(totals(), before, strict=True)] == [10, 10, 2]


def test_logs_and_metrics_hold_no_key_id_or_model(keyed):
    model = {"kind": "bandit", "ids": ["private-a", "private-b"], "means": [0.918273645, 0.1]}
    request = {"model": model, "gamma": 5, "key": "private-user"}
    post(keyed.url, request, "/decide?private", headers=AUTHORIZED)
    post(keyed.url, {**request, "private-field": 1}, headers=AUTHORIZED)
    post(keyed.url, {"model": {"kind": "private"}}, headers=AUTHORIZED)
    post(keyed.url, request, "/private", headers=AUTHORIZED)
    post(keyed.url, request, headers={"authorization": "Bearer private-guess"})

    until(lambda: [line.get("status") for line in log_lines(keyed)[-4:]] == [200, 422, 422, 401])
    line = log_lines(keyed)[-4]
    assert set(line) == {"time", "level", "event", "route", "kind", "status", "ms"}
    assert (line["route"], line["kind"]) == ("/decide", "bandit")
    for text in keyed.log.read_text(), get(keyed.url, "/metrics").text:
        assert "private" not in text
        assert "918273645" not in text


def test_an_exception_is_logged_by_type_and_frames_without_its_message(capfd):
    logs.flush()
    capfd.readouterr()
    logger = logging.Logger("test")
    logger.addHandler(logs.JsonLines())
    try:
        {}["private-id"]
    except KeyError:
        logger.exception("request failed")
    logs.flush()
    text = capfd.readouterr().err
    assert "private" not in text
    assert orjson.loads(text)["error"] == "KeyError"
    assert "test_access.py" in orjson.loads(text)["frames"][0]
