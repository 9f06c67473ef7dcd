"""Refusals, limits and deadlines."""

import tracemalloc

import gymnasium
import numpy as np
import pytest

import gapweight
from examples import icu_sepsis
from gapweight.schemas import wire
from gapweight.schemas.parse import parse
from gapweight.schemas.request import AnalyzeRequest, DecideRequest

MOVES = [[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]]
DENSE = {
    "kind": "tabular_mdp",
    "horizon": 2,
    "transitions": MOVES,
    "rewards": [[0.3, 0], [0.4, 0.1]],
    "initial": 0,
}
COLUMNS = {"state": [0, 0, 1, 1], "action": [0, 1, 0, 1], "next": [0, 1, 1, 1]}
COLUMNS["probability"] = [1, 1, 1, 1]


def sparse(**columns):
    return {"transitions": COLUMNS | columns}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"transitions": [MOVES] * 3}, r"transitions: must be \[2\]\[2\]\[2\]"),
        ({"transitions": [MOVES, np.multiply(MOVES, 0.99)]}, "step 1, state 0, action 0.*0.99"),
        ({"transitions": [[[1.5, -0.5], [1, 0]], MOVES[1]]}, r"transitions\[0\]\[0\]\[1\]"),
        ({"transitions": "dense"}, "transitions: must be an array"),
        ({"rewards": None}, "rewards: send"),
        ({"rewards": [[0, 1]]}, "rewards: must be"),
        ({"initial": 2}, "initial: must be the index"),
        ({"initial": 0.5}, "initial: must be the index"),
        ({"initial": True}, "initial"),
        ({"initial": [0.5, 0.6]}, "initial: sums to 1.1"),
        ({"initial": [1.5, -0.5]}, r"initial\[1\]"),
        ({"terminal": [0, -1]}, r"terminal\[1\]"),
        ({"available": [[True, True], [False, False]]}, r"available\[1\]: must hold"),
        ({"available": [[True, True]]}, "available: must be"),
        ({"costs": np.ones((2, 2))}, "cost_limit: is needed"),
        ({"cost_limit": 1}, "costs: is needed"),
        ({"costs": np.ones((2, 3)), "cost_limit": 1}, "costs: must be"),
        (sparse(next=[0, 1]), "transitions.next: must be"),
        (sparse(next=[0, 1, -1, 1]), r"transitions.next\[2\]"),
        (sparse(next=[0, 1, 2, 1]), r"rewards: must be \[3\]\[2\]"),
        (sparse(action=[0, 0, 0, 1], probability=[0.5, 0.5, 1, 1]), "state 0, action 1.*sum to 0"),
        (sparse(probability=[1, 1, -1, 1]), r"transitions.probability\[2\]"),
        (sparse(step=[0, 0, 0, 2]), r"transitions.step\[3\]"),
        (sparse(step=[0, 0, 0, 0]), "step 1, state 0, action 0"),
        (sparse(reward=[0, 0, 0, 0]), "not both"),
        (sparse(prob=[1]), "transitions.prob: unknown field"),
    ],
)
def test_a_bad_model_is_refused_at_its_fault(change, message):
    with pytest.raises(gapweight.InvalidRequest, match=message):
        gapweight.decide(DENSE | change, gamma=5)


@pytest.mark.parametrize(
    ("change", "fields", "message"),
    [
        ({}, {"strategy": "pc_igw_theory"}, "return_range: is needed"),
        ({}, {"guardrails": {"floor": 0.1}}, "does not apply"),
        ({}, {"slots": 2}, "does not apply"),
        ({"costs": np.ones((2, 2)), "cost_limit": 9}, {"solver": "dp"}, "solver"),
    ],
)
def test_fields_that_do_not_fit_the_model_are_refused(change, fields, message):
    with pytest.raises(gapweight.InvalidRequest, match=message):
        gapweight.decide(DENSE | change, gamma=5, **fields)


def test_rows_that_are_not_read_may_hold_anything():
    model = DENSE | {"available": [[True, False], [False, False]], "terminal": [1]}
    for change in (
        {"transitions": [[[1, 0], [-3, 9]], [[7, 7], [0, 0]]]},
        sparse(probability=[1, -3, 7, 0]),
    ):
        assert gapweight.decide(model | change, gamma=5).optimal_value == 0.6


def test_a_reward_column_is_averaged_over_the_renormalised_row():
    columns = {"step": [0, 0, 1], "state": [0] * 3, "action": [0] * 3, "next": [0] * 3}
    columns |= {"probability": [0.333, 0.666, 1], "reward": [3, 0, 10]}
    model = DENSE | {"transitions": columns, "rewards": None}
    assert gapweight.decide(model, gamma=5).optimal_value == pytest.approx(11)


