"""Release 0.1.0, out of the repository's history, as a baseline."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

COMMIT = "6247ca2"
_LAYERS = ("cli", "client", "schemas", "service", "solvers")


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
