"""Regret against the peers: `python -m benchmarks.regret [bernoulli] [contextual] [mdp]`."""

import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

SUITES = ("bernoulli", "contextual", "mdp")


def main(names: list[str]) -> None:
    if not set(names) <= set(SUITES):
        sys.exit(f"the suites are {', '.join(SUITES)}")
    suites = [import_module(f"benchmarks.regret.{name}") for name in names or SUITES]
    with threadpool_limits(1):
        for suite in suites:
            suite.main()


if __name__ == "__main__":
    main(sys.argv[1:])
