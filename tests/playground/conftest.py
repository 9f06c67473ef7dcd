import httpx
import pytest

from gapweight.schemas.kinds import model_class
from gapweight.schemas.report import ReportRequest
from tests.playground.browser import CHROMIUM, Playground, chromium


@pytest.fixture(scope="session", autouse=True)
def _compiled(server):
    """A kind's first request may compile its kernels, for longer than the page would wait."""
    kinds = ("experiment", "shaped", "finite", "tabular_mdp")
    calls = [("decide", each) for kind in kinds for each in model_class(kind).examples.values()]
    for route, request in [*calls, *(("report", r) for r in ReportRequest.examples.values())]:
        httpx.post(f"{server}/{route}", json=request, timeout=None).raise_for_status()


# Not for the session: Playwright holds this thread's event loop, which other tests need.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, a breach of its policy or a foreign request."""
    problems = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            problems.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            problems.append(request.url)

    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", on_console)
        page.on("request", on_request)
        yield page
    assert not problems


@pytest.fixture
def playground(page, server):
    return Playground(page).open(server)
