"""Builds the TypeScript package, and runs its tests and its docs against real servers."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "typescript"

pytestmark = pytest.mark.skipif(
    not (PACKAGE / "node_modules").is_dir(), reason="needs Node, and `make dev`"
)


def run(*command, cwd=PACKAGE, **variables):
    environment = os.environ | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project, with the packed package. Packing builds it, and checks its types."""
    folder = tmp_path_factory.mktemp("project")
    shutil.rmtree(PACKAGE / "dist", ignore_errors=True)
    run("npm", "pack", "--offline", "--pack-destination", folder, PYTHON=sys.executable)
    modules = folder / "node_modules"
    with tarfile.open(next(folder.glob("*.tgz"))) as packed:
        packed.extractall(modules, filter="data")
    (modules / "package").rename(modules / "gapweight")
    for name in ("xxhash-wasm", "pg", "@openfeature"):
        (modules / name).symlink_to(PACKAGE / "node_modules" / name)
    return folder


@pytest.fixture
def write_page(project, server):
    def write(page):
        script = project / f"{Path(page).stem}.mjs"
        source = blocks(page, "js").replace("http://127.0.0.1:8000", server)
        script.write_text(source, encoding="utf-8")
        return script

    return write


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("name", sorted(path.stem for path in PACKAGE.glob("test/*.test.ts")))
def test_the_package(name, server, postgres):
    addresses = {"GAPWEIGHT_URL": server, "DATABASE_URL": postgres.new_database()}
    output = run("node", "--test-reporter=tap", f"dist/test/{name}.js", **addresses)
    assert re.search(r"^# pass [1-9]", output, re.MULTILINE)


@pytest.mark.parametrize(("page", "last"), [("typescript.md", "true"), ("draw.md", "2")])
def test_the_docs(page, last, write_page):
    assert run("node", write_page(page), NO_COLOR="1").split()[-1] == last


def test_the_guide_goes_from_events_to_a_verdict(project, write_page, postgres):
    write_page("guides/backend.md")
    traffic = shutil.copy(Path(__file__).with_name("traffic.mjs"), project)
    settings = {"DATABASE_URL": postgres.new_database(), "PGOPTIONS": "-c synchronous_commit=off"}
    output = run("node", traffic, blocks("guides/backend.md", "sql"), **settings)
    summary, seen = output.splitlines()
    seen = json.loads(seen)

    assert seen["queried"] == seen["tallied"]
    assert seen["moved"] == 0
    assert seen["splits"][0] == pytest.approx([1 / 3] * 3)
    assert seen["splits"][-1][1] > 0.5

    control, blue, green = seen["report"]["arms"]
    settled = sum(visitors for row, (visitors, _) in seen["tallied"].items() if "true" in row)
    assert control["visitors"] + blue["visitors"] + green["visitors"] == settled
    assert 0 < blue["lift"]["lower"] < 2 < blue["lift"]["upper"]
    assert green["lift"]["lower"] < 0 < green["lift"]["upper"]
    assert "settled" in summary
    assert "blue" in summary
