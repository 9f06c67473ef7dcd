"""Regret on problems whose truth is known, for `gapweight simulate` and the benchmarks.

`run.play` runs a learner in one of the `environments`, which `catalogue` names and builds.
"""
