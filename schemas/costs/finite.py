"""The work and memory of a listed class of M models of K decisions."""

from gapweight.schemas.limits import Cost

_START, _PER_NUMBER, _BYTES_PER_NUMBER = 1e6, 60, 80
_PER_MIXED_GAUSSIAN, _BYTES_PER_MIXED_GAUSSIAN = 5000, 5000
_GAME_START, _PER_PAYOFF, _PER_COLUMN = 2e6, 100, 200
_PER_BINDING, _PER_BINDING_CUBED, _BYTES_PER_BINDING_PAIR = 2e5, 25, 300
_PER_MODEL, _PER_GREEDY_ERROR = 20_000, 400
_MOST_SUBSET_STEPS, _PER_SUBSET_STEP, _SUBSET_STEPS_PER_BYTE = 2e9, 6, 4


def tables(models: int, decisions: int, numbers: int, mixed_gaussians: bool) -> Cost:
    """The regrets and divergences. A mixture of Gaussians is integrated numerically."""
    work, memory = _START + _PER_NUMBER * numbers, _BYTES_PER_NUMBER * numbers
    if mixed_gaussians:
        work += _PER_MIXED_GAUSSIAN * (models + 5) * decisions
        memory += _BYTES_PER_MIXED_GAUSSIAN * models
    return Cost(work, memory, models + decisions)


def game(models: int, decisions: int) -> Cost:
    binding = min(models, decisions)  # No more rows and columns than this can bind.
    work = _GAME_START + (_PER_PAYOFF * models + _PER_COLUMN) * decisions
    work += _PER_BINDING * binding + _PER_BINDING_CUBED * binding**3
    return Cost(work, _BYTES_PER_BINDING_PAIR * binding**2, 0)


def allocation(models: int, decisions: int, numbers: int) -> Cost:
    """Each model's KL in turn, and then a game."""
    return game(models, decisions).plus(
        Cost(_PER_MODEL * models + _PER_NUMBER * numbers, 0, decisions)
    )


def complexity(models: int, decisions: int) -> Cost:
    """Greedy lists, and a recursion over as many subsets as the solver will take on."""
    steps = min(2.0 ** min(decisions, 64) * models * decisions, _MOST_SUBSET_STEPS)
    work = _PER_GREEDY_ERROR * models * decisions + _PER_SUBSET_STEP * steps
    return Cost(work, steps / _SUBSET_STEPS_PER_BYTE, 0)
