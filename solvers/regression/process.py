"""A Gaussian process over all models' rewards, in bounded time and memory.

It is exact on its cells. Each reward is a new cell, which adds a row to the inverse of the kernel
matrix's Cholesky factor in O(N²). A fit joins cells until a quarter of the room is free, so its
O(N³) comes once in N/4 rounds. Cells at one point join with no loss, and a linear function's
cells lie on it.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from gapweight.solvers.compiled import Bools, Floats, Ints
from gapweight.solvers.regression import likelihood
from gapweight.solvers.regression.cells import (
    COLUMNS,
    COUNT,
    MODEL,
    REWARD,
    squared_distances,
    thin,
)
from gapweight.solvers.regression.likelihood import NUGGET, SHARPNESS, WEIGHTS
from gapweight.solvers.regression.rewards import Rewards
from gapweight.solvers.regression.scaling import HIGH, LOW, standardise, unmeasured

CELLS = 768
"""The most cells, unless there are over a third as many models."""

_FIRST = 6  # The parameters are searched at this many rewards,
_GROWTH = 1.4  # and again when they have grown by this factor,
_AT_LEAST_EVERY = 8192  # or by this many.
_LEAST_SPREAD = 0.1  # In rewards' variances. No sample proves that there is no noise.


def room(models: int) -> int:
    return max(CELLS, 3 * models)


class Process:
    """`models` functions of a changing table of columns. Attributes without a _ are saved."""

    def __init__(self, models: int, numeric: Bools) -> None:
        self.models, self.scaling = models, unmeasured(numeric)
        self.parameters = np.append(likelihood.first_guess(1.0), np.zeros(len(numeric)))
        self.cells, self.held = np.zeros((room(self.models), COLUMNS + len(numeric))), 0
        self.points = np.zeros((room(self.models), len(numeric)))
        self.weights = np.ones(len(numeric))
        """What turns z into a point."""
        self.factored, self.searched = 0, 0
        """How many cells the last fit left, and how many rewards the last search had."""
        self.baseline, self.spread = 0.0, 0.0
        """The mean reward, and the rewards' squared distances from their cells' means."""
        self.factorise()

    @property
    def squared_error(self) -> float:
        return self.spread + float(self._white @ self._white)

    @property
    def full(self) -> bool:
        """Whether a fit is due. Few cells are cheap to fit, and keep each round cheap."""
        return self.held == room(self.models) or self.held > 2 * self.factored + 96

    def recent(self) -> tuple[Floats, Floats]:
        """Raw rows to centre a scaling on, and their weights."""
        return self.cells[: self.held, COLUMNS:], self.cells[: self.held, COUNT]

    def predict(self, rows: Floats, offset: float) -> Floats:
        """[3][K] for one row and K models, or K rows and one model. Means gain `offset`."""
        points, models = self._place(rows), np.arange(self.models)
        whitened = self._across(points, models, self.held) @ self._root[: self.held, : self.held].T
        means = offset + self.baseline + whitened @ self._white[: self.held]
        leader = int(means.argmax())
        point, same = points[leader % len(points)], models == leader % self.models
        shared = self._kernel(same, ((points - point) ** 2).sum(1), points @ point)
        leverages = self._prior(points) - np.einsum("ij,ij->i", whitened, whitened)
        return np.array([means, np.maximum(leverages, 0), shared - whitened @ whitened[leader]])

    def add(self, model: int, row: Floats, reward: float) -> None:
        """Learn from a raw row [1][n]. When it is `full`, `fit` comes first."""
        cell = self.held
        self.cells[cell, :COLUMNS], self.cells[cell, COLUMNS:] = (model, 1, reward), row
        self.points[cell] = self._place(row)
        self.held += 1
        self._extend(cell)

    def revise(self, model: int, row: Floats, old: float, new: float) -> None:
        """Replace a reward that this model had for the raw row [1][n], in the nearest cell."""
        distances = squared_distances(self._place(row), self.points[: self.held])[0]
        cells = self.cells[: self.held]
        cell = np.lexsort((np.abs(cells[:, REWARD] - old), distances, cells[:, MODEL] != model))[0]
        cells[cell, REWARD] += (new - old) / cells[cell, COUNT]
        self._whiten()

    def add_model(self) -> None:
        """The next `fit` takes it into the kernel."""
        self.models += 1
        more = ((0, room(self.models) - len(self.cells)), (0, 0))
        self.cells, self.points = np.pad(self.cells, more), np.pad(self.points, more)

    def renew(self, fresh: list[int], numeric: Bools, features: Ints) -> None:
        """Empty these columns, and add those past the end. A reused one waits for the next fit."""
        before = len(self.weights)
        if more := len(numeric) - before:
            for name in ("scaling", "cells", "points"):
                setattr(self, name, np.pad(getattr(self, name), ((0, 0), (0, more))))
            for name in ("parameters", "weights"):
                setattr(self, name, np.pad(getattr(self, name), (0, more)))
        self.scaling[:, fresh] = unmeasured(numeric[fresh])
        self.cells[:, COLUMNS:][:, fresh] = np.where(numeric[fresh], np.nan, 0.0)
        old, logs = np.setdiff1d(np.arange(before), fresh), self.parameters[WEIGHTS:]
        for column in fresh:
            peers = old[features[old] == features[column]]
            logs[column] = logs[peers[0]] if len(peers) else 0
            self.weights[column] = self.weights[peers].max(initial=0.0) * (column >= before)

    def fit(self, scaling: Floats, features: Ints, differs: Bools | None, rewards: Rewards) -> None:
        """Move to a new scaling, join cells, search the parameters when due, and factorise."""
        if rewards.seen:
            self.scaling = scaling
            z = self._join()
            counts, means = self.cells[: self.held, COUNT], self.cells[: self.held, REWARD]
            self.baseline = float(counts @ means) / rewards.seen
            self.spread = max(rewards.squares - float(counts @ means**2), 0.0)
            centred = z - np.average(z, 0, counts)
            unit = max(np.average(centred**2, 0, counts).sum(), 0.5) ** -0.5
            self._search(z * unit, features, rewards)
            self.weights = unit * np.exp(self.parameters[SHARPNESS] + self.parameters[WEIGHTS:])
            self.points[: self.held] = z * self.weights
        self.factorise()

    def _join(self) -> Floats:
        """Thin the cells, and return their z. A wild value is clipped before it is averaged."""
        cells, most = self.cells[: self.held].copy(), room(self.models) * 3 // 4
        z = standardise(cells[:, COLUMNS:].copy(), self.scaling)[:, 1:]
        if self.held > most:
            cells[:, COLUMNS:] = np.clip(cells[:, COLUMNS:], self.scaling[LOW], self.scaling[HIGH])
        cells = thin(cells, z * np.exp(self.parameters[WEIGHTS:]), most)
        self.held = self.factored = len(cells)
        self.cells[: self.held] = cells
        return standardise(cells[:, COLUMNS:].copy(), self.scaling)[:, 1:]

    def _search(self, z: Floats, features: Ints, rewards: Rewards) -> None:
        guess = likelihood.first_guess(rewards.signal())
        variance = rewards.squares / rewards.seen - self.baseline**2
        if not self.searched:
            self.parameters[:WEIGHTS] = guess
        due = max(min(_GROWTH * self.searched, self.searched + _AT_LEAST_EVERY), _FIRST)
        if rewards.seen >= due and variance > 1e-150:
            self.searched = rewards.seen
            models, counts, means = self.cells[: self.held, :COLUMNS].T
            same, means = np.equal.outer(models, models) * 1.0, means - self.baseline
            spread = self.spread / variance + _LEAST_SPREAD
            data = likelihood.Data(z, same, self.models, counts, means / variance**0.5, spread)
            self.parameters = likelihood.improve(self.parameters, guess, features, data)

    def factorise(self) -> None:
        """Build L⁻¹ as the last fit did, and extend it as each reward since did."""
        size = self.factored
        self._root, self._white = (
            np.zeros((room(self.models), room(self.models))),
            np.zeros(room(self.models)),
        )
        if size:
            matrix = self._across(self.points[:size], self.cells[:size, MODEL], size)
            noise = 1 / self.cells[:size, COUNT]
            np.fill_diagonal(matrix, matrix.diagonal() * (1 + NUGGET) + noise)
            self._root[:size, :size] = dtrtri(dpotrf(matrix.T, lower=True)[0], lower=True)[0]
        self._whiten()
        for cell in range(size, self.held):
            self._extend(cell)

    def _extend(self, cell: int) -> None:
        point, root = self.points[cell : cell + 1], self._root[:cell, :cell]
        whitened = root @ self._across(point, self.cells[cell, :1], cell)[0]
        doubt = max(self._prior(point)[0] * (1 + NUGGET) - whitened @ whitened, 0.0)
        self._root[cell, cell] = 1 / math.sqrt(doubt + 1)
        self._root[cell, :cell] = -self._root[cell, cell] * (whitened @ root)
        self._whiten(cell)

    def _whiten(self, *only: int) -> None:
        """L⁻¹·rewards, row by row, so that its digits do not depend on when it was computed."""
        rewards = self.cells[: self.held, REWARD] - self.baseline
        for cell in only or range(self.held):
            self._white[cell] = self._root[cell, : cell + 1] @ rewards[: cell + 1]

    def _place(self, rows: Floats) -> Floats:
        return standardise(rows, self.scaling)[:, 1:] * self.weights

    def _across(self, points: Floats, models: Floats | Ints, size: int) -> Floats:
        """[K][size]: the kernel with the first cells. One point or one model may stand for K."""
        others, same = self.points[:size], models[:, None] == self.cells[:size, MODEL]
        return self._kernel(same, squared_distances(points, others), points @ others.T)

    def _prior(self, points: Floats) -> Floats:
        return self._kernel(np.ones(1), np.zeros(1), np.einsum("ij,ij->i", points, points))

    def _kernel(self, same: Floats | Bools, distances: Floats, products: Floats) -> Floats:
        return likelihood.covariances(self.parameters, self.models, same, distances, products)
