import os

import pytest

from fixtures.postgres import postgres as started_postgres
from fixtures.servers import running


@pytest.fixture(scope="session")
def server():
    """The base URL of a real, ready server. Kinds other than `bandit` load on first use."""
    with running("--warm", "bandit", "--deadline", "600") as url:
        yield url


@pytest.fixture(scope="session")
def postgres():
    """A real PostgreSQL server."""
    with started_postgres() as database:
        yield database


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def fail_if_skipped(report):
    """CI installs every program that a test needs, so a skip there hides a test."""
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[2]}"
    return report
