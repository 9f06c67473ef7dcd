"""The sizes that the docs say the default limits allow."""

import numpy as np
import pytest

import gapweight
from gapweight.schemas.request import DecideRequest


def zeros(*shape):
    """Takes no memory, as only the sizes are read."""
    return np.broadcast_to(0.0, shape)


def finite(*shape):
    return gapweight.Finite.model_construct(family="bernoulli", models=zeros(*shape))


def linear(*shape):
    return gapweight.Linear.model_construct(features=zeros(*shape))


MODELS = [
    *(finite(*shape) for shape in [(100_000, 200), (10, 2_000_000), (1400, 1400)]),
    *(linear(*shape) for shape in [(500_000, 32), (100_000, 128), (10_000, 512)]),
    gapweight.Bilinear.model_construct(factors=zeros(100_000, 20, 16)),
]


@pytest.mark.parametrize("position", range(len(MODELS)))
def test_a_documented_size_is_admitted(position):
    cost, limits = DecideRequest.model_construct(model=MODELS[position]).cost(), gapweight.Limits()
    assert cost.work <= limits.work
    assert cost.memory <= limits.memory
    assert cost.reply <= limits.reply
