"""Release 0.1.0, out of the repository's history, as a baseline."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gapweight.schemas import wire

COMMIT = "6247ca2"
_LAYERS = ("cli", "client", "schemas", "service", "solvers")
_TIMER = """
import sys, timeit, gapweight
from gapweight.schemas import wire
for request in wire.loads(sys.stdin.buffer.read(), wire.MSGPACK):
    print(min(timeit.repeat(lambda: gapweight.decide(**request), number=1, repeat=3)))
"""


@contextmanager
def released() -> Iterator[dict[str, str]]:
    """The variables under which this Python imports that release as `gapweight`."""
    command = ["git", "archive", COMMIT, "library", *_LAYERS]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        package = Path(folder, "library").rename(Path(folder, "gapweight"))
        for layer in _LAYERS:
            Path(folder, layer).rename(package / layer)
        yield {"PYTHONPATH": folder}


def released_seconds(requests: list[dict[str, Any]]) -> list[float]:
    """The best of three times that `decide` took for each request, on this process's cores."""
    with released() as env:
        body, env = wire.dumps(requests, wire.MSGPACK), os.environ | env
        times = subprocess.check_output([sys.executable, "-c", _TIMER], input=body, env=env)
    return [float(time) for time in times.split()]
