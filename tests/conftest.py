import pytest

from benchmarks.servers import running


@pytest.fixture(scope="session")
def server():
    """The base URL of a real, ready server. Kinds other than `bandit` load on first use."""
    with running("--warm", "bandit", "--deadline", "600") as url:
        yield url
