"""The Estimation-to-Decisions loop, in one process or in many. The entry point is `Learner`.

Each call of `loop.Learner` becomes events, by way of `splits` and `sticky`, `rewards`, `arms` or
`past`. Its `replica` adds them to a ledger, in memory or in a store, and `knowledge` applies them
to the estimator in the ledger's order. `recovery` opens a saved state, and applies a log again.
"""

from gapweight.client.learner.loop import Learner

__all__ = ["Learner"]
