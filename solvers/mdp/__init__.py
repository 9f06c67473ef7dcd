"""Finite-horizon MDPs with tables of transitions and rewards.

- `planning`: the `MDP` itself, its best policy (`plan`), and where a policy goes (`visits`).
- `transitions`: dense or sparse tables into an `MDP`'s rows.
- `matrices.layer_matrix`: one step's transitions as a sparse matrix.
- `returns.spread`: how far apart the returns of two episodes can be.
- `counts`: what was seen in an MDP, and the estimate that it gives.
- `contextual.local_counts`: the counts that a regression gives for one context.
- `stepwise.explore`: a distribution over actions for each step and state, from counts.
- `cost_limit.best_within`: the best policy whose expected cost keeps to a limit.
- `trajectories`: many policies' values, and the Hellinger distance between two MDPs' episodes.
"""
