"""Hypothesis on every kind: each reply is a distribution or a refusal."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fixtures.servers import connected
from fixtures.trials import Trial, attempt, check, trial
from gapweight.schemas import wire
from gapweight.schemas.kinds import KINDS, model_class

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
MAGNITUDES = st.builds(
    lambda digits, decade: digits * 10.0**decade,
    st.floats(0.1, 1),
    st.integers(-299, 308) | st.integers(-100, 100),
)
NUMBERS = MAGNITUDES | MAGNITUDES.map(lambda x: -x) | st.sampled_from([0, 1, 1 - 2**-53])


@st.composite
def stretched(draw, value):
    """`value`, with some of its numbers replaced and some of its arrays rescaled."""
    if isinstance(value, dict):
        return {name: draw(stretched(item)) for name, item in value.items()}
    array = np.array(value)
    if array.dtype.kind not in "if" or not array.size or draw(st.integers(0, 3)):
        return value
    array = array.astype(float)
    if draw(st.booleans()):
        return (array / max(np.abs(array).max(), 1) * draw(MAGNITUDES)).tolist()
    array.flat[draw(st.integers(0, array.size - 1))] = draw(NUMBERS)
    return array.tolist()


@pytest.fixture(scope="module")
def client(server):
    with connected(server) as connection:
        yield connection


@pytest.mark.parametrize("kind", KINDS)
@settings(SEEDED, max_examples=60)
@given(data=st.data())
def test_the_examples_at_every_magnitude(client, kind, data):
    example = data.draw(st.sampled_from(list(model_class(kind).examples.values())))
    body = wire.dumps(data.draw(stretched(example)))
    check(*attempt(client, Trial("/decide", wire.JSON, body)))


@pytest.mark.parametrize("kind", KINDS)
@settings(SEEDED, max_examples=100)
@given(seed=st.integers(0, 2**32))
def test_generated_requests_on_every_route_in_both_formats(client, kind, seed):
    check(*attempt(client, trial(kind, seed)))


@pytest.mark.parametrize("kind", KINDS)
def test_most_tame_generated_requests_are_answered(client, kind):
    """Otherwise the test above would reach no solver."""
    statuses = [attempt(client, trial(kind, seed, wild=False))[0] for seed in range(40)]
    assert statuses.count(200) >= 20


@settings(SEEDED, max_examples=200)
@given(body=st.binary(), media_type=st.sampled_from([wire.JSON, wire.MSGPACK]))
def test_arbitrary_bytes_are_refused(client, body, media_type):
    assert attempt(client, Trial("/decide", media_type, body))[0] in (400, 422)
