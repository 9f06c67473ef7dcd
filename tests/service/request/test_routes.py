import codecs
import gzip
import json
import shutil
import socket
import subprocess
from contextlib import ExitStack

import httpx
import numpy as np
import pytest

import gapweight
from gapweight.schemas import wire
from tests.service.helpers import (
    EXPERIMENT,
    PACKED,
    SMALL,
    connect,
    fault,
    get,
    head,
    metric,
    post,
    read_reply,
    sending,
    slate,
)


@pytest.mark.parametrize(
    "request_",
    [SMALL, slate(3000, 2), slate(3000, 400), slate(200_000, 1)],
    ids=["on the loop", "short queue", "short queue, then long", "long queue"],
)
def test_every_path_gives_the_librarys_answer(server, request_):
    request_ = {**request_, "key": "k"}
    assert post(server, request_).json() == gapweight.decide(**request_).model_dump(mode="json")


def test_requests_that_arrive_together_get_their_own_answers_and_refusals(server):
    requests = [{**SMALL, "gamma": gamma} for gamma in (1, -1, 2, 0, 3) * 4]
    requests.insert(3, {**slate(3000, 2), "key": "k"})
    with ExitStack() as stack:
        connections = [stack.enter_context(sending(server, each)) for each in requests]
        together = [read_reply(connection).json() for connection in connections]
    assert together == [post(server, each).json() for each in requests]


def test_analyze_gives_the_librarys_answer(server):
    expected = gapweight.analyze(SMALL["model"]).model_dump(mode="json")
    assert post(server, {"model": SMALL["model"]}, "/analyze").json() == expected


def test_report_gives_the_librarys_answer_and_is_counted(server):
    def counted():
        return metric(server, "requests_total", route="/report", kind="experiment", status="200")

    before, reply = counted(), post(server, {"model": EXPERIMENT}, "/report").json()
    assert reply == gapweight.report(EXPERIMENT).model_dump(mode="json")
    assert (reply["winner"], counted()) == ("blue", before + 1)
    refused = post(server, {"model": SMALL["model"]}, "/report")
    assert fault(refused, 422)["loc"] == ["body", "model", "kind"]


def test_each_row_of_a_batch_is_what_decide_gives(server):
    rows = [SMALL, {**SMALL, "gamma": -1}, 7, {**SMALL, "key": "view-2"}] * 100
    alone = [post(server, row).json() for row in rows[:4]]
    assert post(server, {"requests": rows}, "/decide/batch").json() == {"results": alone * 100}
    assert post(server, {"requests": []}, "/decide/batch").json() == {"results": []}


@pytest.mark.parametrize(
    ("sent", "accept", "expected"),
    [
        (wire.JSON, "*/*", wire.JSON),
        (wire.JSON, wire.MSGPACK, wire.MSGPACK),
        (wire.JSON, "application/msgpack;q=0", wire.JSON),
        (wire.JSON, "application/msgpack; q=0.2, application/json", wire.JSON),
        (wire.JSON, "application/json;q=0.5, Application/MsgPack", wire.MSGPACK),
        (wire.MSGPACK, "*/*", wire.MSGPACK),
        (wire.MSGPACK, "", wire.MSGPACK),
        (wire.MSGPACK, wire.JSON, wire.JSON),
        ("application/vnd.msgpack", "*/*", "application/vnd.msgpack"),
        ("application/x-msgpack", wire.JSON, wire.JSON),
        (wire.JSON, "application/x-msgpack", "application/x-msgpack"),
    ],
)
def test_the_format_of_replies_and_refusals(server, sent, accept, expected):
    headers = {"content-type": f"{sent}; charset=utf-8", "accept": accept}
    for request, field in (SMALL, "choice"), ({}, "detail"):
        reply = post(server, content=wire.dumps(request, sent), headers=headers)
        assert reply.headers["content-type"] == expected
        assert field in wire.loads(reply.content, expected)


