"""`bandit`: `problems` picks the solver, `arms` states the intervals, `feedback` adds a graph."""

from gapweight.kinds.bandit.problems import prepare as prepare
