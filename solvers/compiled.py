"""How loops are compiled, and the array types that they take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from gapweight.solvers.kernel_cache import KernelCache

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Words = NDArray[np.uint64]

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` on first use. It releases the GIL, and x/0 is inf, as in NumPy.

    A kernel may call only kernels of its own file, because Numba's cache misses edits to a
    callee elsewhere. Each new mix of argument types compiles again, so pass floats as floats,
    and arrays writable and C-contiguous.

    It may return numbers or one array to Python, but no named tuple and no tuple of arrays. Numba
    builds those without checking for errors, so a Ctrl-C would crash the process.
    """
    return _compile(function)


def vector_kernel(function: F) -> F:
    """A `kernel` whose sums may be reordered and fused, so that they run on SIMD units."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inlined_kernel(function: F) -> F:
    """A `kernel` that is copied into its callers, for loops where a call costs too much."""
    return _compile(function, inline="always")


def _compile(function: F, **options: Any) -> F:
    # Nothing calls a kernel from C, and leaving that entry out shortens each compilation.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    compiled._cache = KernelCache(function)
    return cast(F, compiled)
