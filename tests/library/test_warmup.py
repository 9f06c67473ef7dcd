"""A kernel that the warm-up misses is compiled in a request, perhaps on the event loop."""

import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module

from numba.core.dispatcher import Dispatcher

import gapweight
import gapweight.solvers

ESTIMATORS_ONLY = "gapweight.solvers.regression"


def names(code):
    return set(code.co_names).union(*map(names, filter(inspect.iscode, code.co_consts)))


def missed():
    """The kernels that are not loaded. One that another calls is loaded as part of that."""
    modules = pkgutil.walk_packages(gapweight.solvers.__path__, "gapweight.solvers.")
    kernels = {
        each
        for module in modules
        for each in vars(import_module(module.name)).values()
        if isinstance(each, Dispatcher) and not each.__module__.startswith(ESTIMATORS_ONLY)
    }
    called = {(each.__module__, name) for each in kernels for name in names(each.__code__)}
    return {(each.__module__, each.__name__) for each in kernels if not each.overloads} - called


def test_the_warm_up_loads_every_kernel():
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]


if __name__ == "__main__":  # In a process where no other test has loaded a kernel.
    assert missed()
    gapweight.warm()
    assert not missed(), missed()
