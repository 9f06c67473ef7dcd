"""Running a learner on a problem, and summing up its regret."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from gapweight.client.estimators.base import table
from gapweight.client.learner import Learner
from gapweight.client.records.writer import PathLike
from gapweight.client.simulation.catalogue import Maker
from gapweight.client.simulation.environments import Environment, Round
from gapweight.schemas.fields.arrays import Floats, Ints

_POINTS = 200


@dataclass(frozen=True)
class Regret:
    """Cumulative regret after some of the rounds."""

    rounds: Ints
    """[N]"""
    runs: Floats
    """[runs][N]"""
    uniform: Floats
    """[N]: the mean regret of choosing at random."""

    @property
    def mean(self) -> Floats:
        return np.asarray(self.runs.mean(0))

    @property
    def standard_error(self) -> Floats:
        """NaN for a single run."""
        if len(self.runs) == 1:
            return np.full(len(self.rounds), np.nan)
        return np.asarray(self.runs.std(0, ddof=1) / np.sqrt(len(self.runs)))

    def percentile(self, percent: float) -> Floats:
        return np.asarray(np.percentile(self.runs, percent, axis=0))


def play(problem: Environment, learner: Learner, rounds: int, rng: Generator) -> Iterator[Round]:
    """Each round, just before the learner hears its outcome."""
    for _ in range(rounds):
        played = problem.play(learner.decide, rng)
        yield played
        if played.feedback == []:  # The episode began in a terminal state.
            learner.discard(played.decision)
        else:
            learner.update(played.decision, played.feedback)


def simulate(
    make: Maker, rounds: int, runs: int, seed: int, advance: Callable[[int], object], **options: Any
) -> Regret:
    """Independent runs of a new `Learner(**options)`. `advance` hears of the rounds done."""
    points = min(rounds, _POINTS)
    marks = np.arange(1, points + 1) * rounds // points
    regrets = table(runs, points, 2)
    for run in range(runs):
        rng = np.random.default_rng([seed, run])
        problem = make(rng)
        learner = Learner(problem.estimator(), seed=int(rng.integers(2**63)), **options)
        for point, length in enumerate(np.diff(marks, prepend=0).tolist()):
            for played in play(problem, learner, length, rng):
                regrets[run, point] += played.regret, played.uniform_regret
            advance(length)
    totals = regrets.cumsum(1)
    return Regret(marks, totals[..., 0], totals[..., 1].mean(0))


def plot(regret: Regret, path: PathLike) -> None:
    """Draw the mean and the spread of the runs, beside random play, in the format of the suffix."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    low, high = regret.percentile(5), regret.percentile(95)
    runs = len(regret.runs)
    axes.plot(regret.rounds, regret.mean, label=f"Mean of {runs} runs" if runs > 1 else "One run")
    if runs > 1:
        axes.fill_between(regret.rounds, low, high, alpha=0.2, label="5th to 95th percentile")
    axes.plot(regret.rounds, regret.uniform, "--", color="grey", label="Random play")
    axes.set(xlabel="Round", ylabel="Cumulative regret", xlim=(0, regret.rounds[-1]))
    axes.set_ylim(0, 1.5 * high[-1] or 1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path)
