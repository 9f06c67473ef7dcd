"""How long the command takes to start."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Comparison, seconds


def comparisons() -> Iterator[Comparison]:
    ours = _run(str(Path(sys.executable).with_name("gapweight")), "--help")
    theirs = _run(sys.executable, "-c", "import numpy")
    yield Comparison("`gapweight --help`", '`python -c "import numpy"`', ours, theirs, 0.5)


def _run(*command: str) -> float:
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), 3)