@pytest.mark.parametrize("media_type", [wire.JSON, wire.MSGPACK])
@pytest.mark.parametrize("change", [{}, sparse()], ids=["dense", "sparse"])
def test_a_typed_model_survives_the_wire(change, media_type):
    typed = gapweight.TabularMDP(**DENSE | change)
    expected = gapweight.decide(typed, gamma=5, key="k")
    for mode in "python", "json":
        sent = wire.loads(wire.dumps(typed.model_dump(mode=mode), media_type), media_type)
        assert gapweight.decide(sent, gamma=5, key="k") == expected


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        ({"horizon": 10**9}, {}),
        ({"horizon": 10**6}, {}),
        (sparse(next=[0, 1, 10**11, 1]), {}),
        (sparse(action=[0, 1, 10**7, 1], reward=[0] * 4) | {"rewards": None}, {}),
        ({"horizon": 3000}, {"include": ["policies"]}),
        ({"horizon": 10000}, {"solver": "lp"}),
        ({"horizon": 3000, "costs": np.ones((2, 2)), "cost_limit": 9}, {}),
    ],
)
def test_a_tiny_body_that_asks_for_a_huge_job_is_refused_before_allocating(change, fields):
    gapweight.decide(DENSE, gamma=5)
    tracemalloc.start()
    try:
        with pytest.raises(gapweight.InvalidRequest, match="limit of"):
            gapweight.decide(DENSE | change, gamma=5, **fields)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("change", "solver"),
    [({}, "dp"), ({}, "lp"), ({"costs": np.ones((2, 2)), "cost_limit": 1e9}, "lp")],
)
def test_a_deadline_stops_a_solve_that_would_take_many_minutes(change, solver):
    model = DENSE | {"horizon": 500_000} | change
    model["transitions"] = [[[1, 0], [1 - 1e-7, 1e-7]], [[0, 1], [0, 1]]]
    unlimited = gapweight.Limits(work=np.inf, memory=np.inf)
    with pytest.raises(gapweight.DeadlineExceeded):
        gapweight.decide(model, gamma=5, solver=solver, limits=unlimited, timeout=0.2)


@pytest.mark.parametrize(
    "form",
    [np.asarray, np.ma.masked_invalid, lambda x: np.where(np.isnan(x), None, x).tolist()],
    ids=["nan", "masked", "null"],
)
@pytest.mark.parametrize("extra", ["costs", "features"])
def test_unread_rows_may_be_missing(form, extra):
    """State 1 is terminal, and state 0 lacks action 0, so counts leave 0/0 there."""
    unread = np.array([[np.nan, 0], [np.nan, np.nan]])
    model = DENSE | {"available": [[False, True], [True, True]], "terminal": [1]}
    if extra == "costs":
        model |= {"costs": np.ones((2, 2, 2)), "cost_limit": 2}
    else:
        model |= {"kind": "linear_mdp", "features": np.ones((2, 2, 3))}
    model["rewards"] = [[0.3, 0.2], [0.4, 0.1]]
    rows = {"transitions": unread[..., None], "features": unread[..., None]}
    names = ("transitions", "rewards", extra)
    missing = {name: form(model[name] + rows.get(name, unread)) for name in names}
    assert gapweight.decide(model | missing, gamma=5).optimal_value == pytest.approx(0.3)
    with pytest.raises(gapweight.InvalidRequest, match=r"transitions\[1\]\[0\]\[0\]"):
        gapweight.decide(model | missing | {"terminal": None}, gamma=5)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("limit", [{}, {"costs": np.ones((200, 2)), "cost_limit": 50}])
def test_the_lp_is_charged_only_for_states_it_can_reach(dense, limit):
    """A funnel of 20 stages with 10 states each, of which a step can reach at most two."""
    state, action = np.divmod(np.arange(400), 2)
    following = np.minimum(state // 10 + 1, 19) * 10 + action
    columns = {"state": state, "action": action, "next": following, "probability": np.ones(400)}
    moves = np.eye(200)[following].reshape(200, 2, 200) if dense else columns
    model = DENSE | {"horizon": 20, "transitions": moves, "rewards": np.eye(200, 2)} | limit
    assert gapweight.decide(model, gamma=100, solver="lp").optimal_value == pytest.approx(1)
    with pytest.raises(gapweight.InvalidRequest, match="work limit"):
        gapweight.decide(
            model | {"transitions": np.full((200, 2, 200), 0.005)}, gamma=1, solver="lp"
        )


@pytest.mark.parametrize(
    "job", ["sparse", "dense", "curve", "taxi", "counts", "500", "lp", "limit"]
)
def test_the_sizes_in_the_docs_are_admitted(job):
    """Only the estimate is made. With every action, a row of ICU-Sepsis has 86 entries."""

    def even(horizon, states, actions, fan):
        row = (np.arange(states) < fan) / fan
        moves, rewards = np.tile(row, (states, actions, 1)), np.zeros((states, actions))
        return DENSE | {"horizon": horizon, "transitions": moves, "rewards": rewards}

    def counts():
        state, action, following = np.indices((100_000, 4, 3)).reshape(3, -1)
        columns = {"state": state, "action": action, "next": following, "count": state}
        model = {"kind": "tabular_mdp", "horizon": 20, "initial": 0, "reward_range": [0, 1]}
        return model | {"counts": columns | {"reward": 0 * state}}

    request = {
        "sparse": lambda: {"model": icu_sepsis.load(100), "gamma": 1},
        "dense": lambda: {"model": even(20, 716, 25, 86), "gamma": 1},
        "curve": lambda: {"model": icu_sepsis.load(20)},
        "taxi": lambda: {
            "model": gapweight.from_gymnasium(gymnasium.make("Taxi-v4"), 200),
            "gamma": 1,
        },
        "counts": lambda: {"model": counts()},
        "500": lambda: {"model": even(20, 500, 5, 500), "gamma": 1},
        "lp": lambda: {"model": even(10, 60, 4, 60), "gamma": 1, "solver": "lp"},
        "limit": lambda: {
            "model": even(10, 30, 4, 30) | {"costs": np.zeros((30, 4)), "cost_limit": 1},
            "gamma": 1,
        },
    }[job]()
    schema = AnalyzeRequest if job == "curve" else DecideRequest
    assert parse(schema, request, gapweight.Limits()).cost.work > 1e9
