"""A finite-horizon MDP, counted from the episodes played in it."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh64_intdigest

from gapweight.client.documents import Document
from gapweight.client.estimators.base import (
    BuiltIn,
    Outcome,
    Trial,
    numbers,
    refuse_context,
    table,
    whole,
)
from gapweight.client.estimators.episodes import moves_of, read_episode, read_layout
from gapweight.mdp.load import load_mdp
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.solvers.mdp import counts as smoothing
from gapweight.solvers.mdp.transitions import to_dense
from gapweight.solvers.pc_igw.certificate import balanced_eta

_SAMPLING_PRIOR = 0.2
_GREEDY = 1e15


class TabularEstimator(BuiltIn):
    """Counts moves and rewards, and sends them as a `tabular_mdp` model with `counts`.

    Args:
        states: How many states there are, numbered from 0.
        actions: How many actions.
        horizon: The most steps in an episode.
        layered: Whether the MDP differs from step to step. By default steps share their counts.
        reward_range: The least and the most that one step pays. It widens to hold what is seen.
        available: [S][A]: whether each action may be taken in each state.
        terminal: The states that end an episode.
        sampling: Play the best policy of an MDP drawn from the posterior.
    """

    learned: ClassVar[tuple[str, ...]] = (
        "moves",
        "sums",
        "squares",
        "starts",
        "endings",
        "low",
        "high",
    )

    def __init__(
        self,
        states: int,
        actions: int,
        horizon: int,
        *,
        layered: bool = False,
        reward_range: tuple[float, float] = (0.0, 1.0),
        available: ArrayLike | None = None,
        terminal: Sequence[int] = (),
        sampling: bool = False,
    ) -> None:
        states, actions = whole("states", states), whole("actions", actions)
        self.horizon = whole("horizon", horizon)
        layers = self.horizon if layered else 1
        self.moves = table(layers, states, actions, states)
        self.sums = table(layers, states, actions)
        self.squares = table(layers, states, actions)
        """Of rewards less the first `low`, so that a large offset costs no digits."""
        self.starts = table(states)
        self.endings = table(states)
        """How many episodes stopped in each state before the horizon."""
        ends = numbers("reward_range", reward_range, 1)
        if len(ends) != 2 or not ends[1] - ends[0] >= 1e-40:
            raise InvalidRequest.at(("reward_range",), "must be (low, high), with low below high")
        self.low, self.high = ends.tolist()
        self._origin = self.low
        self._available, self._terminal = read_layout(states, actions, available, terminal)
        self._sampling = sampling
        self.settings = {
            "states": states,
            "actions": actions,
            "horizon": self.horizon,
            "layered": bool(layered),
            "reward_range": ends,
            "available": self._available,
            "terminal": np.flatnonzero(self._terminal),
            "sampling": bool(sampling),
        }

    def counts(self) -> Document:
        """What has been seen, as a `tabular_mdp` model."""
        return self._counted(self.moves.copy(), self.sums / np.maximum(self.moves.sum(3), 1))

    def estimate(self) -> Document:
        """The estimate that the counts give, as a `tabular_mdp` model with `transitions`."""
        return with_transitions(self.counts())

    def sample(self, rng: np.random.Generator) -> Document:
        """A model from the posterior: Dirichlet transitions, and Beta rewards over the range."""
        visits, width = self.moves.sum(3), self.high - self.low
        shapes = self.moves + _SAMPLING_PRIOR / len(self.starts)
        # A Gamma(α) draw underflows for small α, so take the log of Gamma(α + 1)·U^(1/α).
        logs = np.log(rng.gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
        moves = np.exp(logs - logs.max(3, keepdims=True))
        wins = np.clip((self.sums - visits * self.low) / width, 0, visits)
        rewards = self.low + width * rng.beta(
            wins + _SAMPLING_PRIOR, visits - wins + _SAMPLING_PRIOR
        )
        model = self._model(transitions=moves / moves.sum(3, keepdims=True), rewards=rewards)
        return model | {"return_range": self.horizon * (max(self.high, 0) - min(self.low, 0))}

    def request(self, context: object, key: str) -> Document:
        refuse_context(context)
        if not self._sampling:
            return {"model": self.counts()}
        rng = np.random.default_rng(xxh64_intdigest(key.encode(errors="replace")))
        gamma = _GREEDY * self._available.size / (self.high - self.low)
        return {"model": self.sample(rng), "gamma": gamma}

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        return read_episode(feedback, self.horizon, self._available & ~self._terminal[:, None])

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        self._add(trial, outcome.observation, 1)

    def revise(self, trial: Trial, old: Outcome, new: Outcome) -> None:
        self._add(trial, old.observation, -1)
        self._add(trial, new.observation, 1)

    def _add(self, trial: Trial, steps: Floats, times: int) -> None:
        moves, rewards = moves_of(steps, len(self.moves)), steps[:, 2]
        np.add.at(self.moves, moves, times)
        np.add.at(self.sums, moves[:3], times * rewards)
        np.add.at(self.squares, moves[:3], times * (rewards - self._origin) ** 2)
        self.starts[moves[1][0]] += times
        self.endings[moves[3][-1]] += times * (len(steps) < self.horizon)
        self.low = min(self.low, float(rewards.min()))
        self.high = max(self.high, float(rewards.max()))

    def _counted(self, counts: Floats, averages: Floats) -> Document:
        visits = np.maximum(self.moves.sum(3), 1)
        variances = self.squares / visits - (self.sums / visits - self._origin) ** 2
        rewards = averages.clip(self.low, self.high)
        model = self._model(counts=counts, rewards=rewards, variances=variances.clip(0))
        return model | {"reward_range": [self.low, self.high]}

    def _model(self, **tables: Floats) -> Document:
        """A state where episodes have stopped early, and none has gone on, is terminal."""
        terminal = self._terminal | ((self.endings > 0) & ~self.moves.any((0, 2, 3)))
        starts = self.starts + ~terminal / (1e3 * len(terminal))
        return {
            "kind": "tabular_mdp",
            "horizon": self.horizon,
            **{name: each[0] if len(each) == 1 else each for name, each in tables.items()},
            "initial": starts / starts.sum(),
            "available": self._available.copy(),
            "terminal": np.flatnonzero(terminal),
        }


class LayeredEstimator(BuiltIn):
    """Each step's transitions, with ½ added to every count, so that their error has a proven bound.

    Args:
        horizon: The steps in an episode.
        rewards: [S][A] or [H][S][A]: what each action pays, which is known.
        initial: [S]: the known chance of starting in each state. Or the index of the one state.
    """

    learned = ("moves", "episodes")

    def __init__(self, horizon: int, rewards: ArrayLike, initial: ArrayLike) -> None:
        paid, self.horizon = numbers("rewards", rewards, 2, 3), whole("horizon", horizon)
        self.moves, self.episodes = table(self.horizon, *paid.shape[-2:], paid.shape[-2]), 0
        self.settings = {
            "horizon": self.horizon,
            "rewards": paid,
            "initial": numbers("initial", initial, 0, 1).tolist(),
        }
        self._width = self.horizon * float(np.ptp(paid)) or 1.0
        TabularMDP(**self.estimate())  # Refuses fields that do not fit together.

    def estimate(self) -> Document:
        """The estimate, as a `tabular_mdp` model."""
        fields = {"transitions": smoothing.add_half(self.moves), "return_range": self._width}
        return {"kind": "tabular_mdp"} | self.settings | fields

    def error_bound(self, rounds: int, delta: float = 0.05) -> float:
        """The `estimation_error` of so many `rounds`, which holds with chance 1 - `delta`."""
        if not 0 < numbers("delta", delta, 0) < 1:
            raise InvalidRequest.at(("delta",), "must be above 0 and below 1")
        rows, states = self.moves[..., 0].size, self.moves.shape[3]
        return smoothing.add_half_error(rows, states, whole("rounds", rounds), delta)

    def request(self, context: object, key: str) -> Document:
        refuse_context(context)
        rounds, triples = self.episodes + 1, self.moves[..., 0].size
        eta = balanced_eta(triples, self.horizon, self._width, rounds, self.error_bound(rounds))
        return {"model": self.estimate(), "gamma": eta}

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        return read_episode(feedback, self.horizon, np.full(self.moves.shape[1:3], True))

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        self.moves[moves_of(outcome.observation, self.horizon)] += 1
        self.episodes += 1

    def revise(self, trial: Trial, old: Outcome, new: Outcome) -> None:
        self.moves[moves_of(old.observation, self.horizon)] -= 1
        self.moves[moves_of(new.observation, self.horizon)] += 1


def with_transitions(counted: Document) -> Document:
    """A model with `counts`, restated with the transitions and rewards that they give."""
    typed = TabularMDP(**counted)
    mdp, shape = load_mdp(typed, 1.0), counted["counts"].shape
    kept = ("kind", "horizon", "initial", "available", "terminal")
    return {name: counted[name] for name in kept} | {
        "transitions": to_dense(mdp).reshape(shape),
        "rewards": mdp.rewards.reshape(shape[:-1]),
        "return_range": typed.return_width,
    }
