"""Load from `wrk`, on loopback, for a set time."""

import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import CORES

_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open([[{body}]], "rb"):read("*a")
"""


class Load(NamedTuple):
    requests: int
    per_second: float
    failures: int
    """Socket errors, timeouts, and replies with a status of 400 or more."""


def wrk(
    url: str, body: bytes, seconds: int, connections: int, headers: Mapping[str, str] | None = None
) -> Load:
    """POST `body` as JSON, over and over, from the last core."""
    with tempfile.TemporaryDirectory() as folder:
        sent, script = Path(folder, "body"), Path(folder, "post.lua")
        sent.write_bytes(body)
        script.write_text(_SCRIPT.format(body=sent))
        command = ["taskset", "-c", str(CORES[-1]), "wrk", "-t1", f"-c{connections}"]
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            command += ["-H", f"{name}: {value}"]
        command += [f"-d{seconds}s", "--timeout=30s", "-s", str(script), url]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    errors = re.findall(r"(?:connect|read|write|timeout|3xx responses:) (\d+)", report)
    [requests] = re.findall(r"(\d+) requests in", report)
    [rate] = re.findall(r"Requests/sec: +([\d.]+)", report)
    return Load(int(requests), float(rate), sum(map(int, errors)))
