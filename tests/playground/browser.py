"""Headless browsers, and the playground as a user meets it."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright
from selenium import webdriver

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = shutil.which("geckodriver")
QUIET_FIREFOX = {
    "network.dns.disabled": True,  # The tests use only 127.0.0.1.
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,",
}
PATIENCE_MS = 120_000

# Selects text in a box of its own, so that Ctrl+C puts it on the browser's real clipboard.
SELECT_FOR_COPY = """(text) => {
  const box = Object.assign(document.createElement("textarea"), { value: text });
  box.addEventListener("keyup", () => box.remove());
  document.body.append(box);
  box.focus();
  box.select();
}"""

# What is wider than the screen, and any number that its box cuts off.
CLIPPED = """() => [
  ...(document.documentElement.scrollWidth > innerWidth ? ["the page"] : []),
  ...[...document.querySelectorAll("[type=text]:not(.text), .figure, .lifts td:has(strong)")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.value ?? each.textContent),
]"""


@contextmanager
def chromium():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET) as browser,
    ):
        yield browser


@contextmanager
def firefox():
    """Through Selenium, as Playwright drives only its own build of Firefox."""
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    for name, value in QUIET_FIREFOX.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER)) as driver:
        yield driver


class Playground:
    def __init__(self, page):
        self.page = page

    def open(self, url):
        self.page.goto(url)
        return self.settle()

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]", timeout=PATIENCE_MS)
        return self

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def type(self, texts):
        for label, text in texts.items():
            self.field(label).fill(text)
        self.settle()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def choose(self, name):
        self.page.get_by_role("radio", name=name, exact=True).check()
        self.settle()

    def select(self, label, option):
        self.field(label).select_option(label=option)
        self.settle()

    def tune(self):
        self.page.locator("#tuning > summary").click()
        return self.settle()

    def paste(self, text, label=None):
        self.page.evaluate(SELECT_FOR_COPY, text)
        self.page.keyboard.press("Control+C")
        if label:
            self.field(label).focus()
        self.page.keyboard.press("Control+V")
        self.settle()

    def drop(self, content, name="results.csv"):
        make = """([bytes, name]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([new Uint8Array(bytes)], name));
          return transfer;
        }"""
        transfer = self.page.evaluate_handle(make, [list(content), name])
        self.page.dispatch_event("h1", "drop", {"dataTransfer": transfer})
        self.settle()

    def back(self):
        self.page.evaluate(
            """() => new Promise((resolve) => {
              addEventListener("hashchange", resolve, { once: true });
              history.back();
            })"""
        )
        self.settle()

    def cells(self):
        return self.page.locator(".row.field").evaluate_all(
            "rows => rows.map((row) => [...row.querySelectorAll('input')].map((c) => c.value))"
        )

    def request(self):
        """The keywords of the Python that the page shows."""
        call = self.code("Python").split("\nprint(")[0]
        made = {}
        exec(re.sub(r"gapweight\.\w+\(", "dict(", call, count=1), made)
        return made["reply"]

    def faults(self):
        return self.page.locator(".fault").all_inner_texts()

    def is_stale(self):
        return self.page.locator("#outputs.outdated").count() == 1

    def clipped_on_a_phone(self):
        self.page.set_viewport_size({"width": 360, "height": 640})
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return self.page.evaluate(CLIPPED)

    def code(self, view):
        self.choose(view)
        return self.page.locator("#code pre").text_content()

    def reply(self):
        return json.loads(self.code("Reply"))

    def shares(self, panel="#split"):
        texts = self.page.locator(f"{panel} .share").all_text_contents()
        return [float(text.strip("<>%")) / 100 for text in texts]

    def fault(self, label):
        """The message that describes a field, which must be in the field's own group."""
        field = self.field(label)
        note = field.get_attribute("aria-describedby")
        return (
            note
            and self.page.locator(f".field:has(> #{note})", has=field)
            .locator(f"#{note}")
            .inner_text()
        )


def run_in_shell(command, **variables):
    """The JSON that a pasted command prints."""
    environment = os.environ | {"no_proxy": "127.0.0.1", **variables}
    return json.loads(subprocess.check_output(["sh"], input=command.encode(), env=environment))


def behind_prefix(page, server):
    """Act as a proxy that serves `server` under a prefix, and nothing outside it."""
    root = f"{server}/tools/gapweight/"

    def forward(route):
        if route.request.url.startswith(root):
            url = f"{server}/{route.request.url.removeprefix(root)}"
            route.fulfill(response=route.fetch(url=url))
        else:
            route.abort()

    page.route("**/*", forward)
    return root
