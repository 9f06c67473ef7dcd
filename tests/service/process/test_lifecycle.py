import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from fixtures.servers import SERVE, Server, free_port, launched, started
from gapweight.schemas import wire
from tests.service.helpers import (
    ENDLESS,
    SMALL,
    UNLIMITED,
    connect,
    fault,
    get,
    head,
    log_lines,
    metric,
    post,
    read_reply,
    sending,
    slate,
    until,
)


def refuses_connections(url):
    try:
        connect(url).close()
    except ConnectionError:
        return True
    return False


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_it_is_alive_at_once_and_ready_only_when_the_kernels_are_warm(tmp_path):
    port, cold = free_port(), {"NUMBA_CACHE_DIR": str(tmp_path), "GAPWEIGHT_DRAIN": "0"}
    with launched([*SERVE, "--port", str(port), "--warm", "bandit"], port, cold) as server:
        server.wait_for("/healthz")
        warming = get(server.url, "/readyz")
        assert (warming.status_code, warming.json()) == (503, {"status": "warming"})
        assert post(server.url, SMALL).status_code == 200
        server.wait_for("/readyz")
        compiled = set(tmp_path.rglob("*.nbc"))
        assert post(server.url, slate(50, 3)).status_code == 200
        assert compiled
        assert set(tmp_path.rglob("*.nbc")) == compiled


def test_sigterm_fails_readiness_finishes_requests_and_exits():
    body = wire.dumps(slate(3000, 400))
    with started("--warm", "bandit", env={"GAPWEIGHT_DRAIN": "3"}) as server:
        with connect(server.url) as in_flight:
            in_flight.sendall(head(len(body)) + body[:-1])
            server.process.terminate()
            until(lambda: get(server.url, "/readyz").json() == {"status": "draining"})
            assert get(server.url, "/readyz").status_code == 503
            until(lambda: get(server.url, "/healthz").headers.get("connection") == "close")
            assert post(server.url, SMALL).status_code == 200
            until(lambda: refuses_connections(server.url))
            in_flight.sendall(body[-1:])
            assert read_reply(in_flight).status_code == 200
        assert server.process.wait(30) == 0
        events = [line["event"] for line in log_lines(server)]
        assert events == ["listening", "warm", "draining", "request", "request", "stopped"]


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT])
def test_a_terminals_signals_let_requests_finish_and_free_the_port(number):
    body = wire.dumps(SMALL)
    with started("--warm", "none") as server, connect(server.url) as in_flight:
        in_flight.sendall(head(len(body)) + body[:-1])
        post(server.url, SMALL)
        for pid in server.process.pid, *server.workers():
            os.kill(pid, number)
        until(lambda: refuses_connections(server.url))
        in_flight.sendall(body[-1:])
        assert read_reply(in_flight).status_code == 200
        assert server.process.wait(30) == 0


def test_under_nohup_a_hangup_changes_nothing():
    port = free_port()
    with launched(["nohup", *SERVE, "--port", str(port), "--warm", "none"], port) as server:
        server.wait_for("/readyz")
        workers = server.workers()
        for pid in server.process.pid, *workers:
            os.kill(pid, signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1)
        assert (get(server.url, "/readyz").status_code, server.workers()) == (200, workers)


def test_on_a_terminal_it_says_its_address_and_stops_when_that_closes(tmp_path):
    port, (window, terminal) = free_port(), pty.openpty()
    command = ["setsid", "--ctty", *SERVE, "--port", str(port), "--warm", "none"]
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
    try:
        os.close(terminal)
        server = Server(f"http://127.0.0.1:{port}", process, tmp_path / "no log")
        server.wait_for("/readyz")
        assert os.read(window, 4096).startswith(f"Gapweight is serving on {server.url}".encode())
        os.close(window)
        assert process.wait(30) == 0
        assert refuses_connections(server.url)
    finally:
        process.kill()


def test_a_worker_that_has_loaded_pyomo_leaves_only_json_in_the_log():
    """Python would warn of a leaked semaphore, once the last process had gone."""
    model = {"kind": "tabular_mdp", "horizon": 1, "initial": 0}
    model |= {"transitions": [[[1.0], [1.0]]], "rewards": [[0.0, 1.0]]}
    with started("--warm", "none") as server:
        assert post(server.url, {"model": model, "gamma": 5, "solver": "lp"}).status_code == 200
        children = server.children()
        server.process.terminate()
        until(lambda: not any(map(is_running, children)))
        server.process.wait(30)
        assert log_lines(server)[-1]["event"] == "stopped"


def test_metrics_need_no_disk_and_leave_no_files(monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    with started("--warm", "none") as server:
        [worker] = server.workers()
        mapped = re.findall(r"/\S+\.db$", Path(f"/proc/{worker}/maps").read_text(), re.M)
    assert {Path(name).parents[1] for name in mapped} == {Path("/dev/shm")}
    assert not any(map(os.path.exists, mapped))


def test_the_exit_is_bounded_whatever_is_in_flight():
    with (
        started("--warm", "bandit", "--deadline", "2", env=UNLIMITED) as server,
        connect(server.url) as stalled,
        sending(server.url, ENDLESS) as solving,
    ):
        stalled.sendall(head(100))
        until(lambda: metric(server.url, "running", lane="long") == 1)
        server.process.terminate()
        fault(read_reply(solving), 504)
        assert server.process.wait(20) == 0


def test_a_dead_worker_is_replaced_and_only_its_counts_live_on():
    with started("--warm", "bandit", env=UNLIMITED) as server:
        post(server.url, SMALL)
        [worker] = server.workers()
        with sending(server.url, ENDLESS):
            until(lambda: metric(server.url, "running", lane="long") == 1)
            os.kill(worker, signal.SIGKILL)
        until(lambda: worker not in server.workers())
        assert post(server.url, SMALL).status_code == 200  # It waited at the port, still open.
        assert metric(server.url, "requests_total", status="200") == 2
        assert metric(server.url, "running") == 0
        assert any(line.get("worker") == worker for line in log_lines(server))


def test_a_worker_that_dies_during_its_health_check_is_replaced_before_that_times_out():
    with started("--warm", "none") as server:
        [worker] = server.workers()
        os.kill(worker, signal.SIGSTOP)
        time.sleep(1)  # The supervisor asks twice a second, and then waits 30 s for the answer.
        os.kill(worker, signal.SIGKILL)
        until(lambda: worker not in server.children(), patience=20)
        assert post(server.url, SMALL).status_code == 200


def test_workers_do_not_outlive_a_killed_supervisor(tmp_path):
    with started("--warm", "none", env={"TMPDIR": str(tmp_path)}) as server:
        server.process.kill()
        until(lambda: refuses_connections(server.url))
