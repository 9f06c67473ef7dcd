"""Just under and just over each limit, on servers whose memory the kernel caps."""

import re
import resource
import socket
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import msgpack
import numpy as np
import pytest

from fixtures.servers import started
from gapweight.schemas import wire
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.parse import parse
from gapweight.schemas.request import DecideRequest
from gapweight.service.request.decoding import decode
from gapweight.service.request.refusals import Refused
from tests.service.helpers import (
    PACKED,
    SMALL,
    connect,
    fault,
    head,
    metric,
    post,
    read_reply,
    slate,
    until,
)

BODY = 8_000_000
ARMS = 200_000
ANSWER_IN_JSON = {**PACKED, "accept": wire.JSON}


def bandit(arms):
    return {"model": {"kind": "bandit", "means": np.linspace(0, 1, arms, dtype="f4")}, "gamma": 9}


def cost(request):
    return parse(DecideRequest, request, DEFAULT_LIMITS).cost


def send(url, request, route="/decide"):
    return post(url, None, route, content=wire.dumps(request, wire.MSGPACK), headers=ANSWER_IN_JSON)


@contextmanager
def capped(spare, **limits):
    """A server whose worker can allocate `spare` more bytes, and no more."""
    env = {f"GAPWEIGHT_{name.upper()}": str(value) for name, value in limits.items()}
    with started("--warm", "bandit", env=env) as server:
        [worker] = server.workers()
        used = 1024 * int(
            re.findall(r"VmData:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[0]
        )
        resource.prlimit(worker, resource.RLIMIT_DATA, (used + spare, used + spare))
        yield server.url
        assert server.workers() == [worker]
        assert metric(server.url, "refusals_total", reason="out_of_memory") == 0


@pytest.fixture(scope="module")
def url():
    limits = {"max_body": BODY, "max_held": 1.5 * BODY, "max_batch": 50, "max_reply": ARMS}
    with capped(300_000_000, transfer_timeout=3, **limits) as url:
        yield url


@pytest.mark.parametrize("chunked", [False, True])
def test_body(url, chunked):
    def padded(size):
        body = wire.dumps(SMALL).ljust(size)
        return iter([body]) if chunked else body

    assert post(url, content=padded(BODY)).status_code == 200
    assert "limit of 8,000,000" in fault(post(url, content=padded(BODY + 1)), 413)["msg"]
    assert metric(url, "held_bytes") == 0


def test_a_huge_length_is_refused_before_its_body(url):
    with connect(url) as connection:
        connection.sendall(head(10**15))
        fault(read_reply(connection), 413)


def test_a_client_that_sends_everything_before_reading_still_gets_its_refusal(url):
    with connect(url) as connection:
        connection.sendall(head(4 * BODY, "Connection: close") + bytes(4 * BODY))
        fault(read_reply(connection), 413)


def test_refused_bodies_are_freed_at_once(url):
    """Together they are larger than the cap on memory."""
    for _ in range(50):
        fault(send(url, {"model": {"kind": "bandit", "means": np.full(999_000, np.nan)}}), 422)


def test_headers(url):
    assert post(url, SMALL, headers={"cookie": "x" * 60_000}).status_code == 200
    with connect(url) as connection:
        connection.sendall(b"POST /decide HTTP/1.1\r\nCookie: ")
        post(url, SMALL)  # The server has read that much by now.
        connection.sendall(b"x" * 66_000)
        assert "limit of 65,536" in read_reply(connection).text


@pytest.mark.parametrize(("depth", "status"), [(1024, 422), (1025, 400), (10**6, 400)])
def test_nesting(url, depth, status):
    fault(post(url, content=b"[" * depth + b"]" * depth), status)
    fault(post(url, content=b"\x91" * depth + b"\x00", headers=ANSWER_IN_JSON), status)


def test_lists_that_claim_lengths_they_lack_are_never_allocated(url):
    body = (b"\xdd" + (10**6).to_bytes(4)) * 1000 + bytes(10**6)
    assert fault(post(url, content=body, headers=ANSWER_IN_JSON), 400)["type"] == "msgpack_invalid"


def test_batch_length(url):
    assert send(url, {"requests": [SMALL] * 50}, "/decide/batch").status_code == 200
    refused = send(url, {"requests": [SMALL] * 51}, "/decide/batch")
    assert "batch limit of 50" in fault(refused, 422)["msg"]


def test_reply_size_alone_and_over_a_batch(url):
    most = ARMS * ARMS // int(cost(bandit(ARMS)).reply)
    assert send(url, bandit(most)).status_code == 200
    assert "reply limit" in fault(send(url, bandit(most + 1)), 422)["msg"]
    batch = {"requests": [bandit(most // 2), bandit(most // 2 + 2)]}
    assert "reply limit" in fault(send(url, batch, "/decide/batch"), 422)["msg"]


def test_work_and_memory():
    limits = {"max_work": cost(slate(3000, 400)).work, "max_memory": cost(bandit(ARMS)).memory}
    with capped(100_000_000, **limits) as url:
        assert post(url, slate(3000, 400)).status_code == 200
        assert "work limit" in fault(post(url, slate(3000, 401)), 422)["msg"]
        assert send(url, bandit(ARMS)).status_code == 200
        assert "memory limit" in fault(send(url, bandit(ARMS + 1)), 422)["msg"]
        swelling = b"[" + b"{}," * 5_000_000 + b"{}]"
        assert "memory limit" in fault(post(url, content=swelling), 413)["msg"]


def sparse_mdp(horizon=3, state=1):
    columns = {"state": [0, state], "action": [0, 0], "next": [state, 0], "probability": [1, 1]}
    transitions = {**columns, "reward": [0, 1]}
    return {"kind": "tabular_mdp", "horizon": horizon, "transitions": transitions, "initial": 0}


def ring_mdp(states, horizon):
    pairs = np.arange(2 * states)
    transitions = {"state": pairs // 2, "action": pairs % 2, "next": (pairs + 1) // 2 % states}
    transitions |= {"probability": np.ones(2 * states), "reward": pairs % 2}
    return {"kind": "tabular_mdp", "horizon": horizon, "transitions": transitions, "initial": 0}


@pytest.mark.parametrize(
    "fields",
    [
        {"model": sparse_mdp(horizon=10**9)},
        {"model": sparse_mdp(state=10**11)},
        {"model": ring_mdp(400, 50), "include": ["policies"]},
    ],
    ids=["horizon", "index", "policies"],
)
def test_a_tiny_body_that_asks_for_a_huge_job(url, fields):
    assert "limit" in fault(send(url, {"gamma": 10, **fields}), 422)["msg"]


def test_slow_uploads_hold_bounded_memory_for_a_bounded_time(url):
    body = wire.dumps(SMALL)
    with connect(url) as slow:
        slow.sendall(head(BODY) + bytes(BODY - 1))
        until(lambda: metric(url, "held_bytes") == BODY - 1)
        assert post(url, content=body.ljust(BODY // 2 + 1)).status_code == 200
        refused = post(url, content=body.ljust(BODY // 2 + 2))
        assert fault(refused, 503)["type"] == "memory_full"
        assert post(url, SMALL).status_code == 200
        fault(read_reply(slow), 408)
    assert metric(url, "held_bytes") == 0
    assert post(url, content=body.ljust(BODY)).status_code == 200


def test_a_reply_that_is_never_read_is_dropped(url):
    body = wire.dumps(bandit(ARMS), wire.MSGPACK)
    request = (
        head(len(body), "Content-Type: application/msgpack", "Accept: application/json") + body
    )
    with connect(url) as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.sendall(request)
        until(lambda: metric(url, "held_bytes") > 4e6)
        until(lambda: metric(url, "refusals_total", reason="download_timeout") == 1)
        assert metric(url, "held_bytes") == 0


@pytest.mark.parametrize("media_type", [wire.JSON, wire.MSGPACK])
@pytest.mark.parametrize(
    "item", [0.5, -20, [], {}, [[[[]]]], {"": {"": {"": {}}}}, "ab", "é" * 9 + "😀"], ids=repr
)
def test_the_estimate_for_decoding_is_never_too_low(media_type, item):
    body = wire.dumps({"items": [item] * 20_000}, media_type)
    tracemalloc.start()
    document = wire.loads(body, media_type)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    with pytest.raises(Refused):
        decode(body, media_type, kept)
    assert decode(body, media_type, 101 * len(body)) == document


def test_raw_buffers_cost_only_their_own_size_to_decode():
    row = {"model": {"ids": ["a", "b"], "means": np.zeros(20_000), "counts": np.zeros(2000)}}
    for document in row, {"requests": [row] * 3}, {"requests": [row] * 40}:
        body = wire.dumps(document, wire.MSGPACK)
        assert decode(body, wire.MSGPACK, 2.2 * len(body)) == msgpack.unpackb(body)
