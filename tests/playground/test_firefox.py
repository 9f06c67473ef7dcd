"""A newcomer's path through the playground, in the Firefox that the system ships."""

import json

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait

import gapweight
from tests.playground.browser import (
    CLIPPED,
    FIREFOX,
    GECKODRIVER,
    PATIENCE_MS,
    SELECT_FOR_COPY,
    firefox,
)


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def call(self, function, *arguments):
        return self.driver.execute_script(f"return ({function})(...arguments)", *arguments)

    def settle(self, selector="#split"):
        """A script's error would leave the page busy, and any other failure shows a message."""
        ready = f"main[aria-busy=false] {selector}"
        wait = WebDriverWait(self.driver, PATIENCE_MS / 1000, 0.05)
        wait.until(lambda driver: driver.find_elements("css selector", ready))
        assert not self.find("#trouble").text

    def with_control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(
            Keys.CONTROL
        ).perform()

    def paste(self, text, selector):
        self.call(SELECT_FOR_COPY, text)
        self.with_control("c")
        self.find(selector).click()
        self.with_control("v")
        self.settle()

    def sent(self):
        return json.loads(self.find("#code pre").get_attribute("textContent").split("'")[-2])

    def shares(self):
        found = self.driver.find_elements("css selector", "#split .share")
        return [float(each.text.strip("<>%")) / 100 for each in found]


@pytest.fixture(scope="module")
def driver():
    if not (FIREFOX and GECKODRIVER):
        pytest.skip("needs Firefox and geckodriver on PATH")
    with firefox() as driver:
        yield driver


@pytest.fixture
def tab(driver, server):
    driver.get("about:blank")
    driver.set_window_size(1280, 900)
    driver.get(server)
    tab = Tab(driver)
    tab.settle()
    return tab


def test_paste_edit_reload_and_back(tab):
    sample = tab.sent()["model"]
    assert tab.shares() == pytest.approx(gapweight.decide(sample).probabilities, abs=1e-3)
    tab.paste("Variant\tUsers\tOrders\nold\t20,000\t1,000\nnew\t20,000\t1,500\n", "h1")
    assert tab.find("#verdict h2").text == "Winner: new"
    tab.paste("950\t120", "[aria-label='Visitors, row 1']")
    tab.find("[aria-label='Arm, row 2']").send_keys("er")
    tab.settle()
    tab.driver.refresh()
    tab.settle()
    assert tab.sent()["model"] == {
        "kind": "experiment",
        "arm": ["old", "newer"],
        "visitors": [950, 20000],
        "conversions": [120, 1500],
    }
    tab.driver.back()
    tab.settle("#sample:not([hidden])")
    assert tab.sent()["model"] == sample


def test_a_file_and_the_certificate(tab, tmp_path):
    path = tmp_path / "visitors.csv"
    path.write_text("\ufeffarm;converted\r\n" + "grün;1\r\ngrün;0\r\nblau;0\r\n" * 50, "utf-8")
    tab.find("[type=file]").send_keys(str(path))
    tab.settle("#sample[hidden]")
    tab.find("#tuning > summary").click()
    tab.settle("#tradeoff svg")
    model = tab.sent()["model"]
    assert (model["arm"], model["visitors"]) == (["grün", "blau"], [100, 50])
    gamma = float(tab.find("#summary .gamma .figure").text.replace(",", ""))
    assert gamma == pytest.approx(gapweight.decide(model).gamma, rel=5e-3)


def test_every_view_draws_and_fits_the_narrowest_window(tab, server):
    tab.driver.set_window_size(360, 640)
    views = {"replay": ".stacked", "price": "#picture svg", "finite": "#picture .bars"}
    for slug, drawn in (views | {"lake": ".lake", "experiment": ".interval"}).items():
        tab.driver.get(f"{server}/#{slug}")
        tab.settle(drawn)
        assert tab.find(drawn).size["width"] > 10
        assert tab.call("() => innerWidth") <= 500
        assert not tab.call(CLIPPED)
