"""Slow replies, failures, keys, proxies and the API reference."""

import json

import httpx
import pytest

from fixtures.servers import running
from tests.playground.browser import Playground, behind_prefix, run_in_shell

# Holds back the reply for γ = 7, and lets it through even if the page has given up on it.
HOLD = """() => {
  const send = fetch;
  window.fetch = async (url, options) => {
    if (JSON.parse(options.body).gamma !== 7) return send(url, options);
    const reply = await (await send(url, { ...options, signal: null })).json();
    await new Promise((resolve) => (window.release = resolve));
    return { ok: true, json: async () => reply };
  };
}"""


def test_a_stale_reply_never_overwrites_a_newer_one(playground):
    page = playground.tune().page
    page.evaluate(HOLD)
    playground.field("γ value").fill("7")
    page.wait_for_function("() => Boolean(window.release)")
    playground.type({"γ value": "900"})
    page.evaluate("() => { release(); return new Promise((resolve) => setTimeout(resolve)); }")
    assert playground.reply()["gamma"] == 900


def test_a_failure_is_reported_and_can_be_retried(playground):
    page = playground.tune().page
    full = {"detail": [{"loc": [], "msg": "the queue is full", "type": "overloaded"}]}
    for floor, (route, handler, message) in enumerate(
        [
            ("decide", lambda r: r.fulfill(status=503, json=full), "503: the queue is full"),
            ("decide", lambda r: r.fulfill(status=502, body="<h1>Bad gateway</h1>"), "502"),
            ("decide", lambda r: r.abort(), "cannot be reached"),
            ("analyze", lambda r: r.fulfill(status=504), "curve is missing"),
        ]
    ):
        page.route(f"**/{route}", handler, times=1)
        playground.type({"Floor": f"{floor}%"})
        assert message in page.locator("#trouble").inner_text()
        assert page.locator("#outputs.outdated, #tradeoff.outdated").count() == 1
        playground.press("Try again")
        assert page.locator("#trouble").is_hidden()
        assert page.locator(".outdated").count() == 0


def test_a_request_that_hangs_is_marked_stale_and_then_timed_out(playground):
    page = playground.page
    page.evaluate(
        """() => {
          const clock = new AbortController();
          AbortSignal.timeout = () => clock.signal;
          window.timeOut = () => clock.abort();
        }"""
    )
    page.route("**/decide", lambda route: None)
    playground.field("Visitors, row 1").fill("7000")
    page.wait_for_function("() => getComputedStyle(document.querySelector('#split')).opacity < 0.5")
    page.get_by_text("Waiting for the service").wait_for()
    page.evaluate("timeOut()")
    assert "did not answer within 30" in playground.settle().page.locator("#trouble").inner_text()
    assert playground.is_stale()


def test_on_a_phone_a_failure_is_in_view_wherever_the_page_is_scrolled(playground):
    page = playground.tune().page
    page.set_viewport_size({"width": 360, "height": 640})
    page.route("**/decide", lambda route: route.abort())
    playground.type({"Floor": "1%"})
    box = page.locator("#trouble").bounding_box()
    assert page.evaluate("scrollY") > 640
    assert 0 <= box["y"] <= 640 - box["height"]
    assert 0 <= box["x"] <= 360 - box["width"]


def test_asks_for_a_key_and_keeps_it_to_the_header(page):
    key = "correct-horse-battery-staple"
    with running("--warm", "experiment", env={"GAPWEIGHT_API_KEY": key}) as server:
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        playground = Playground(page).open(server)
        for attempt, message in [("clé", "ASCII"), ("wrong", "refused"), (f" {key} ", None)]:
            page.keyboard.press("Control+A")
            page.keyboard.insert_text(attempt)
            page.keyboard.press("Enter")
            fault = playground.settle().fault("API key")
            assert message in fault if message else fault is None
        assert page.locator("#access").is_hidden()
        assert page.locator("#verdict").is_visible()
        command = playground.code("curl")
        assert run_in_shell(command, GAPWEIGHT_API_KEY=key) == playground.reply()
        stored = page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
        texts = [command, playground.code("Python"), page.content(), page.url, stored, *urls]
        assert not any(key in text for text in texts)


def test_works_under_a_path_prefix(page, server):
    root = behind_prefix(page, server)
    playground = Playground(page).open(root)
    assert f"'{root}decide'" in playground.code("curl")
    playground.drop(b"arm,visitors,conversions\na,10,1\nb,10,2")
    assert playground.reply()["ids"] == ["a", "b"]


def test_the_reference_renders_and_calls_the_service_from_its_own_files(page, server):
    root = behind_prefix(page, server)
    page.goto(root + "docs")
    operation = page.locator(".opblock", has=page.locator("[data-path='/decide']"))
    operation.locator(".opblock-summary-control").click()
    assert "OAS 3.1" in page.locator(".info .title").inner_text()
    operation.locator(".try-out__btn").click()
    operation.locator(".execute").click()
    reply = json.loads(operation.locator(".live-responses-table .highlight-code pre").inner_text())
    assert 0 < min(reply["probabilities"]) <= max(reply["probabilities"]) < 1
    assert operation.locator(".request-url pre").inner_text() == root + "decide"
    assert page.locator(".errors-wrapper").count() == 0
    page.get_by_role("link", name="Gapweight playground").click()
    assert Playground(page).settle().page.url == root


@pytest.mark.parametrize("path", ["/", "/docs", "/static/main.js", "/static/swagger-ui.css"])
def test_pages_have_a_strict_policy_and_revalidate(server, path):
    response = httpx.get(server + path)
    policy = response.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    again = httpx.get(server + path, headers={"if-none-match": response.headers["etag"]})
    assert again.status_code == 304


def test_only_the_static_files_are_served_and_none_is_in_the_api(server):
    for name in (
        "absent.js",
        "..%2Fpages.py",
        "views/..%2F..%2Fpages.py",
        "views",
        "%2E%2E",
        "%00",
    ):
        assert httpx.get(f"{server}/static/{name}").status_code == 404
    paths = httpx.get(f"{server}/openapi.json").json()["paths"]
    assert not [
        path for path in paths if path.split("/")[1] in ("", "docs", "static", "playground")
    ]
