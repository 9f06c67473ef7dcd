"""The client, against the real service and against a scripted stand-in on loopback."""

import asyncio
import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import gapweight
from fixtures.servers import free_port, running
from gapweight.client import AsyncClient, Client, Retries, ServiceError
from gapweight.schemas import wire

MODEL = {"kind": "bandit", "ids": ["a", 7, "é"], "means": [0.1, 0.12, 0.07]}
BUSY = wire.dumps({"detail": [{"loc": [], "msg": "the queue is full", "type": "busy"}]})
QUICK = Retries(backoff=0.001)


class Scripted(BaseHTTPRequestHandler):
    """Plays the server's `script` of failures, and then answers as the library does."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.path, self.client_address, body))
        self.server.agent = self.headers["User-Agent"]
        step = self.server.script.pop(0) if self.server.script else None
        if step in ("drop", "stall"):
            time.sleep(0.3 * (step == "stall"))
            self.close_connection = True
            return
        status, headers, reply = step or (200, {}, self.answer(body))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(reply)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def answer(self, body):
        return wire.dumps(gapweight.decide(**wire.loads(body, wire.MSGPACK)).model_dump())

    def log_message(self, *args):
        pass


@pytest.fixture
def scripted():
    gapweight.decide(MODEL, gamma=1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.script, server.seen, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def client(server):
    with Client(server, timeout=600) as client:
        yield client


def test_answers_are_the_librarys(client):
    typed = gapweight.Bandit(means=np.float32([0.1, 0.3, 0.2]), ids=range(3))
    for model in (MODEL, typed):
        fields = {"gamma": np.float32(50), "guardrails": gapweight.Guardrails(floor=0.1)}
        fields |= {"key": "k", "slots": 2}
        assert client.decide(model, **fields) == gapweight.decide(model, **fields)
    assert client.analyze(MODEL, gammas=[1, 10]) == gapweight.analyze(MODEL, gammas=[1, 10])


def test_labels_are_matched_as_the_library_does(client):
    means, counts = pd.Series({"a": 0.1, "b": 0.2}), pd.Series({"b": 900, "a": 40})
    model = {"kind": "bandit", "means": means, "counts": counts}
    for request in (
        {"model": model, "guardrails": {"floor": pd.Series({"b": 0.0, "a": 0.45})}},
        {"model": MODEL, "gamma": 900, "guardrails": {"floor": {7: 0.1, "é": 0.4}}},
    ):
        expected = gapweight.decide(**request, key="k")
        assert client.decide(**request, key="k") == expected
        assert client.decide_batch([request | {"key": "k"}]) == [expected]
    with pytest.raises(gapweight.InvalidRequest, match=r"model\.counts: has no label 'a'"):
        client.decide(model | {"counts": counts[:1]})


def test_an_experiment_travels_as_a_dict_or_a_class(server, client):
    table = {"period": [1, 1, "2", "2"], "arm": [7, "b", "b", 7], "conversions": [0, 1, 1, 0]}
    for model in {"kind": "experiment", **table}, gapweight.Experiment(**table):
        assert client.decide(model, key="k") == gapweight.decide(model, key="k")
        assert client.report(model, control="b") == gapweight.report(model, control="b")
    dated = {"kind": "experiment", **table, "period": [date(2027, 1, day) for day in (1, 1, 2, 2)]}
    assert asyncio.run(AsyncClient(server).report(dated)) == gapweight.report(dated)


@pytest.mark.parametrize("name", ["decide", "analyze", "report"])
def test_an_editor_sees_the_librarys_keywords_each_described(name):
    method = getattr(AsyncClient(), name)
    theirs = inspect.signature(getattr(gapweight, name)).parameters
    ours = inspect.signature(method).parameters
    for keyword in theirs.keys() - {"model", "limits", "timeout"}:
        assert ours[keyword] == theirs[keyword]
    assert all(f"{keyword}: " in method.__doc__ for keyword in ours)


@pytest.mark.parametrize(
    "fields",
    [
        {"model": MODEL | {"means": [0.1, float("nan"), 0.2]}, "gamma": 1},
        {"model": MODEL | {"means": np.ma.array([1, 2, 3], mask=[0, 1, 0])}, "gamma": 1},
        {"model": MODEL | {"ids": [1, 2, 2**70]}, "gamma": 1},
        {"model": MODEL | {"means": {1, 2}}, "gamma": 1},
        {"model": MODEL, "gamma": float("nan"), "regret_budget": 0.1},
        {"model": MODEL, "gama": 1},
    ],
)
def test_refusals_name_the_field_that_the_library_does(client, fields):
    with pytest.raises(gapweight.InvalidRequest) as local:
        gapweight.decide(**fields)
    with pytest.raises(gapweight.InvalidRequest) as remote:
        client.decide(**fields)
    assert remote.value.detail[0]["loc"] == local.value.detail[0]["loc"]


def test_a_bad_row_spoils_no_other(client):
    good, bad = {"model": MODEL, "gamma": 5, "key": "k"}, {"model": MODEL, "gamma": -1}
    first, second, third = client.decide_batch([good, bad, good | {"key": None}])
    assert first == gapweight.decide(**good)
    assert str(second).startswith("gamma: must be above 0")
    assert third == gapweight.decide(**good | {"key": third.key})
    with pytest.raises(gapweight.InvalidRequest, match=r"requests\[1\].gamma"):
        client.decide_batch([good, good | {"gamma": object()}])


def test_threads_share_a_client(client):
    def decide(key):
        return client.decide(MODEL, gamma=5, key=key) == gapweight.decide(MODEL, gamma=5, key=key)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(decide, map(str, range(40))))


def test_async_callers_get_the_same(server, client, scripted):
    request = {"model": MODEL, "gamma": 5, "key": "k"}
    scripted.script = ["drop", (503, {"Retry-After": "0"}, BUSY)]

    async def calls():
        async with AsyncClient(server) as real, AsyncClient(scripted.url, retries=QUICK) as flaky:
            with pytest.raises(gapweight.InvalidRequest, match="gamma"):
                await real.decide(MODEL)
            return await asyncio.gather(
                real.decide(**request),
                flaky.decide(**request),
                real.decide_batch([request]),
                real.analyze(MODEL),
            )

    decision = client.decide(**request)
    assert asyncio.run(calls()) == [decision, decision, [decision], client.analyze(MODEL)]


def test_the_api_key_is_sent():
    with running("--warm", "none", env={"GAPWEIGHT_API_KEY": "a-key-for-this-test"}) as url:
        with Client(url, api_key="a-key-for-this-test", timeout=600) as client:
            assert client.decide(MODEL, gamma=5).gamma == 5
        with Client(url) as client, pytest.raises(ServiceError, match="401") as failure:
            client.decide(MODEL, gamma=5)
    assert failure.value.status == 401


def test_a_retry_repeats_the_request_with_its_key(scripted):
    scripted.script = ["drop", (502, {}, b"<html>Bad gateway</html>")]
    with Client(scripted.url, retries=QUICK) as client:
        decision = client.decide(MODEL, gamma=5)
    (body,) = {body for _, _, body in scripted.seen}
    assert len(scripted.seen) == 3
    assert wire.loads(body, wire.MSGPACK)["key"] == decision.key


def test_retries_are_bounded_and_wait_as_asked(scripted, monkeypatch):
    waits = []
    monkeypatch.setattr("gapweight.client.http.clients.time.sleep", waits.append)
    soon = formatdate(time.time() + 60, usegmt=True)
    scripted.script = [(503, {"Retry-After": after}, BUSY) for after in ("2", soon, "7", "1")]
    client = Client(scripted.url, retries=Retries(longest_wait=100))
    with client, pytest.raises(ServiceError, match="the queue is full") as failure:
        client.decide(MODEL, gamma=5)
    assert (len(scripted.seen), failure.value.retry_after) == (3, 7)
    assert 2 <= waits[0] < 2.1
    assert 30 < waits[1] < 60.2


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ((503, {"Retry-After": "3600"}, BUSY), ServiceError),
        ((504, {}, BUSY), gapweight.DeadlineExceeded),
        ((500, {"Retry-After": "never"}, b""), ServiceError),
        ((200, {}, b"<html>Sign in</html>"), ServiceError),
        ((200, {}, b'{"status": "ok"}'), ServiceError),
        ((413, {}, b"<html>Too large</html>"), ServiceError),
    ],
)
def test_other_failures_are_not_retried(scripted, reply, error):
    scripted.script = [reply]
    with Client(scripted.url) as client, pytest.raises(error):
        client.decide(MODEL, gamma=5)
    assert len(scripted.seen) == 1


@pytest.mark.parametrize("form", ["%a %b %d %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S -0000"])
def test_a_date_to_retry_after_is_in_utc(scripted, monkeypatch, request, form):
    request.addfinalizer(lambda: (monkeypatch.undo(), time.tzset()))
    monkeypatch.setenv("TZ", "EAST-9")
    time.tzset()
    later = time.strftime(form, time.gmtime(time.time() + 600))
    scripted.script = [(503, {"Retry-After": later}, BUSY)]
    with Client(scripted.url) as client, pytest.raises(ServiceError) as failure:
        client.decide(MODEL, gamma=5)
    assert 500 < failure.value.retry_after <= 600


def test_the_reply_to_another_request_is_never_returned(scripted):
    other = gapweight.decide(MODEL, gamma=5, key="other").model_dump()
    replies = other, {"results": [other]}, {"results": []}, other
    scripted.script = [(200, {}, wire.dumps(reply)) for reply in replies]
    with Client(scripted.url) as client:
        with pytest.raises(ServiceError, match="another request"):
            client.decide(MODEL, gamma=5)
        for _ in replies[1:]:
            with pytest.raises(ServiceError, match="another request"):
                client.decide_batch([{"model": MODEL, "gamma": 5}])


def test_silence_is_an_error(scripted):
    scripted.script = ["stall"]
    for url, cause in ((scripted.url, "Timeout"), (f"http://127.0.0.1:{free_port()}", "Connect")):
        client = Client(url, timeout=0.05, retries=Retries(attempts=1))
        with client, pytest.raises(ServiceError, match=cause):
            client.decide(MODEL, gamma=5)


def test_one_connection_carries_raw_arrays_under_a_prefix(scripted):
    means = np.random.default_rng(0).random(10_000)
    with Client(f"{scripted.url}/bandits/") as client:
        for _ in range(3):
            client.decide({"kind": "bandit", "means": means}, gamma=5)
    paths, addresses, bodies = zip(*scripted.seen, strict=True)
    assert (set(paths), len(set(addresses))) == ({"/bandits/decide"}, 1)
    assert means.tobytes() in bodies[0]
    assert scripted.agent == f"gapweight/{gapweight.__version__}"


@pytest.mark.parametrize("bad", [{"url": "localhost:8000"}, {"api_key": "k\n"}, {"timeout": 0}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Client(**bad)
