"""Random requests of every kind: valid ones at every magnitude, and ones spoiled in some way."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapweight.schemas import wire
from gapweight.schemas.kinds import model_class

Json = dict[str, Any]
Floats = NDArray[np.float64]

_JUNK: tuple[Any, ...] = (
    *(None, True, "", "0.5", "nan", [], {}, [[]], [None], ["a"], [[1], [1, 2]], {"dtype": "<f8"}),
    *(0, -1, 1, 2, 0.5, -0.0, 5e-324, 1e-300, 1e-100, 1e100, -1e100, 1e308, -1e308),
    *(10**9, 10**11, 2**53, 2**63, 2**64 - 1, -(2**63), math.nan, math.inf),
)
_DECADES = (0, 0), (-3, 3), (-20, 20), (-100, 100), (-300, 100), (-300, 308)
_DTYPES = ("<f8", "<f4", "<i8", "<u8", "|i1", "|u1", "|b1", ">f8", "<f2", "<c16", "|O", "<U1", "")


class Dice:
    """The choices that make up one request. A `wild` one takes magnitudes from 1e-300 to 1e308."""

    def __init__(self, seed: int, wild: bool) -> None:
        self.rng, self.wild = np.random.default_rng(seed), wild
        self._spans = _DECADES[: self.pick(3, 4, 4, 5, 6) if wild else 2]

    def pick(self, *options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def size(self) -> int:
        return int(self.pick(1, 2, 2, 3, 3, 4, 5, 8, 12))

    def some(self, **fields: Any) -> Json:
        return {name: value for name, value in fields.items() if self.chance(0.3)}

    def scale(self) -> float:
        return float(10 ** self.rng.uniform(*self.pick(*self._spans)))

    def rates(self, *shape: int) -> Floats:
        """Numbers in [0, 1]: spread out, tied, at the ends, or next to them."""
        u = self.rng.random(shape)
        near = 10 ** (-u * self.pick(3, 16, 300)) if self.wild else u / 100
        return np.asarray(self.pick(u, u, u, u.round(1), u.round(), near, 1 - near, 0 * u + 0.5))

    def numbers(self, *shape: int) -> Floats:
        return np.asarray((self.rates(*shape) - self.pick(0, 0, 0.5, 1)) * self.scale())

    def distributions(self, *shape: int) -> Floats:
        weights = self.rates(*shape)
        weights[..., 0] += weights.sum(-1) == 0
        return np.asarray(weights / weights.sum(-1, keepdims=True))


def request(kind: str, dice: Dice, route: str = "/decide") -> Json:
    """Most are valid. The rest pass a limit, or join fields that do not go together."""
    with np.errstate(all="ignore"):
        model, size = _MODELS[kind](dice)
    strategies, includes = model_class(kind).strategies, model_class(kind).includes
    made: Json = {"model": {"kind": kind, **model}}
    made |= dice.some(strategy=dice.pick(*strategies), objective="minimize")
    if size and dice.chance(0.3):
        bounds = {
            "floor": dice.rates(*dice.pick((), (size,))) / size,
            "cap": dice.pick(1, 2) / size,
        }
        made["guardrails"] = dice.some(**bounds, excluded=[size - 1])
    elif size and dice.chance(0.2):
        made["model"]["ids"] = [dice.pick(arm, f"é{arm}") for arm in range(size)]
    if route == "/analyze":
        made |= {} if dice.chance(0.1) else {"gammas": [dice.scale() for _ in range(3)]}
        made |= {"rounds": 1000, "estimation_error": dice.scale()} if dice.chance(0.3) else {}
        return made | (dice.some(radius=dice.scale()) if kind == "finite" else {})
    if not ("counts" in model and dice.chance(0.6)):
        made["regret_budget" if kind != "finite" and dice.chance(0.2) else "gamma"] = dice.scale()
    made |= dice.some(slots=min(size, 3)) if kind == "bandit" else {}
    made |= dice.some(solver="lp") if kind == "tabular_mdp" else {}
    made |= dice.some(include=list(includes)) if "horizon" in model or "counts" in model else {}
    return made | {"key": f"event-{dice.rng.integers(10**9)}"}


def spoiled_body(made: Json, media_type: str, dice: Dice) -> bytes:
    """`made`, encoded with one thing wrong: a value, a length, a raw buffer, or its bytes."""
    document = wire.loads(wire.dumps(made, media_type), media_type)
    holder, place = dice.pick(*_places(document, dice))
    value, how = holder[place], dice.pick("value", "value", "value", "drop", "nest", "bytes")
    if how == "drop":
        del holder[place]
    elif how == "nest":
        holder[place] = [value] * dice.pick(1, 2)
    elif how == "value" and place == "dtype":
        holder[place] = dice.pick(*_DTYPES)
    elif how == "value" and isinstance(value, bytes):
        holder[place] = dice.pick(value[:-1], value * 2, dice.rng.bytes(len(value)))
    elif how == "value":
        holder[place] = dice.pick(*_JUNK)
    body = wire.dumps(document, media_type)
    if how != "bytes":
        return body
    at = dice.rng.integers(len(body))
    return body[:at] + bytes(dice.pick(b"", dice.rng.bytes(1) + body[at + 1 :], body[at + 1 :]))


def _places(holder: Any, dice: Dice) -> Iterator[tuple[Any, Any]]:
    """Every field, and one item of every list."""
    for place in holder if isinstance(holder, dict) else [dice.pick(*range(len(holder)))]:
        yield holder, place
        if isinstance(holder[place], dict | list) and holder[place]:
            yield from _places(holder[place], dice)


def _bandit(dice: Dice) -> tuple[Json, int]:
    k = dice.size()
    rates, means = dice.rates(k), dice.numbers(k)
    counts = np.ceil(dice.rates(k) * dice.scale() * 1000)
    divergence = dice.some(divergence=dice.pick("hellinger", "kl", "squared"))
    widths = np.abs(dice.numbers(2, k))
    return dice.pick(
        {"means": means},
        {"means": means, "lower": means - widths[0], "upper": means + widths[1]},
        {"means": rates, **dice.some(lower=rates * dice.rates(k), upper=1), **divergence},
        {"means": rates, "counts": counts, **divergence},
        {"means": means, "counts": counts, "variances": widths[0]},
        {"means": means, "feedback": dice.pick("full", dice.rates(k, k), np.eye(k))},
    ), k


def _finite(dice: Dice) -> tuple[Json, int]:
    m, k, outcomes = dice.size(), dice.size(), dice.size()
    families: dict[str, tuple[Floats, Json]] = {
        "bernoulli": (dice.rates(m + 1, k), {}),
        "gaussian": (dice.numbers(m + 1, k), {"sigma": dice.scale()}),
        "categorical": (
            dice.distributions(m + 1, k, outcomes),
            {"outcome_rewards": dice.numbers(*dice.pick((outcomes,), (k, outcomes)))},
        ),
        "table": (dice.numbers(m + 1, k), {"divergences": np.abs(dice.numbers(m, k))}),
    }
    family, (models, more) = dice.pick(*families.items())
    model: Json = {"family": family, "models": models[:m], **more}
    if family != "table":
        model |= dice.some(divergence=dice.pick("hellinger", "kl", "squared"))
    if family == "table" or dice.chance(0.4):
        return model | {"estimate": models[dice.pick(0, m)]}, k
    return model | {"weights": dice.distributions(m), **dice.some(randomized=True)}, k


def _linear(dice: Dice) -> tuple[Json, int]:
    k, d = dice.size(), dice.size()
    features = dice.numbers(k, d) * dice.pick(1, dice.rates(d)) + dice.pick(0, 0, dice.scale())
    estimate = dice.pick({"theta": dice.numbers(d)}, {"means": dice.numbers(k)})
    return {"features": features, **estimate}, k


def _lipschitz(dice: Dice) -> tuple[Json, int]:
    k = dice.size()
    points = dice.numbers(*dice.pick((k,), (k, dice.size())))
    return {"points": points, "means": dice.numbers(k), "lipschitz": dice.scale()}, k


def _shaped(dice: Dice) -> tuple[Json, int]:
    k = dice.size()
    points = dice.pick(np.arange(k), np.cumsum(dice.rates(k))) * dice.scale()
    names = dice.pick(["concave"], ["convex"], ["increasing"], ["concave", "decreasing"])
    shape = dice.pick({"shape": names}, {"lipschitz": dice.scale()})
    model = {"points": points, "means": dice.numbers(k), "project": dice.chance(0.8), **shape}
    return model | dice.some(lipschitz=dice.scale(), lower=-dice.scale(), upper=dice.scale()), k


def _bilinear(dice: Dice) -> tuple[Json, int]:
    k = dice.size()
    model = {"values": dice.numbers(k), "factors": dice.numbers(k, dice.pick(1, 3), dice.size())}
    return model | dice.some(return_range=dice.scale(), loss_bound=dice.scale(), on_policy=False), k


def _mdp(dice: Dice, transitions: Floats, rewards: Floats, horizon: int) -> Json:
    states, actions = transitions.shape[-3:-1]
    model: Json = {"horizon": horizon, "transitions": transitions, "rewards": rewards}
    if dice.chance(0.3):
        names = ("step", "state", "action", "next")[-transitions.ndim :]
        columns = dict(zip(names, transitions.nonzero(), strict=True))
        model["transitions"] = {**columns, "probability": transitions[transitions.nonzero()]}
    available = (dice.rng.random((states, actions)) < 0.7) | (np.arange(actions) == 0)
    span = 2 * horizon * np.abs(rewards).max()
    model |= dice.some(available=available, terminal=[states - 1], return_range=span)
    return model | {"initial": dice.pick(0, dice.distributions(states))}


def _tabular_mdp(dice: Dice) -> tuple[Json, int]:
    horizon, states, actions = (dice.pick(1, 2, 3, 4) for _ in range(3))
    shape = (*dice.pick((), (horizon,)), states, actions)
    model = _mdp(dice, dice.distributions(*shape, states), dice.numbers(*shape), horizon)
    if dice.chance(0.25):
        costs = dice.numbers(*shape)
        model |= {"costs": costs, "cost_limit": horizon * dice.pick(costs.mean(), costs.max())}
    return model, 0


def _linear_mdp(dice: Dice) -> tuple[Json, int]:
    horizon, states, actions, d = (dice.pick(1, 2, 3, 4) for _ in range(4))
    features = dice.distributions(states, actions, d)
    model = _mdp(
        dice, features @ dice.distributions(d, states), features @ dice.numbers(d), horizon
    )
    return model | {"features": features * dice.scale()}, 0


_MODELS: dict[str, Callable[[Dice], tuple[Json, int]]] = {
    "bandit": _bandit,
    "bilinear": _bilinear,
    "finite": _finite,
    "linear": _linear,
    "linear_mdp": _linear_mdp,
    "lipschitz": _lipschitz,
    "shaped": _shaped,
    "tabular_mdp": _tabular_mdp,
}
"""For each kind, a model's fields and how many decisions it lists."""
