"""Input in the forms that users have it, and the refusals for the rest."""

import codecs
import json
import pickle

import msgpack
import numpy as np
import pytest
from typer.testing import CliRunner

import gapweight
from gapweight.cli.main import app
from gapweight.schemas import wire
from gapweight.schemas.fields.arrays import Array

MODEL = {"kind": "bandit", "means": [1.0, 2.0, 4.0]}
REQUEST = {"model": MODEL, "gamma": 2, "key": "k"}


def fault(**fields):
    with pytest.raises(gapweight.InvalidRequest) as raised:
        gapweight.decide(**{**REQUEST, **fields})
    return raised.value.detail[0]


@pytest.mark.parametrize(
    "means",
    [
        [1, 2, 4],
        (1, 2.0, 4),
        [np.float32(1), np.int8(2), np.float64(4)],
        np.array([1, 2, 4], np.uint8),
        np.array([1, 2, 4], ">f4"),
        np.array([1, 2, 4], object),
        np.array([4.0, 0, 2, 0, 1])[::-2],
        np.ma.array([1, 2, 4]),
        msgpack.unpackb(wire.dumps(np.array([1.0, 2, 4]), wire.MSGPACK)),
    ],
)
def test_every_form_of_array_gives_the_same_answer(means):
    assert gapweight.decide(**{**REQUEST, "model": {**MODEL, "means": means}}) == gapweight.decide(
        **REQUEST
    )


def test_null_means_absent():
    nulls = dict.fromkeys(["strategy", "objective", "solver", "slots", "include", "regret_budget"])
    model = MODEL | dict.fromkeys(["ids", "lower", "counts", "divergence", "feedback"])
    decision = gapweight.decide(model, gamma=2, key="k", guardrails={"cap": None}, **nulls)
    assert decision == gapweight.decide(**REQUEST)


@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 9000), (9000, 2), (20_000,), (2, 1, 3, 1)])
def test_nested_lists_match_numpy(shape):
    array = np.random.default_rng(0).random(shape)
    for value in (array.tolist(), list(array), np.asfortranarray(array)):
        read = Array((len(shape),)).read(value)
        assert (read == array).all()
        assert read.flags.c_contiguous
        assert not np.shares_memory(read, array)


@pytest.mark.parametrize("bad", [True, "0.5", None, {}, [1], float("nan"), 1e101, -(10**400)])
@pytest.mark.parametrize("length", [3, 9000])
def test_the_location_leads_to_the_bad_item(bad, length):
    rows = np.zeros((2, length)).tolist()
    rows[1][length - 1] = bad
    with pytest.raises(gapweight.InvalidRequest) as raised:
        Array((2,)).read(rows)
    assert raised.value.detail[0]["loc"] == ["body", 1, length - 1]
    assert fault(model={**MODEL, "means": rows[1]})["loc"] == ["body", "model", "means", length - 1]


@pytest.mark.parametrize(
    ("means", "words"),
    [
        (np.ma.masked_equal([1, 2], 2), "masked"),
        (np.array([True, False]), "boolean"),
        (np.array([1j, 2]), "complex"),
        (np.broadcast_to(0.0, 10**10), "limit"),
        ([[1, 2]], "1 axis"),
        (3, "1 axis"),
        ("1, 2", "not text"),
        ({"dtype": "|O", "shape": [1], "data": b"12345678"}, "<f8"),
        ({"dtype": "<f8", "shape": [2], "data": b"12345678"}, "16 bytes"),
        ({"dtype": "<f8", "shape": [-1], "data": b"12345678"}, "lengths"),
        ({"dtype": "<f8", "shape": [1], "data": "12345678"}, "MessagePack"),
    ],
)
def test_arrays_that_are_not_numbers_are_refused(means, words):
    assert words in fault(model={**MODEL, "means": means})["msg"]


def test_a_ragged_row_is_named():
    with pytest.raises(gapweight.InvalidRequest, match=r"\[1\]\[0\]: must be a list of length 2"):
        Array((3,)).read([[[1, 2]], [[1]]])


@pytest.mark.parametrize(
    "ids",
    [
        ["a", "b"],
        ["a", "b", 1.5],
        ["a", "b", True],
        [-1, 0, 2**64 - 1],
        [0, 1, 2**64],
        ["a", "b", "\ud800"],
        "abc",
    ],
)
def test_ids_that_cannot_be_drawn_fairly_are_refused(ids):
    assert fault(model={**MODEL, "ids": ids})["loc"][:3] == ["body", "model", "ids"]


def test_ids_come_back_exactly_as_sent():
    ids = ["1", 1, "<b>é</b>"]
    slate = gapweight.decide({**MODEL, "ids": ids}, gamma=1, slots=3.0).slate
    assert [choice.id for choice in sorted(slate, key=lambda choice: choice.index)] == ids


@pytest.mark.parametrize(
    ("fields", "loc", "words"),
    [
        ({"gama": 1}, ["gama"], "did you mean `gamma`"),
        ({"guardrails": {"min": 0}}, ["guardrails", "min"], "floor, cap, excluded"),
        ({"model": {"kind": "Bandit"}}, ["model", "kind"], "bandit"),
        ({"model": None}, ["model"], "kind"),
        ({"solver": "dp"}, ["solver"], "does not apply"),
        ({"strategy": "pc_igw"}, ["strategy"], "dec, igw, squarecb"),
        ({"slots": 4}, ["slots"], "at most 3"),
        ({"gamma": 0}, ["gamma"], "above 0"),
        ({"gamma": "5"}, ["gamma"], "number"),
        ({"key": ""}, ["key"], "at least 1"),
        ({"limits": gapweight.Limits(reply=2)}, ["model"], "reply limit of 2"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(fields, loc, words):
    found = fault(**fields)
    assert found["loc"] == ["body", *loc]
    assert words in found["msg"]


def test_a_refusal_is_short_and_echoes_no_value():
    with pytest.raises(gapweight.InvalidRequest) as raised:
        gapweight.decide(**REQUEST, **{f"line\n{n}" * 50: "secret" for n in range(1000)})
    assert len(raised.value.detail) == 10
    assert len(str(raised.value)) < 3000
    assert "secret" not in repr(raised.value)
    assert "\n" not in str(raised.value)
    assert pickle.loads(pickle.dumps(raised.value)).detail == raised.value.detail


def test_a_typed_class_refuses_with_the_same_message():
    with pytest.raises(gapweight.InvalidRequest) as raised:
        gapweight.Bandit(means=[1, True])
    assert raised.value.detail[0]["msg"] == fault(model={**MODEL, "means": [1, True]})["msg"]


def test_a_passed_deadline_stops_the_call():
    with pytest.raises(gapweight.DeadlineExceeded):
        gapweight.decide(**REQUEST, timeout=0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "windows.json",
            codecs.BOM_UTF8 + json.dumps(REQUEST, indent=1).replace("\n", "\r\n").encode(),
        ),
        (
            "packed.msgpack",
            wire.dumps({**REQUEST, "model": {**MODEL, "means": np.array([1, 2, 4])}}, wire.MSGPACK),
        ),
    ],
    ids=["windows", "msgpack"],
)
def test_the_command_reads_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    result = CliRunner().invoke(app, ["decide", str(tmp_path / name)])
    assert json.loads(result.stdout) == gapweight.decide(**REQUEST).model_dump(mode="json")


def test_the_command_names_a_missing_file(tmp_path):
    result = CliRunner().invoke(app, ["decide", str(tmp_path / "absent.json")])
    assert result.exit_code == 2
    assert "absent.json" in result.stderr
