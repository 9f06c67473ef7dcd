"""The work and memory of designs over vectors: `linear`, `bilinear` and `linear_mdp`."""

from gapweight.schemas.limits import Cost

_START = 2e6
_PER_VECTOR, _PER_ENTRY, _PER_PRICED_ENTRY = 1000, 50, 5
_SUPPORT_PER_RANK = 20
_PER_EXCHANGED_ENTRY, _PER_SUPPORT_PAIR = 15, 200
_COPIES, _NEWTON_BYTES = 8, 32e6

_PLANS_PER_RANK = 25  # At each step: two signs, about four slopes and three rounds.
_PRODUCTS_PER_UNIT = 6
_PER_INDUCTION, _PER_PLANNED_PAIR = 60_000, 5
_ORACLE_CALLS_PER_ENTRY, _PER_ORACLE_CALL, _PER_ORACLE_ENTRY = 60, 20_000, 10


def log_det(vectors: int, width: int) -> Cost:
    """One design: finding the span, pricing every vector, and steps on the support."""
    rank = min(vectors, width + 1)
    support = min(vectors, rank * min(rank / 2 + 1, _SUPPORT_PER_RANK))
    passes = vectors * (_PER_VECTOR + width * (_PER_ENTRY + rank) + _PER_PRICED_ENTRY * rank**2)
    steps = _PER_EXCHANGED_ENTRY * (support - rank / 1.25) * rank**2
    memory = 8 * _COPIES * vectors * (width + 3) + _NEWTON_BYTES
    return Cost(_START + passes + steps + _PER_SUPPORT_PAIR * support**2, memory, vectors)


def listed(policies: int, horizon: int, width: int) -> Cost:
    """A design for each step."""
    work, memory, reply = log_det(policies, width)
    return Cost(horizon * work, memory + 3 * 8 * policies * horizon * width, reply)


def spanners(horizon: int, pairs: int, rank: int, products: float) -> float:
    """The work of H spanners, where one plan's step takes `products` multiplications."""
    plans = _PLANS_PER_RANK * rank
    induction = _PER_INDUCTION + plans * (products / _PRODUCTS_PER_UNIT + _PER_PLANNED_PAIR * pairs)
    step = _START + plans * (rank * pairs / 4 + _PER_PRICED_ENTRY * rank**2)
    return horizon * (step + induction * (horizon + 1) / 2)


def oracle(horizon: int, width: int) -> Cost:
    """Leaves out the oracle's own time."""
    size = horizon * width
    work = _ORACLE_CALLS_PER_ENTRY * size * (_PER_ORACLE_CALL + _PER_ORACLE_ENTRY * size)
    return Cost(work, 200 * size * (size + 22 * width), size)
