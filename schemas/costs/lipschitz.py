"""The work and memory of a farthest-point order."""

from gapweight.schemas.limits import Cost

_START, _PER_NUMBER, _PER_POINT = 2e5, 30, 100
_CENTRES_WITHOUT_TREE, _TREE_PER_NUMBER = 64, 250
_PRUNED_SCAN, _PRUNED_GROWTH_PER_AXIS = 800, 1.65
_BYTES_PER_NUMBER, _BYTES_PER_POINT = 56, 200
_PER_DISTANCE, _PER_MEASURED_CENTRE, _BYTES_PER_DISTANCE = 30, 4000, 16


def from_points(count: int, width: int, centres: float) -> Cost:
    """The first centres scan every point. Later ones scan what a k-d tree does not prune."""
    numbers, scan = count * width, (width + 4) * count / 4
    pruned = _PRUNED_SCAN * _PRUNED_GROWTH_PER_AXIS ** min(width, 50)
    work = _START + _PER_NUMBER * numbers + _PER_POINT * count
    work += min(centres, _CENTRES_WITHOUT_TREE) * 4 * scan + centres * min(scan, pruned)
    if centres > _CENTRES_WITHOUT_TREE:
        work += _TREE_PER_NUMBER * (numbers + 3 * count)
    return Cost(work, _BYTES_PER_NUMBER * numbers + _BYTES_PER_POINT * count, count)


def from_distances(count: int) -> Cost:
    """Each centre reads its own row."""
    work = _START + _PER_MEASURED_CENTRE * count + _PER_DISTANCE * count**2
    return Cost(work, _BYTES_PER_DISTANCE * count**2 + _BYTES_PER_POINT * count, count)
