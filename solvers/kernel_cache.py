"""Numba's cache of compiled kernels, on a disk that may be read-only, full or damaged.

The cache only saves time, so no fault in it may fail a call.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, config


def _cache_class(locator: Any) -> Any:
    """Numba's cache in the folder that `locator` names, whether or not that can be written."""
    unchecked = type("Locator", (locator,), {"from_function": staticmethod(locator)})
    store = type("Store", (caching.CompileResultCacheImpl,), {"_locator_classes": [unchecked]})
    return type("Cache", (caching.FunctionCache,), {"_impl_class": store})


_CHOSEN = _cache_class(caching.UserProvidedCacheLocator)
_DEFAULTS = [_cache_class(caching.InTreeCacheLocator), _cache_class(caching.UserWideCacheLocator)]


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Looks in NUMBA_CACHE_DIR, beside the source, then in the user's home.

    Like Numba it writes to the first of these that it can. It also reads those before that one.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._caches = []
        with suppress(OSError):  # Without its source, a cached kernel could be out of date.
            classes = [_CHOSEN, *_DEFAULTS] if config.CACHE_DIR else _DEFAULTS
            self._caches = [cache_class(function) for cache_class in classes]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for cache in self._caches:
            try:
                if (compiled := cache.load_overload(signature, context)) is not None:
                    return compiled
            except Exception:  # Unpickling a damaged file can raise anything.
                _discard(cache)
            if _is_writable(cache):
                break
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if cache := next(filter(_is_writable, self._caches), None):
            try:
                cache.save_overload(signature, compiled)
            except Exception:  # The index is written first, and may now name older code.
                _discard(cache)


def _is_writable(cache: Any) -> bool:
    try:
        cache._impl.locator.ensure_cache_path()
    except OSError:
        return False
    return True


def _discard(cache: Any) -> None:
    with suppress(OSError):
        Path(cache.cache_path, f"{cache._impl.filename_base}.nbi").unlink()
