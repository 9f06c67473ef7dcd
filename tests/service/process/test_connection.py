import threading
import time

import pytest
import uvicorn

from fixtures.servers import free_port
from gapweight.service.process.connection import Connection
from tests.service.helpers import connect, head, read_reply, until

PERIOD = 0.2


async def echo_length(scope, receive, send):
    size, more = 0, True
    while more:
        message = await receive()
        size, more = size + len(message.get("body", b"")), message.get("more_body")
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"%d" % size})


@pytest.fixture(scope="module")
def url():
    port = free_port()
    options = {"lifespan": "off", "log_config": None, "timeout_keep_alive": PERIOD}
    server = uvicorn.Server(uvicorn.Config(echo_length, port=port, http=Connection, **options))
    thread = threading.Thread(target=server.run)
    thread.start()
    until(lambda: server.started)
    yield f"http://127.0.0.1:{port}"
    server.should_exit = True
    thread.join()


def test_a_connection_outlasts_a_slow_request_but_not_idleness(url):
    with connect(url) as connection:
        connection.sendall(head(2) + b"{")
        time.sleep(4 * PERIOD)
        connection.sendall(b"}")
        assert read_reply(connection).text == "2"
        assert connection.recv(1) == b""


def test_headers_that_trickle_in_do_not_keep_a_connection(url):
    def trickle():
        for _ in range(1000):
            connection.sendall(b"x")
            time.sleep(PERIOD / 10)

    with connect(url) as connection:
        connection.sendall(b"POST /decide HTTP/1.1\r\nCookie: ")
        with pytest.raises(ConnectionError):
            trickle()


def test_an_offer_to_upgrade_is_declined_and_the_body_is_kept(url):
    with connect(url) as connection:
        for _ in range(2):
            connection.sendall(head(3, "Connection: Upgrade", "Upgrade: h2c") + b"abc")
            assert read_reply(connection).text == "3"


def test_what_is_not_http_gets_400(url):
    with connect(url) as connection:
        connection.sendall(b"hello\r\n\r\n")
        assert read_reply(connection).status_code == 400
