"""What every kernel must keep to."""

import ast
import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module
from typing import get_args

from numba.core.dispatcher import Dispatcher

import gapweight
import gapweight.solvers

ESTIMATORS_ONLY = "gapweight.solvers.regression"


def names(code):
    return set(code.co_names).union(*map(names, filter(inspect.iscode, code.co_consts)))


def all_kernels():
    modules = pkgutil.walk_packages(gapweight.solvers.__path__, "gapweight.solvers.")
    return {
        each
        for module in modules
        for each in vars(import_module(module.name)).values()
        if isinstance(each, Dispatcher)
    }


def missed():
    """The kernels that are not loaded. One that another calls is loaded as part of that."""
    kernels = {each for each in all_kernels() if not each.__module__.startswith(ESTIMATORS_ONLY)}
    called = {(each.__module__, name) for each in kernels for name in names(each.__code__)}
    return {(each.__module__, each.__name__) for each in kernels if not each.overloads} - called


def is_called_from_python(kernel):
    module = sys.modules[kernel.__module__]
    return not kernel.__name__.startswith("_") or any(
        isinstance(node, ast.Name) and node.id == kernel.__name__
        for statement in ast.parse(inspect.getsource(module)).body
        if not isinstance(vars(module).get(getattr(statement, "name", "")), Dispatcher)
        for node in ast.walk(statement)
    )


def test_the_warm_up_loads_every_kernel():
    """One that it misses is compiled in a request, perhaps on the event loop."""
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]


def test_python_gets_no_result_that_ctrl_c_could_leave_half_built():
    """A named tuple then ends in a segmentation fault, and a tuple of arrays in a SystemError."""

    def is_unsafe(result):
        holds_more = getattr(result, "__origin__", None) is tuple
        holds_more &= not set(get_args(result)) <= {bool, int, float}
        return holds_more or hasattr(result, "_fields")

    unsafe = [each for each in all_kernels() if is_unsafe(each.py_func.__annotations__["return"])]
    assert not list(filter(is_called_from_python, unsafe))


if __name__ == "__main__":  # In a process where no other test has loaded a kernel.
    assert missed()
    gapweight.warm()
    assert not missed(), missed()
