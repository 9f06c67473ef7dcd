"""`bandit`, and what `experiment` shares with it.

`problems.prepare` picks the solver. `arms` states the box and the default floor, and `boxed`
solves it. `feedback` adds a graph, and `identifying` is the strategy `identify`.
"""

from gapweight.kinds.bandit.problems import prepare as prepare
