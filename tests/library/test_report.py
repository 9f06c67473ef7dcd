"""`gapweight.report`: its figures, its promises, and its sentence."""

import dataclasses
import math
import re

import numpy as np
import pytest
from gbstats.frequentist.tests import SequentialTwoSidedTTest
from gbstats.models.statistics import ProportionStatistic

import gapweight
from fixtures import looks
from gapweight import Experiment, InvalidRequest, report


def single(visitors, conversions, **more):
    arm = list("abcdefgh"[: len(visitors)])
    return Experiment(arm=arm, visitors=visitors, conversions=conversions, **more)


def amounts(*samples):
    arm = [name for name, sample in zip("abc", samples, strict=False) for _ in sample]
    return Experiment(arm=arm, total=np.concatenate(samples).astype(float))


def ends(effect):
    return effect.lower, effect.estimate, effect.upper


def test_one_period_gives_the_plain_rates():
    result = report(single([1200, 1180], [60, 66]))
    assert [arm.mean for arm in result.arms] == pytest.approx([60 / 1200, 66 / 1180])
    assert result.arms[0].lift is None
    assert result.arms[1].lift.estimate == pytest.approx(66 / 1180 / 0.05 - 1)
    assert result.winner is None


def test_a_falling_rate_does_not_favour_the_arm_that_was_played_early():
    model = Experiment(
        period=[1, 1, 2, 2],
        arm=["early", "late"] * 2,
        visitors=[90_000, 10_000, 10_000, 90_000],
        conversions=[9000, 1200, 200, 2160],
    )
    result = report(model)
    assert result.arms[1].lift.estimate == pytest.approx(0.2, abs=1e-3)
    assert result.winner == "late"


def test_another_control_gives_the_reciprocal_interval():
    model = single([9000, 3000], [450, 210])
    forward, back = report(model).arms[1].lift, report(model, control="b").arms[0].lift
    assert [1 / (1 + x) - 1 for x in reversed(ends(forward))] == pytest.approx(ends(back))


def test_intervals_widen_with_the_confidence_and_the_arms():
    def upper(arms, confidence):
        return report(single([5000] * arms, [250] * arms), confidence=confidence).arms[1].lift.upper

    assert upper(2, 0.9) < upper(2, 0.95) < upper(2, 0.99)
    assert upper(6, 0.95) == pytest.approx(upper(2, 0.99))


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.3])
def test_two_arms_are_as_narrow_as_growthbooks_sequential_test(rate):
    ratios = []
    for conversions in (50, 150, 500, 1500, 5000, 15_000, 50_000):
        visitors = round(conversions / rate)
        ours = report(single([visitors] * 2, [conversions] * 2)).arms[1].lift
        arm = ProportionStatistic(n=visitors, sum=conversions)
        lower, upper = SequentialTwoSidedTTest(arm, arm).compute_result().ci
        ratios.append((ours.upper - ours.lower) / (upper - lower))
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("unit", [1e-30, 0.01, 1e30])
def test_the_unit_of_a_metric_changes_nothing(unit):
    rng = np.random.default_rng(0)
    revenue = [rng.exponential(size, 4000) * (rng.random(4000) < 0.2) for size in (1, 1.5)]
    plain, scaled = (report(amounts(*(x * each for each in revenue))) for x in (1, unit))
    assert plain.winner == scaled.winner == "b"
    assert ends(scaled.arms[1].lift) == pytest.approx(ends(plain.arms[1].lift))
    assert scaled.arms[0].chance_best == pytest.approx(plain.arms[0].chance_best, abs=1e-6)
    plain, scaled = (report(amounts(*(x * (each - 1) for each in revenue))) for x in (1, unit))
    expected = [unit * end for end in ends(plain.arms[1].difference)]
    assert ends(scaled.arms[1].difference) == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_metric_that_can_be_negative_gets_a_difference():
    rng = np.random.default_rng(1)
    a, b = rng.normal(-1, 2, 3000), rng.normal(-0.5, 2, 1000)
    arm = report(amounts(a, b)).arms[1]
    assert arm.lift is None
    assert arm.difference.estimate == pytest.approx(b.mean() - a.mean(), rel=1e-3)
    errors = (
        (arm.difference.upper - arm.difference.lower) / 2 / (2 * math.sqrt(1 / 3000 + 1 / 1000))
    )
    assert 2.8 < errors < 3.3


def test_squares_can_show_that_a_metric_with_positive_totals_can_be_negative():
    model = Experiment(arm=["a", "b"], visitors=[900] * 2, total=[2, 11], squares=[880, 910])
    assert report(model).arms[1].difference.estimate == pytest.approx(0.01, rel=1e-3)


