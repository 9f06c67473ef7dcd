"""Every example in the docs runs, and every link leads somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gapweight
from fixtures.trials import check

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ADDRESS = "http://127.0.0.1:8000"


def blocks(page, info):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{info}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def pages_with(info, holding=""):
    chosen = [page for page in PAGES if any(holding in block for block in blocks(page, info))]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pages_with("python")
def test_python(page, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block.replace(ADDRESS, server), str(page), "exec"), namespace)
    assert len(namespace) > 2


@pages_with("json", '"model":')
def test_requests(page):
    for document in map(json.loads, blocks(page, "json")):
        if {"gammas", "rounds", "radius"} & set(document):
            assert gapweight.analyze(**document).curve
        elif "model" in document:
            check(200, json.loads(gapweight.decide(**document).model_dump_json()))


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_readme_prints_the_real_replies(server):
    def abridged(reply, shown):
        if isinstance(shown, dict):
            return {name: abridged(reply[name], part) for name, part in shown.items()}
        return reply

    commands = [block for block in blocks(PAGES[0], "sh") if "curl" in block]
    for command, text in zip(commands, blocks(PAGES[0], "json"), strict=True):
        command = command.replace(ADDRESS, server).replace("curl -s", r"curl -s -w '\n'")
        lines = subprocess.check_output(command, shell=True, text=True).splitlines()
        for line, shown in zip(lines, json.loads(text), strict=True):
            reply = json.loads(line, parse_float=lambda number: float(f"{float(number):.3g}"))
            assert abridged(reply, shown) == shown


def test_the_typescript_package_has_our_version():
    package = json.loads((ROOT / "typescript/package.json").read_text())
    assert package["version"] == gapweight.__version__


def test_a_new_kind_needs_only_its_three_files(tmp_path):
    package = tmp_path / "gapweight"
    shutil.copytree(Path(gapweight.__file__).parent, package)
    for path, source in blocks(ROOT / "docs/adding_a_kind.md", 'python title="(.*?)"'):
        (package / path.removeprefix("library/")).write_text(source, encoding="utf-8")
    script = """
import gapweight, gapweight.service
from gapweight.schemas.kinds.softmax import Softmax
gapweight.warm("softmax")
assert "Softmax" in gapweight.service.create_app().openapi()["components"]["schemas"]
model = Softmax(means=[0, 1, 5], ids=["a", "b", "c"])
print(gapweight.decide(model, regret_budget=0.25, guardrails={"excluded": ["c"]}).gamma)
"""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert float(output) == pytest.approx(1.0986123)  # log 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_page_is_long(page):
    assert len(page.read_text(encoding="utf-8").split()) <= 2000
