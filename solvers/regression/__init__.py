"""Regression for contextual bandits: from features and rewards to means, intervals and γ.

- `scaling`: units and fences for raw columns, which no wild value moves.
- `ridge.Ridge`: Bayesian linear models that learn their own penalties.
- `process.Process`: a Gaussian process on a bounded number of cells.
- `labels.Labelled`: that process, with the theory that exactly one arm is right.
- `box.fill_box`: from either's predictions to the intervals that the bandit solver takes.
"""
