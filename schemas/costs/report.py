"""The work and memory of a report."""

from gapweight.schemas.limits import Cost

_START, _PER_ROW, _PER_ARM = 2_000_000, 800, 25_000
_BYTES_PER_ROW, _BYTES_PER_ARM = 200, 2200
_NUMBERS_PER_ARM = 7


def report(rows: int, arms: int) -> Cost:
    """A fit of the period model, some twenty passes for the intervals, and a quadrature."""
    return Cost(
        _START + _PER_ROW * rows + _PER_ARM * arms,
        _BYTES_PER_ROW * rows + _BYTES_PER_ARM * arms,
        _NUMBERS_PER_ARM * arms,
    )
