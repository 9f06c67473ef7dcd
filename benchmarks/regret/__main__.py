"""Regret against the peers: `python -m benchmarks.regret [SUITE ...]`.

A suite is a module of `benchmarks/regret` that has a `main`.
"""

import pkgutil
import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

import benchmarks.regret


def main(names: list[str]) -> None:
    found = [module.name for module in pkgutil.iter_modules(benchmarks.regret.__path__)]
    found.remove("__main__")
    if unknown := set(names) - set(found):
        sys.exit(f"benchmarks/regret has no suite named {', '.join(unknown)}")
    modules = [import_module(f"benchmarks.regret.{name}") for name in names or found]
    with threadpool_limits(1):
        for module in modules:
            if hasattr(module, "main"):
                module.main()


if __name__ == "__main__":
    main(sys.argv[1:])
