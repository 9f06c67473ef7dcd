"""Requests, raw sockets and probes that the service's tests share."""

import os
import socket
import time
from contextlib import contextmanager
from datetime import datetime
from http.client import HTTPResponse
from pathlib import Path

import httpx
import orjson
from prometheus_client.parser import text_string_to_metric_families

SMALL = {
    "model": {"kind": "bandit", "means": [0.1, 0.12, 0.07, 0.3, 0.2, 0.25, 0.0, 0.11, 0.28, 0.15]},
    "gamma": 500,
    "key": "view-1",
}
EXPERIMENT = {
    "kind": "experiment",
    "arm": ["control", "blue"],
    "visitors": [12000, 11800],
    "conversions": [600, 790],
}
PACKED = {"content-type": "application/msgpack"}


def slate(arms, slots):
    """A real solve whose length the test chooses: each slot solves again."""
    means = [arm / arms for arm in range(arms)]
    return {"model": {"kind": "bandit", "means": means}, "gamma": 100, "slots": slots}


ENDLESS = slate(100_000, 100_000)
"""Minutes of work, for a server started with `UNLIMITED`."""
UNLIMITED = {"GAPWEIGHT_MAX_WORK": "1e15"}

_client = httpx.Client(
    timeout=600, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0)
)


def post(url, document=None, route="/decide", **options):
    return _client.post(url + route, json=document, **options)


def get(url, path):
    return _client.get(url + path)


def fault(reply, status):
    """The first fault of a refusal, which must have this status and the usual form."""
    assert reply.status_code == status, reply.text[:500]
    [first, *_] = reply.json()["detail"]
    assert set(first) == {"loc", "msg", "type"}
    return first


def connect(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)


def head(length, *headers):
    lines = ["POST /decide HTTP/1.1", "Host: test", f"Content-Length: {length}", *headers]
    return ("\r\n".join(lines) + "\r\n\r\n").encode()


@contextmanager
def sending(url, document):
    """A connection that has sent a request, and is closed on leaving whether or not it has read."""
    body = orjson.dumps(document)
    with connect(url) as connection:
        connection.sendall(head(len(body)) + body)
        yield connection


def read_reply(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        return httpx.Response(reply.status, headers=reply.getheaders(), content=reply.read())


def metric(url, name, **labels):
    """The sum of the samples with this name and these labels."""
    families = text_string_to_metric_families(get(url, "/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"gapweight_{name}" and labels.items() <= sample.labels.items()
    )


def until(holds, patience=60):
    end = time.monotonic() + patience
    while not holds():
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.02)


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def log_lines(server):
    """In the order of their times. Each process writes when it is ready to, so the file is not."""
    lines = map(orjson.loads, server.log.read_bytes().split(b"\n")[:-1])
    return sorted(lines, key=lambda line: datetime.fromisoformat(line["time"]))