def test_costs_and_excluded_arms_change_the_winner_but_no_interval():
    model = single([20_000] * 3, [1000, 1400, 700])
    results = report(model), report(model, objective="minimize"), report(model, excluded=["b"])
    assert [result.winner for result in results] == ["b", "c", "a"]
    for result in results:
        assert [arm.lift for arm in result.arms] == [arm.lift for arm in results[0].arms]
        assert max(result.arms, key=lambda arm: arm.chance_best).id == result.winner
    assert results[2].arms[1].chance_best == 0


def test_beating_the_control_is_not_enough():
    result = report(single([20_000] * 3, [1000, 1400, 1380]))
    assert result.arms[1].lift.lower > 0
    assert result.winner is None
    assert "not yet shown to beat 'c'" in result.summary


def test_two_challengers_are_parted_as_they_would_be_alone_at_their_share_of_the_error():
    outcomes = set()
    for rival in range(1200, 1300, 10):
        winner = report(single([20_000] * 4, [500, 1400, rival, 500])).winner
        alone = report(single([20_000] * 2, [rival, 1400]), confidence=1 - 2 * 0.05 / 4)
        assert winner == alone.winner
        outcomes.add(winner)
    assert outcomes == {"b", None}


def test_only_settled_rows_are_read():
    rows = {"period": [1, 1, 2, 2], "arm": ["a", "b"] * 2, "visitors": [9000] * 4}
    rows["conversions"] = [450, 455, 100, 400]
    assert report(Experiment(**rows)).winner == "b"
    settled = report(Experiment(**rows, settled=[True, True, False, False]))
    assert settled.arms == report(single([9000] * 2, [450, 455])).arms
    assert settled.winner is None


@pytest.mark.parametrize(
    "model",
    [
        Experiment(ids=["a", "b"], arm=[]),
        single([0, 0], [0, 0]),
        single([1000, 1000], [0, 0]),
        single([1000, 0], [50, 0]),
        single([1, 1], [0, 1]),
        single([3, 3], [0, 3]),
        single([900, 900], [40, 90], settled=[False, False]),
        amounts([5], [3]),
        amounts([5, 5], [-3, -3]),
        amounts([2.5] * 50, [2.5] * 50),
        amounts([0] * 500, [0] * 499 + [1e6]),
    ],
)
def test_too_little_data_gives_open_ends_and_no_winner(model):
    result = report(model)
    effect = result.arms[1].lift or result.arms[1].difference
    assert (effect.lower, effect.upper, result.winner) == (None, None, None)
    assert max(arm.chance_best for arm in result.arms) < 0.99
    assert "can stop" not in result.summary


def test_an_arm_with_no_conversions_is_bounded_on_one_side():
    none, some = (report(single([2000] * 2, [100, 0]), control=arm) for arm in "ab")
    lower, estimate, upper = ends(none.arms[1].lift)
    assert (lower, estimate) == (None, -1)
    assert ends(some.arms[0].lift) == (pytest.approx(1 / (1 + upper) - 1), None, None)
    assert none.winner == some.winner == "a"


def test_arms_that_never_ran_together_are_not_compared():
    model = Experiment(
        period=[1, 1, 2], arm=["a", "b", "c"], visitors=[9000] * 3, conversions=[400, 900, 9000]
    )
    result = report(model)
    assert ends(result.arms[2].lift) == (None, None, None)
    assert result.winner is None
    assert "shared no period" in result.summary
    assert report(model, excluded=["c"]).winner == "b"


def random_table(rng):
    arms, periods = rng.integers(2, 6), rng.integers(1, 5)
    visitors = np.floor(10 ** rng.uniform(-0.5, rng.choice([1, 3, 9]), arms * periods))
    visitors[:2] += 1
    period, arm = np.divmod(np.arange(arms * periods), arms)
    rates = rng.choice([0, 1, *rng.random(6) ** 3], arms)[arm] * rng.choice(
        [1, rng.random()], len(arm)
    )
    won = rng.binomial(visitors.astype(int), rates).astype(float)
    unit = rng.choice([1, 1e-40, -7.5, 1e40]) * rng.choice(
        [1, 1, 2.5, -1], len(arm)
    ) ** rng.integers(2)
    metric = {"total": won * unit, "squares": won * unit**2}
    return Experiment(period=period, arm=arm, visitors=visitors, **metric)


