"""Adapters from schemas to solvers. Each is named after its kind, and loads when first used."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from gapweight.problem import Problem, StepwiseSolution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.model import Query
from gapweight.solvers.deadline import Deadline

Prepare = Callable[[Query[Any], Scope, Deadline], Problem[Any]]
SolveStepwise = Callable[[Query[Any], str, Deadline], StepwiseSolution]


@cache
def adapter(kind: str) -> Prepare:
    """The `prepare` of the kind's module: a `Problem` class, or a function that picks one."""
    prepare: Prepare = import_module(f"{__name__}.{kind}").prepare
    return prepare


def stepwise_adapter(kind: str) -> SolveStepwise:
    """The `solve_stepwise` of a kind that has that strategy. It takes the key to draw with."""
    solve: SolveStepwise = import_module(f"{__name__}.{kind}").solve_stepwise
    return solve
