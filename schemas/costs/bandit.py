"""The work and memory of independent arms, and of an experiment's table."""

from functools import lru_cache

from gapweight.schemas.limits import Cost

_WEIGHTS_START, _WEIGHTS_PER_ARM, _WEIGHTS_PER_NAMED_ARM = 15_000, 60, 400
_WEIGHTS_BYTES_PER_ARM = 64
_BOX_START, _BOX_PER_ARM, _BOX_PER_COIN = 50_000, 1500, 8000
_BOX_BYTES_PER_ARM = 300
_FIT_START, _FIT_PER_ROW = 100_000, 250
_FIT_BYTES_PER_ROW = 120


@lru_cache  # Building a `Cost` is a fair part of a small request.
def weights(arms: int, named: bool) -> Cost:
    """Inverse gap weighting, where hashing the ids is most of the work."""
    per_arm = _WEIGHTS_PER_NAMED_ARM if named else _WEIGHTS_PER_ARM
    return Cost(_WEIGHTS_START + per_arm * arms, _WEIGHTS_BYTES_PER_ARM * arms, arms)


@lru_cache
def box(arms: int, squared: bool, intervals: bool) -> Cost:
    """The exact DEC of a box. Divergences between coins need a root search for each arm."""
    work = _BOX_START + (_BOX_PER_ARM if squared else _BOX_PER_COIN) * arms
    return Cost(work, _BOX_BYTES_PER_ARM * arms, arms * (4 if intervals else 1))


def experiment(rows: int, arms: int, intervals: bool) -> Cost:
    """A fit of the period model, and then a box."""
    work, memory, reply = box(arms, True, intervals)
    return Cost(work + _FIT_START + _FIT_PER_ROW * rows, memory + _FIT_BYTES_PER_ROW * rows, reply)
