"""The application without `gapweight serve`: on another server, and mounted."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi import FastAPI

import gapweight
from gapweight.service import create_app
from gapweight.service.settings import Settings
from tests.service.helpers import SMALL, fault


@pytest.fixture
def slow_warm_up(monkeypatch):
    """A warm-up that ends when this is set."""
    done = threading.Event()
    monkeypatch.setattr("gapweight.service.health.warm", lambda kind: done.wait(60))
    yield done
    done.set()


def in_process(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test")


def test_it_warms_up_in_its_lifespan(slow_warm_up):
    app = create_app(Settings(warm=("bandit",)))
    slow_warm_up.set()

    async def use():
        async with app.router.lifespan_context(app), in_process(app) as client:
            assert (await client.get("/readyz")).status_code == 200
            assert (await client.post("/decide", json=SMALL)).status_code == 200
            assert "gapweight_requests_total" in (await client.get("/metrics")).text

    asyncio.run(use())


def test_mounted_it_answers_a_burst_from_the_start_and_becomes_ready(slow_warm_up):
    outer = FastAPI()
    outer.mount("/gw", create_app(Settings(warm=("bandit",))))
    expected = gapweight.decide(**SMALL).model_dump(mode="json")

    async def burst(client):
        replies = await asyncio.gather(*(client.post("/gw/decide", json=SMALL) for _ in range(200)))
        assert [reply.json() for reply in replies] == [expected] * 200

    async def use():
        async with in_process(outer) as client, asyncio.timeout(60):
            await burst(client)
            assert (await client.get("/gw/readyz")).json() == {"status": "warming"}
            slow_warm_up.set()
            while (await client.get("/gw/readyz")).status_code != 200:
                await asyncio.sleep(0.01)
            await burst(client)
            docs = await client.get("/gw/docs/", follow_redirects=True)
            assert (docs.status_code, docs.url.path) == (200, "/gw/docs")

    asyncio.run(use())


def test_threads_with_loops_of_their_own_may_share_it(slow_warm_up):
    app = create_app(Settings(warm=("bandit",)))
    slow_warm_up.set()
    app.health.become_ready()

    async def gammas(gamma):
        async with in_process(app) as client:
            request = SMALL | {"gamma": gamma}
            replies = [await client.post("/decide", json=request) for _ in range(50)]
        return {reply.json()["gamma"] for reply in replies}

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(asyncio.run, map(gammas, (1, 2, 3)))) == [{1}, {2}, {3}]


def test_a_fault_of_our_own_gets_500_and_its_message_stays_out_of_the_reply(monkeypatch, caplog):
    def fail(*_):
        raise KeyError("an id")

    monkeypatch.setattr("gapweight.answers.draw", fail)
    reply = asyncio.run(in_process(create_app(Settings(warm=()))).post("/decide", json=SMALL))
    assert fault(reply, 500)["type"] == "internal_error"
    assert "an id" not in reply.text
    assert "request failed" in caplog.messages
