import time

import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The URL of a database, and a name that no learner in it has."""
    if request.param == "sqlite":
        return {"store": f"sqlite:///{tmp_path}/learner.db"}
    return {"store": request.getfixturevalue("postgres").url(), "name": str(tmp_path)}


@pytest.fixture(params=["memory", "sqlite"])
def anywhere(request, tmp_path):
    """The keywords for a learner with no store, and for one with."""
    return {"store": f"sqlite:///{tmp_path}/learner.db"} if request.param == "sqlite" else {}


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on by some seconds."""

    def move(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return move