def test_on_any_table_the_winner_agrees_with_the_intervals():
    rng, winners = np.random.default_rng(2), 0
    for objective in ["maximize", "minimize"] * 150:
        model, sign = random_table(rng), 1 if objective == "maximize" else -1
        result = report(model, objective=objective)
        assert sum(arm.chance_best for arm in result.arms) == pytest.approx(1)
        assert "nan" not in result.summary.lower()
        spans = [(0, 0)]
        for arm in result.arms[1:]:
            lower, estimate, upper = ends(arm.lift or arm.difference)
            stated = [x for x in (lower, estimate, upper) if x is not None]
            assert stated == sorted(filter(math.isfinite, stated))
            span = -math.inf if lower is None else lower, math.inf if upper is None else upper
            spans.append(sorted(sign * end for end in span))
        apart = [
            a for a, x in enumerate(spans) if sum(x[0] > y[1] for y in spans) == len(spans) - 1
        ]
        assert not apart or result.winner == apart[0]
        if result.winner is not None:
            winners += 1
            assert result.winner == 0 or spans[result.winner][0] > 0
            assert result.winner != 0 or apart == [0]
            assert all(spans[result.winner][1] >= span[0] for span in spans)
        assert ("can stop" in result.summary) == (result.winner is not None)
    assert winners > 30


@pytest.mark.parametrize(
    "world",
    [
        looks.World([0.05] * 3, [3000] * 14, drift=True, delays=[3] * 3),
        looks.World([0.1, 0.12], [3000] * 14, drift=True, order=looks.lognormal),
        looks.World([0.1, 0.1], [6000] * 14, delays=[6, 1], settles=True),
    ],
    ids=["drift and late conversions", "heavy-tailed revenue", "conversions brought forward"],
)
def test_whole_runs_under_our_own_split_are_seldom_wrong(world):
    def wrong(world, runs):
        rng = np.random.default_rng(3)
        return sum(
            any(any(looks.errors(world, model)) for model in looks.looks(world, "dec", rng))
            for _ in range(runs)
        )

    assert wrong(world, 40) <= 3
    if world.settles:
        assert wrong(dataclasses.replace(world, settles=False), 5) == 5


def test_the_quick_test_of_a_look_agrees_with_its_report():
    world, rng = looks.World([0.05, 0.05], [2000] * 20), np.random.default_rng(4)
    seen = set()
    for model in looks.looks(dataclasses.replace(world, rates=[0.05, 0.06]), None, rng):
        seen.add(looks.errors(world, model))
        assert looks.errors(world, model) == looks.report_errors(world, report(model))
    assert seen == {(False, False), (True, True)}


@pytest.mark.parametrize(
    ("model", "options", "sentence"),
    [
        (
            single([20_000] * 2, [1000, 1200]),
            {},
            r"On conversions so far, 'b' wins at \+20.0 % against 'a' "
            r"\(95 % interval: \+5.\d % to \+3\d.\d %\), and the test can stop\.",
        ),
        (
            single([2000] * 3, [100, 70, 90], settled=[True] * 3),
            {"confidence": 0.9},
            r"On settled conversions, 'a' leads, with 'c' at -10.0 % against it \(90 % .*\), "
            r"but it is not yet shown to beat 'c', so keep the test running\.",
        ),
        (single([1000, 99_000], [40, 5000]), {}, r".*too greedy to part it from 'a'.*`identify`\."),
        (
            single([50_000, 50_000, 900], [2500, 2550, 40]),
            {},
            r".*too greedy to part it from 'c'.*",
        ),
        (single([900, 900], [45, 45]), {}, r".*no arm leads yet, so keep the test running\."),
        (single([9, 9], [1, 2], settled=[False] * 2), {}, "There are no settled visitors .*"),
        (single([900, 900], [9, 90]), {"excluded": ["b"]}, "Only 'a' is in the running, .*"),
        (Experiment(arm=[7, "x\n\x1b"], conversions=[0, 1]), {}, r".*'x\\n\\x1b' leads.* arm 7.*"),
    ],
)
def test_the_sentence(model, options, sentence):
    assert re.fullmatch(sentence, report(model, **options).summary)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"control": "B"}, "control: must be one of the arms.*'a', 'b'"),
        ({"control": 1.5}, "control: must be a string"),
        ({"confidence": 95}, "confidence: .*less than 1"),
        ({"excluded": ["a", "b"]}, "excluded: excludes all"),
        ({"exclude": ["a"]}, "did you mean `excluded`"),
        ({"model": {"kind": "bandit", "means": [1]}}, "model.kind: must be `experiment`"),
        ({"limits": gapweight.Limits(work=1)}, "over the work limit"),
    ],
)
def test_bad_input_names_its_field(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        report(**{"model": single([10, 10], [1, 2])} | fields)


def test_a_report_keeps_to_its_deadline():
    with pytest.raises(gapweight.DeadlineExceeded):
        report(single([10, 10], [1, 2]), timeout=0)


def test_a_few_visitors_who_shared_no_period_get_open_ends():
    model = gapweight.Experiment(period=[1, 2, 3], arm=["a", "b", "a"], conversions=[0, 1, 0])
    result = report(model)
    assert (result.arms[1].lift.lower, result.arms[1].lift.upper, result.winner) == (None,) * 3
    with pytest.raises(gapweight.InvalidRequest, match=r"model\.period: no period holds two arms"):
        gapweight.decide(model)
