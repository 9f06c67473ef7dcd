"""The keyed draw: its published form, and its statistics."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from xxhash import xxh64_intdigest

import gapweight
from gapweight.schemas.fields.ids import id_codes
from gapweight.solvers.draw import BY_INDEX, draw, draw_rows

ROOT = Path(__file__).parents[2]
VECTORS = json.loads((ROOT / "docs/draw_vectors.json").read_text(encoding="utf-8"))
KEYS = [str(number) for number in range(200_000)]


def mix(x):
    x = (x + 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def uniforms(key, ids, slot):
    """The published recipe, in plain integers."""
    k = xxh64_intdigest(key.encode(), slot)
    codes = [xxh64_intdigest(i.encode()) if isinstance(i, str) else i % 2**64 for i in ids]
    return [((mix(k ^ mix(i)) >> 12) + 0.5) / 2**52 for i in codes]


def by_recipe(key, p, ids, slot=0):
    times = [
        -math.log(u) / q if q else math.inf
        for u, q in zip(uniforms(key, ids, slot), p, strict=True)
    ]
    return times.index(min(times))


def draws(p, ids=None):
    codes = BY_INDEX if ids is None else id_codes(ids)
    return draw_rows(KEYS, np.tile(p, (len(KEYS), 1)), codes)


def test_mix_is_splitmix64():
    assert mix(0) == 0xE220A8397B1DCDAF


def test_the_published_vectors():
    for vector in VECTORS:
        key, p, slot = vector["key"], np.array(vector["probabilities"], float), vector["slot"]
        ids = vector.get("ids", range(len(p)))
        assert uniforms(key, ids, slot) == vector["u"]
        assert draw(key, p, id_codes(ids), slot) == vector["index"] == by_recipe(key, p, ids, slot)


def test_decide_follows_the_recipe():
    rng = np.random.default_rng(0)
    for key in KEYS[:300]:
        ids = [None, ["a", "é", 7, -7, 2**64 - 1]][int(key) % 2]
        model = gapweight.Bandit(means=rng.random(5), ids=ids)
        decision = gapweight.decide(model=model, gamma=2, key=key)
        index = by_recipe(key, decision.probabilities, ids or range(5))
        assert (decision.choice.index, decision.choice.id) == (index, ids and ids[index])
        assert decision.choice.propensity == decision.probabilities[index]


@pytest.mark.parametrize("ids", [None, ["a", "é", 7, -7, 2**64 - 1]])
def test_a_local_draw_is_that_of_decide(ids):
    model = gapweight.Bandit(means=[0.1, 0.5, 0.4, 0.3, 0.2], ids=ids)
    for key in KEYS[:100]:
        reply = gapweight.decide(model=model, gamma=2, key=key)
        assert gapweight.draw(key, reply.probabilities.tolist(), reply.ids) == reply.choice.index


def test_a_series_is_drawn_by_its_labels():
    p, ids = pd.Series({"blue": 0.9, "control": 0.1}), ["control", "blue"]
    for key in KEYS[:100]:
        assert gapweight.draw(key, p, ids) == by_recipe(key, [0.1, 0.9], ids)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("", [1]), "key: .* at least 1 character"),
        ((7, [1]), "key: .* string"),
        (("k", []), "probabilities: must hold at least one"),
        (("k", [30, 70]), r"probabilities\[0\]: must be a probability"),
        (("k", [0.3, 0.3]), "must sum to 1, not 0.6"),
        (("k", [math.nan, 1]), r"probabilities\[0\]"),
        (("k", [0.5, 0.5], ["a"]), "one id for each of the 2"),
        (("k", [0.5, 0.5], ["a", "a"]), "must be distinct"),
    ],
)
def test_a_local_draw_refuses_what_is_no_distribution(arguments, message):
    with pytest.raises(gapweight.InvalidRequest, match=message):
        gapweight.draw(*arguments)


@pytest.mark.parametrize("ids", [None, ["a", "b", "c", "d", "e"], [10, 11, 12, 13, 14]])
def test_frequency_over_consecutive_keys_is_the_propensity(ids):
    p = np.array([0.6, 0.3, 0.099, 0.001, 0.0])
    drawn = draws(p, ids)
    seen = np.bincount(drawn, minlength=5)
    assert seen[4] == 0
    assert chisquare(seen[:4], p[:4] * len(KEYS)).pvalue > 1e-3
    pairs = np.bincount(4 * drawn[::2] + drawn[1::2], minlength=16).reshape(4, 4)[:3, :3]
    expected = np.outer(p[:3], p[:3]) / p[:3].sum() ** 2 * pairs.sum()
    assert chisquare(pairs.ravel(), expected.ravel()).pvalue > 1e-3


def test_the_order_of_the_ids_does_not_matter():
    p, ids, order = np.array([0.4, 0.3, 0.2, 0.1]), np.array(["a", "b", "c", "d"]), [2, 0, 3, 1]
    assert (ids[draws(p, list(ids))] == ids[order][draws(p[order], list(ids[order]))]).all()


def test_a_small_shift_moves_few_keys():
    p, q = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0.37, 0.32, 0.18, 0.13])
    shift = np.abs(p - q).sum() / 2
    assert shift * 0.97 <= (draws(p) != draws(q)).mean() <= 2 * shift / (1 + shift)


def test_a_missing_key_is_made_and_replays():
    model = gapweight.Bandit(means=np.zeros(1000))
    first, second = (gapweight.decide(model=model, gamma=1) for _ in range(2))
    assert first.key != second.key
    assert gapweight.decide(model=model, gamma=1, key=first.key) == first


@pytest.mark.parametrize("guardrails", [{}, {"floor": 0.05, "cap": 0.4, "excluded": ["e"]}])
def test_each_slot_is_a_decision_among_the_arms_left(guardrails):
    ids = list("abcde")
    model = gapweight.Bandit(means=[0.1, 0.5, 0.4, 0.3, 0.2], ids=ids)
    for key in KEYS[:40]:
        decision = gapweight.decide(model=model, gamma=3, key=key, slots=4, guardrails=guardrails)
        assert decision.choice == decision.slate[0]
        gone = list(guardrails.get("excluded", []))
        for slot, choice in enumerate(decision.slate):
            left = {**guardrails, "excluded": gone, **({"cap": 1} if len(gone) > 2 else {})}
            p = gapweight.decide(model=model, gamma=3, guardrails=left).probabilities
            assert choice.index == by_recipe(key, p, ids, slot)
            assert choice.propensity == pytest.approx(p[choice.index])
            gone.append(choice.id)
