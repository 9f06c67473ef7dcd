"""The import rules, and what each entry point loads."""

import ast
import pkgutil
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

import gapweight
import gapweight.solvers
from gapweight.client import ServiceError
from gapweight.schemas.kinds import KINDS, model_class

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "solvers": set(),
    "schemas": set(),
    "library": {"solvers", "schemas"},
    "service": {"library", "schemas"},
    "client": {"library", "schemas", "solvers"},
    "cli": {"library", "schemas", "solvers", "service", "client"},
}


def layers_imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, layer, *_ = f"{prefix}{alias.name}.".split(".")
                if package == "gapweight" and layer != "errors":  # The root of every error.
                    yield layer if layer in MAY_IMPORT else "library"


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_each_layer_imports_only_those_below_it(layer):
    for path in (ROOT / layer).rglob("*.py"):
        assert set(layers_imported(path)) <= {layer, *MAY_IMPORT[layer]}, path


def test_kernels_call_only_kernels_of_their_own_file():
    """Numba's cache would miss an edit to the callee."""
    for module in pkgutil.walk_packages(gapweight.solvers.__path__, "gapweight.solvers."):
        names = vars(import_module(module.name))
        for kernel in (each for each in names.values() if isinstance(each, Dispatcher)):
            home = kernel.py_func.__globals__
            for callee in (home.get(name) for name in kernel.py_func.__code__.co_names):
                if isinstance(callee, Dispatcher):
                    assert callee.py_func.__globals__ is home, (kernel, callee)


def test_the_command_starts_without_the_numerical_libraries():
    assert not loaded_by("import gapweight.cli.main") & {"numpy", "pydantic", "fastapi", "rich"}


def test_a_bandit_call_loads_no_other_solver():
    loaded = loaded_by("import gapweight; gapweight.decide(gapweight.Bandit(means=[1]), gamma=1)")
    assert not loaded & {"fastapi", "pyomo", "highspy", "clarabel", "httpx"}
    assert not loaded & {f"gapweight.kinds.{kind}" for kind in KINDS if kind != "bandit"}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_a_public_class(kind):
    assert getattr(gapweight, model_class(kind).__name__) is model_class(kind)


def test_every_folder_is_small_and_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for layer in MAY_IMPORT for path in (ROOT / layer).rglob("*.py")}
    for folder in folders:
        assert len(list(folder.glob("[!_]*.py"))) <= 16, folder
    names = (".".join(("gapweight", *folder.relative_to(ROOT).parts)) for folder in folders)
    assert sorted(listed) == sorted(name.replace(".library", "") for name in names)


def test_the_public_names_are_listed():
    assert {"Bandit", "decide", "GapweightError"} <= set(dir(gapweight))
    assert all(getattr(gapweight, name).__name__ == name for name in gapweight.__all__)
    assert not hasattr(gapweight, "BANDIT")


def test_the_public_errors_share_one_base():
    for error in (gapweight.InvalidRequest, gapweight.DeadlineExceeded, ServiceError):
        assert issubclass(error, gapweight.GapweightError)
