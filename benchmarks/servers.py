"""Real servers on loopback, for tests and benchmarks."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import httpx

SERVE = (sys.executable, "-m", "gapweight.cli", "serve")


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    log: Path
    """Its standard output and standard error."""

    def wait_for(self, path: str, patience: float = 900) -> None:
        """Return once `path` answers 200. Compiling every kernel afresh can take minutes."""
        end = time.monotonic() + patience
        with httpx.Client(trust_env=False) as client:
            while self.process.poll() is None and time.monotonic() < end:
                with suppress(httpx.TransportError):
                    if client.get(self.url + path).status_code == 200:
                        return
                time.sleep(0.05)
        raise RuntimeError(f"{path} never answered 200:\n{self.log.read_text()[-4000:]}")

    def workers(self) -> list[int]:
        """The process ids of its workers (Linux)."""
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [
            int(c) for c in children if b"spawn_main" in Path(f"/proc/{c}/cmdline").read_bytes()
        ]


def connected(url: str) -> closing[HTTPConnection]:
    """One plain connection, which costs a client far less than httpx does."""
    return closing(HTTPConnection(url.removeprefix("http://"), timeout=900))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def launched(
    command: Sequence[str], port: int, env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Run a program that will listen on `port`, with no GAPWEIGHT_* variable but those in `env`."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GAPWEIGHT_")}
    with tempfile.NamedTemporaryFile("ab", suffix=".log") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=inherited | dict(env or {}),
        )
        try:
            yield Server(f"http://127.0.0.1:{port}", process, Path(log.name))
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
            process.wait()


@contextmanager
def started(
    *flags: str, env: Mapping[str, str] | None = None, port: int | None = None
) -> Iterator[Server]:
    """`gapweight serve` with these flags and variables, once it is ready."""
    port = port or free_port()
    settings = {"GAPWEIGHT_DRAIN": "0", **(env or {})}
    with launched([*SERVE, "--port", str(port), *flags], port, settings) as server:
        server.wait_for("/readyz")
        yield server


@contextmanager
def running(*flags: str, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """The base URL of a ready server. With `"--warm", "bandit"`, other kinds load on first use."""
    with started(*flags, env=env) as server:
        yield server.url
