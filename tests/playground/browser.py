"""Headless Chromium, and the playground as a user meets it."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 300_000  # A kind's first request may compile its kernels.


@contextmanager
def chromium():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET) as browser,
    ):
        yield browser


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
