import time
from contextlib import ExitStack

import pytest

from fixtures.servers import started
from gapweight import DeadlineExceeded
from gapweight.client import Client
from gapweight.schemas import wire
from tests.service.helpers import (
    ENDLESS,
    SMALL,
    UNLIMITED,
    cpu_seconds,
    fault,
    get,
    metric,
    post,
    read_reply,
    sending,
    slate,
    until,
)


@pytest.fixture(scope="module")
def small_queue():
    with started("--warm", "bandit", env={**UNLIMITED, "GAPWEIGHT_QUEUE": "1"}) as server:
        yield server


@pytest.fixture
def two_running(small_queue):
    """Both threads are on solves that end only when their clients leave."""
    url = small_queue.url
    with sending(url, ENDLESS), sending(url, ENDLESS):
        until(lambda: metric(url, "running", lane="long") == 2)
        yield url
    until(lambda: metric(url, "running") == 0)


def is_idle(server):
    [worker] = server.workers()
    before = cpu_seconds(worker)
    time.sleep(0.5)
    return cpu_seconds(worker) - before < 0.05


def test_small_and_middling_requests_pass_large_ones(two_running):
    assert post(two_running, SMALL).status_code == 200
    assert post(two_running, slate(3000, 2)).status_code == 200
    assert post(two_running, {"requests": [SMALL] * 500}, "/decide/batch").status_code == 200
    assert metric(two_running, "running", lane="long") == 2


def test_a_full_queue_refuses_while_health_checks_answer(two_running):
    with sending(two_running, ENDLESS):
        until(lambda: metric(two_running, "queue_depth", lane="long") == 1)
        refused = post(two_running, ENDLESS)
        assert fault(refused, 503)["type"] == "queue_full"
        assert refused.headers["retry-after"] == "1"
        assert metric(two_running, "refusals_total", reason="queue_full") == 1
        assert [get(two_running, path).status_code for path in ("/healthz", "/readyz")] == [200] * 2
        assert post(two_running, SMALL).status_code == 200
    until(lambda: metric(two_running, "queue_depth") == 0)  # Its client left, so its place is free.


def test_queued_requests_count_against_the_memory_held():
    room = str(28 * len(wire.dumps(ENDLESS)))  # Each holds eight times its body.
    env = {"GAPWEIGHT_THREADS": "1", "GAPWEIGHT_MAX_BODY": room, "GAPWEIGHT_MAX_HELD": room}
    with started("--warm", "bandit", env=UNLIMITED | env) as server:
        url = server.url
        with sending(url, ENDLESS):
            until(lambda: metric(url, "running", lane="long") == 1)
            one = metric(url, "held_bytes")
            with sending(url, ENDLESS), sending(url, ENDLESS):
                until(lambda: metric(url, "queue_depth", lane="long") == 2)
                assert metric(url, "held_bytes") == 3 * one
                assert fault(post(url, ENDLESS), 503)["type"] == "memory_full"
                assert post(url, SMALL).status_code == 200
        until(lambda: metric(url, "held_bytes") == 0)


def test_clients_that_leave_stop_their_work_and_the_queue_moves_on(small_queue):
    url = small_queue.url
    with ExitStack() as leaving:
        for _ in range(2):
            leaving.enter_context(sending(url, ENDLESS))
        until(lambda: metric(url, "running", lane="long") == 2)
        with sending(url, slate(3000, 400)) as waiting:
            until(lambda: metric(url, "queue_depth", lane="long") == 1)
            leaving.close()
            assert read_reply(waiting).status_code == 200
    until(lambda: is_idle(small_queue), patience=10)
    assert metric(url, "refusals_total", reason="client_left") >= 2
    assert metric(url, "held_bytes") == 0


def test_the_504_reaches_a_client_before_its_own_timeout(small_queue):
    url = small_queue.url
    left = metric(url, "refusals_total", reason="client_left")
    with Client(url, timeout=3) as client, pytest.raises(DeadlineExceeded, match=r"of 2\.4 s"):
        client.decide(**ENDLESS)
    assert metric(url, "refusals_total", reason="client_left") == left
    for wrong in "soon", "0", "nan":
        refused = post(url, SMALL, headers={"Gapweight-Deadline": wrong})
        assert fault(refused, 422)["loc"] == ["header", "gapweight-deadline"]


def test_the_deadline_stops_every_route_whether_running_or_queued():
    curve = {"model": slate(500_000, 1)["model"], "gammas": list(range(1, 1001))}
    with started("--warm", "bandit", "--deadline", "0.5", env=UNLIMITED) as server:
        url = server.url
        with sending(url, ENDLESS) as a, sending(url, ENDLESS) as b, sending(url, ENDLESS) as c:
            for connection in a, b, c:
                assert "deadline of 0.5 s" in fault(read_reply(connection), 504)["msg"]
        fault(post(url, {"requests": [SMALL, ENDLESS]}, "/decide/batch"), 504)
        fault(post(url, curve, "/analyze", headers={"Gapweight-Deadline": "900"}), 504)
        until(lambda: is_idle(server), patience=10)
        assert metric(url, "running") == metric(url, "queue_depth") == 0
        assert post(url, SMALL).status_code == 200
