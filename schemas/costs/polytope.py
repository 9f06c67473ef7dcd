"""The work and memory of `shaped`, and of a bandit with `feedback`: steps times a step's work."""

import math

from gapweight.schemas.limits import Cost

_START, _START_BYTES = 1e6, 1e6
_PER_STEP = 200_000
_STEPS, _STEPS_PER_DOUBLING, _GRAPH_STEPS = 6, 3.5, 16
_ROUGH_STEPS, _ROUGH_STEPS_PER_ROOT = 10, 2.4
_STEPS_IN_SPACE, _STEPS_PER_POINT_IN_SPACE = 25, 0.3
_PER_VALUE, _PER_ROW = 70, 25
"""For each rival, in each step."""
_PER_INVERSE_ENTRY, _PER_FACTORED_ENTRY, _PER_SEARCHED_PAIR = 0.3, 0.1, 2
_PRODUCTS_PER_UNIT, _PER_MATRIX_ENTRY = 40, 6
_ROWS_PER_POINT_IN_SPACE = 50
_BYTES_PER_VALUE, _BYTES_PER_ROW, _BYTES_PER_FACTORED_ENTRY = 220, 80, 17
_BYTES_PER_MATRIX_ENTRY = 80


def on_a_line(points: int, rivals: int, rows_per_point: int, *, rough: bool) -> Cost:
    """Each rival has a banded matrix, whose whole inverse is needed.

    Projected means on uneven points are `rough`, and take more steps.
    """
    values = points * rivals
    per_value = _PER_VALUE + _PER_ROW * rows_per_point + _PER_INVERSE_ENTRY * points
    steps = _STEPS + _STEPS_PER_DOUBLING * math.log2(points)
    if rough:
        steps = max(steps, _ROUGH_STEPS + _ROUGH_STEPS_PER_ROOT * math.sqrt(points))
    memory = values * (_BYTES_PER_VALUE + _BYTES_PER_ROW * rows_per_point)
    return _cost(points, steps, values * per_value, memory, 2 * points)


def in_space(points: int, width: int) -> Cost:
    """Each rival has a dense matrix, and a search for the rows that it breaks."""
    values, rows = points**2, min(_ROWS_PER_POINT_IN_SPACE, points)
    dense = _PER_FACTORED_ENTRY * points**2 + _PER_SEARCHED_PAIR * width * (points + 4 * width**2)
    step = values * (_PER_VALUE + _PER_ROW * rows + dense)
    per_value = _BYTES_PER_VALUE + _BYTES_PER_ROW * 2 * rows + _BYTES_PER_FACTORED_ENTRY * points
    steps = _STEPS_IN_SPACE + _STEPS_PER_POINT_IN_SPACE * points
    return _cost(points, steps, step, values * per_value, 2 * points)


def graph(arms: int) -> Cost:
    """Taken to be dense, where it needs one product of matrices in each step."""
    return _cost(arms, _GRAPH_STEPS, arms**3 / _PRODUCTS_PER_UNIT, 0.0, 4 * arms)


def _cost(size: int, steps: float, step: float, memory: float, reply: int) -> Cost:
    """Every step also factors one dense matrix for the probabilities."""
    shared = _PER_STEP + _PER_MATRIX_ENTRY * size**2 + size**3 / (3 * _PRODUCTS_PER_UNIT)
    memory += _START_BYTES + _BYTES_PER_MATRIX_ENTRY * size**2
    return Cost(_START + steps * (shared + step), memory, reply)