def test_raw_buffers_travel_both_ways(server):
    request = {**SMALL, "model": {"kind": "bandit", "means": np.linspace(0, 1, 100_000)}}
    reply = post(server, content=wire.dumps(request, wire.MSGPACK), headers=PACKED)
    sent_back = wire.read_buffer(wire.loads(reply.content, wire.MSGPACK)["probabilities"])
    np.testing.assert_array_equal(sent_back, gapweight.decide(**request).probabilities)


@pytest.mark.parametrize("body", [b"", b"{", b'{"gamma": NaN}', b"\xff\xfe{\x00}\x00"])
def test_a_body_that_does_not_parse_gets_400(server, body):
    assert fault(post(server, content=body), 400)["type"] == "json_invalid"


def test_a_body_that_is_not_text_is_refused_with_its_cause(server):
    zipped = gzip.compress(wire.dumps(SMALL))
    refused = post(server, content=zipped, headers={"content-encoding": "gzip"})
    assert fault(refused, 415)["loc"] == ["header", "content-encoding"]
    assert post(server, SMALL, headers={"content-encoding": "identity"}).status_code == 200
    for body in zipped, wire.dumps(SMALL, wire.MSGPACK), json.dumps(SMALL).encode("utf-16"):
        assert "compressed, binary or in another" in fault(post(server, content=body), 400)["msg"]


@pytest.mark.parametrize("path", ["/docs", "/readyz", "/decide", "/decide/batch", "/report"])
def test_a_final_slash_leads_to_the_route_at_whatever_address_the_client_used(server, path):
    reply = get(server, f"{path}/")
    used = httpx.URL(f"https://example.test:8443/prefix{path}/")
    assert reply.status_code == 307
    assert f"{used.join(reply.headers['location'])}/" == used


@pytest.mark.parametrize("request_", [SMALL, slate(3000, 2), slate(3000, 400)])
def test_a_client_that_shuts_down_its_writing_side_is_answered(server, request_):
    request_ = {**request_, "key": "k"}
    with sending(server, request_) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert read_reply(connection).json() == post(server, request_).json()
        assert connection.recv(1) == b""


def test_a_wrong_path_or_method_is_refused_in_the_usual_form(server):
    assert "/decide" in fault(post(server, SMALL, "/decision"), 404)["msg"]
    assert fault(get(server, "/decide"), 405)["msg"] == "takes only POST"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize(
    "flags",
    [["-d"], ["--data-binary"], ["--http2", "-d"], ["-0", "-d"], ["-HExpect:100-continue", "-d"]],
)
def test_bare_curl_with_a_file_saved_on_windows(server, tmp_path, flags):
    file = tmp_path / "request.json"
    file.write_bytes(codecs.BOM_UTF8 + json.dumps(SMALL, indent=2).replace("\n", "\r\n").encode())
    command = ["curl", "-sS", "--noproxy", "*", *flags, f"@{file}", f"{server}/decide"]
    assert json.loads(subprocess.check_output(command, timeout=60)) == post(server, SMALL).json()


def test_a_body_may_come_in_chunks_or_long_after_its_headers(server):
    body, expected = wire.dumps(SMALL), post(server, SMALL).json()
    assert post(server, content=iter([body[:9], body[9:]])).json() == expected
    with connect(server) as connection:
        connection.sendall(head(len(body), "Expect: 100-continue"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert read_reply(connection).json() == expected


def test_pipelined_requests_are_answered_in_order(server):
    slow, quick = wire.dumps({**slate(3000, 20), "key": "first"}), wire.dumps(SMALL)
    with connect(server) as connection:
        connection.sendall(head(len(slow)) + slow + head(len(quick), "Connection: close") + quick)
        connection.shutdown(socket.SHUT_WR)
        replies = connection.makefile("rb").read()
    assert replies.index(b'"first"') < replies.index(b'"view-1"')
