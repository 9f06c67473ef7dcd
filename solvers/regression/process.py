"""A Gaussian process over all models' rewards, in bounded time and memory.

Each reward is a new cell, which adds a row to the inverse of the kernel matrix's Cholesky factor in
O(N²). A fit thins the cells until a quarter of the room is free, so its O(N³) comes once in N/4
rounds. The process is exact until the cells that differ outnumber the room.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from gapweight.solvers.compiled import Bools, Floats, Ints, vector_kernel
from gapweight.solvers.regression import likelihood
from gapweight.solvers.regression.cells import (
    COLUMNS,
    MODEL,
    NUGGET,
    REWARD,
    Evidence,
    invert,
    join,
    squared_distances,
    steady,
    sway,
    thin,
)
from gapweight.solvers.regression.likelihood import SHARPNESS, WEIGHTS
from gapweight.solvers.regression.ranks import KNOTS, likeness, quantiles, rank
from gapweight.solvers.regression.rewards import Rewards
from gapweight.solvers.regression.scaling import standardise, unmeasured

CELLS = 768
"""The most cells, unless there are over a third as many models."""

_FIRST = 6  # The parameters are searched at this many rewards,
_GROWTH = 1.4  # and again when they have grown by this factor,
_AT_LEAST_EVERY = 8192  # or by this many.
_LEAST_SPREAD = 0.1  # In rewards' variances. No sample proves that there is no noise.
_USUAL_UNLIKENESS = 0.7  # The distance in ranks from a row to the centre, on average.


class Place(NamedTuple):
    """Rows as the kernel sees them, each [K][n]."""

    points: Floats
    ranks: Floats


def room(models: int) -> int:
    return max(CELLS, 3 * models)


class Process:
    """`models` functions of a changing table of columns. Attributes without a _ are saved."""

    _noise: Floats
    _sway: Floats | None

    def __init__(self, models: int, numeric: Bools) -> None:
        size = len(numeric)
        self.models, self.scaling = models, unmeasured(numeric)
        self.parameters = np.append(likelihood.first_guess(1.0), np.zeros(size))
        self.cells, self.held = np.zeros((room(models), COLUMNS + size)), 0
        self.points, self.ranks = np.zeros((room(models), size)), np.zeros((room(models), size))
        self.precision = np.zeros((0, 0))
        """Of the cells that the last fit left. Each later cell is one reward."""
        self.window, self.added = np.zeros((CELLS, COLUMNS + size)), 0
        """The latest rewards as cells, in a ring, and how many it has had."""
        self.weights = np.ones(size)
        """What turns z into a point."""
        self.knots, self.stride = np.zeros((size, KNOTS)), 0.0
        """What turns z into ranks, and what those are multiplied by."""
        self.searched = 0
        """How many rewards the last search had."""
        self.baseline, self.spread = 0.0, 0.0
        """The mean reward, and the part of the rewards' squares that no cell's mean holds."""
        self.factorise()

    @property
    def squared_error(self) -> float:
        return self.spread + float(self._white @ self._white)

    @property
    def full(self) -> bool:
        """Whether a fit is due. Few cells are cheap to fit, and keep each round cheap."""
        return self.held == room(self.models) or self.held > 2 * len(self.precision) + 96

    def recent(self) -> tuple[Floats, Floats]:
        """Raw rows to centre a scaling on, and their weights."""
        rows = self.window[: self.added, COLUMNS:].copy()
        return rows, np.ones(len(rows))

    def predict(self, rows: Floats, offset: float) -> Floats:
        """[3][K] for one row and K models, or K rows and one model. Means gain `offset`."""
        place, models = self._place(rows), np.arange(self.models)
        across, (points, ranks) = self._across(place, models, self.held), place
        whitened = across @ self._root[: self.held, : self.held].T
        means = self._report(place, offset + self._means(across))
        leader = int(means.argmax())
        row, same = leader % len(points), models == leader % self.models
        distances, alike = ((points - points[row]) ** 2).sum(1), likeness(ranks[[row]], ranks)[0]
        shared = self._kernel(same, distances, points @ points[row], alike)
        leverages = self._prior(points) - np.einsum("ij,ij->i", whitened, whitened)
        return np.array([means, np.maximum(leverages, 0), shared - whitened @ whitened[leader]])

    def add(self, model: int, row: Floats, reward: float) -> None:
        """Learn from a raw row [1][n]. When it is `full`, `fit` comes first."""
        cell = self.held
        self.cells[cell, :COLUMNS], self.cells[cell, COLUMNS:] = (model, reward), row
        self.points[cell], self.ranks[cell] = self._place(row)
        self.window[self.added % len(self.window)] = self.cells[cell]
        self.held, self.added = self.held + 1, self.added + 1
        self._extend(cell)

    def revise(self, model: int, row: Floats, old: float, new: float) -> None:
        """Replace a reward that this model had for the raw row [1][n], wherever it went."""
        place, size, cells = self._place(row), len(self.precision), self.cells[: self.held]
        own = (cells[:, MODEL] == model) & (self.points[: self.held] == place.points).all(1)
        if own[size:].any() or not size:
            cells[size + own[size:].argmax(), REWARD] += new - old
        elif own.any():
            cells[:size, REWARD] += (new - old) * self._noise[own.argmax()]
        else:
            if self._sway is None:
                self._sway = sway(self._among(size), self._noise)
            across = self._across(place, np.array([model]), size)[0]
            cells[:size, REWARD] += (new - old) * (self._sway @ across)
        self._pulls[:] = 0
        self._whiten(0, self.held)

    def add_model(self) -> None:
        """The next `fit` takes it into the kernel."""
        self.models += 1
        more = ((0, room(self.models) - len(self.cells)), (0, 0))
        for name in ("cells", "points", "ranks"):
            setattr(self, name, np.pad(getattr(self, name), more))

    def renew(self, fresh: list[int], numeric: Bools, features: Ints) -> None:
        """Empty these columns, and add those past the end. A reused one waits for the next fit."""
        before = len(self.weights)
        if more := len(numeric) - before:
            for name in ("scaling", "window", "cells", "points", "ranks"):
                setattr(self, name, np.pad(getattr(self, name), ((0, 0), (0, more))))
            for name in ("parameters", "weights"):
                setattr(self, name, np.pad(getattr(self, name), (0, more)))
            self.knots = np.pad(self.knots, ((0, more), (0, 0)))
        self.scaling[:, fresh], self.knots[fresh] = unmeasured(numeric[fresh]), 0
        for table in (self.cells, self.window):
            table[:, COLUMNS:][:, fresh] = np.where(numeric[fresh], np.nan, 0.0)
        old, logs = np.setdiff1d(np.arange(before), fresh), self.parameters[WEIGHTS:]
        for column in fresh:
            peers = old[features[old] == features[column]]
            logs[column] = logs[peers[0]] if len(peers) else 0
            self.weights[column] = self.weights[peers].max(initial=0.0) * (column >= before)

    def fit(self, scaling: Floats, features: Ints, differs: Bools | None, rewards: Rewards) -> None:
        """Move to a new scaling, thin the cells, search the parameters when due, and factorise."""
        if rewards.seen:
            self.scaling, self.baseline = scaling, rewards.total / rewards.seen
            lately = self._standardise(self.window[: self.added])
            self.knots, unit = quantiles(lately), max(lately.var(0).sum(), 0.5) ** -0.5
            ranks = rank(lately, self.knots)
            apart = float(np.abs(ranks - ranks.mean(0)).mean(0).sum())
            self.stride = _USUAL_UNLIKENESS / max(apart, 0.25)
            self._settle(rewards, unit)
            self._search(features, rewards, unit)
            self._locate(unit)
        self.factorise()

    def _settle(self, rewards: Rewards, unit: float) -> None:
        """Take the cells since the last fit into the precision, and free a quarter of the room."""
        cells, size, most = self.cells[: self.held], len(self.precision), room(self.models) * 3 // 4
        precision = np.eye(self.held)
        precision[:size, :size] = self.precision
        evidence = Evidence(precision, cells[:, REWARD] - self.baseline)
        evidence = self._keep(*join(evidence, np.c_[cells[:, MODEL], self._standardise(cells)]))
        if self.held > most:
            self._locate(unit)
            models = self.cells[: self.held, MODEL]
            evidence = self._keep(*thin(evidence, self._among(self.held), models, most))
        self.precision, means = evidence
        self.cells[: self.held, REWARD] = self.baseline + means
        overall = rewards.squares - rewards.total * self.baseline
        self.spread = max(overall - float(means @ self.precision @ means), 0.0)

    def _keep(self, kept: Ints, evidence: Evidence) -> Evidence:
        self.held = len(kept)
        self.cells[: self.held] = self.cells[kept]
        return evidence

    def _locate(self, unit: float) -> None:
        """Place every cell anew, by today's scaling and parameters."""
        self.weights = unit * np.exp(self.parameters[SHARPNESS] + self.parameters[WEIGHTS:])
        rows = self.cells[: self.held, COLUMNS:].copy()
        self.points[: self.held], self.ranks[: self.held] = self._place(rows)

    def _search(self, features: Ints, rewards: Rewards, unit: float) -> None:
        guess = likelihood.first_guess(rewards.signal())
        variance = rewards.squares / rewards.seen - self.baseline**2
        if not self.searched:
            self.parameters[:WEIGHTS] = guess
        due = max(min(_GROWTH * self.searched, self.searched + _AT_LEAST_EVERY), _FIRST)
        if rewards.seen >= due and variance > 1e-150:
            self.searched, cells = rewards.seen, self.cells[: self.held]
            z = self._standardise(cells)
            ranks = self.stride * rank(z, self.knots)
            data = likelihood.Data(
                z=z * unit,
                likeness=likeness(ranks, ranks),
                same=np.equal.outer(cells[:, MODEL], cells[:, MODEL]) * 1.0,
                models=self.models,
                rewards=rewards.seen,
                noise=invert(self.precision)[0],
                means=(cells[:, REWARD] - self.baseline) / variance**0.5,
                spread=self.spread / variance + _LEAST_SPREAD,
            )
            self.parameters = likelihood.improve(self.parameters, guess, features, data)

    def factorise(self) -> None:
        """Build L⁻¹ as the last fit did, and extend it as each reward since did."""
        size, most = len(self.precision), room(self.models)
        self._root = np.zeros((most, most))
        self._white, self._pulls = np.zeros(most), np.zeros(most)
        self._sway = None
        if size:
            self._noise = invert(self.precision)[0]
            root = dpotrf((self._among(size) + self._noise).T, lower=True, overwrite_a=True)[0]
            self._root[:size, :size] = dtrtri(root, lower=True, overwrite_c=True)[0]
        self._whiten(0, size)
        for cell in range(size, self.held):
            self._extend(cell)

    def _extend(self, cell: int) -> None:
        place = Place(self.points[cell : cell + 1], self.ranks[cell : cell + 1])
        across = self._across(place, self.cells[cell, :1], cell)[0]
        _extend_root(self._root, across, self._prior(place.points)[0] * (1 + NUGGET))
        self._whiten(cell, cell + 1)

    def _whiten(self, first: int, stop: int) -> None:
        rewards = self.cells[:stop, REWARD] - self.baseline
        _whiten_rows(self._root, rewards, first, self._white, self._pulls)

    def _means(self, across: Floats) -> Floats:
        return self.baseline + across @ self._pulls[: self.held]

    def _report(self, place: Place, means: Floats) -> Floats:
        """The means to predict, given the process's own."""
        return means

    def _standardise(self, cells: Floats) -> Floats:
        return standardise(cells[:, COLUMNS:].copy(), self.scaling)[:, 1:]

    def _place(self, rows: Floats) -> Place:
        z = standardise(rows, self.scaling)[:, 1:]
        return Place(z * self.weights, self.stride * rank(z, self.knots))

    def _among(self, size: int) -> Floats:
        """The kernel's matrix on the first cells."""
        place = Place(self.points[:size], self.ranks[:size])
        return steady(self._across(place, self.cells[:size, MODEL], size))

    def _across(self, place: Place, models: Floats | Ints, size: int) -> Floats:
        """[K][size]: the kernel with the first cells. One point or one model may stand for K."""
        others, same = self.points[:size], models[:, None] == self.cells[:size, MODEL]
        distances, products = squared_distances(place.points, others), place.points @ others.T
        return self._kernel(same, distances, products, likeness(place.ranks, self.ranks[:size]))

    def _prior(self, points: Floats) -> Floats:
        one = np.ones(1)
        return self._kernel(one, np.zeros(1), np.einsum("ij,ij->i", points, points), one)

    def _kernel(self, same: Floats | Bools, *measures: Floats) -> Floats:
        return likelihood.covariances(self.parameters, self.models, same, *measures)


@vector_kernel
def _extend_root(root: Floats, across: Floats, prior: float) -> None:
    """Add L⁻¹'s row for a new cell, which has the kernel `across` with the others."""
    new, doubt = root[len(across)], prior
    for i in range(len(across)):
        row, whitened = root[i], 0.0
        for j in range(i + 1):
            whitened += row[j] * across[j]
        for j in range(i + 1):
            new[j] -= whitened * row[j]
        doubt -= whitened * whitened
    new[len(across)] = 1.0
    new *= 1 / math.sqrt(max(doubt, 0.0) + 1)


@vector_kernel
def _whiten_rows(root: Floats, rewards: Floats, first: int, white: Floats, pulls: Floats) -> None:
    """white = L⁻¹·rewards and pulls += L⁻ᵀ·white, by rows, so that a replay has the same digits."""
    for i in range(first, len(rewards)):
        row, total = root[i], 0.0
        for j in range(i + 1):
            total += row[j] * rewards[j]
        white[i] = total
        for j in range(i + 1):
            pulls[j] += total * row[j]
