"""The paper's scaling laws, computed by Gapweight's solvers, with fitted slopes.

python examples/scaling_laws.py [docs/images/scaling_laws.png]
"""

import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from scipy.optimize import brentq

import gapweight

Model = dict[str, Any]
GAMMAS = np.geomspace(1e2, 1e5, 7).tolist()


@dataclass(frozen=True)
class Law:
    """y against x, which the paper expects to be a line of slope `rate` on a log scale."""

    title: str
    x_name: str
    x: Sequence[float]
    y: Sequence[float]
    rate: float
    y_name: str = "DEC"
    exponential: bool = False
    """Whether the line is of log y against x itself, and `rate` only a lower bound."""
    curves: dict[str, tuple[Sequence[float], Sequence[float]]] = field(default_factory=dict)
    """DEC against γ, to draw in place of the line."""

    @property
    def slope(self) -> float:
        return float(
            np.polyfit(self.x if self.exponential else np.log(self.x), np.log(self.y), 1)[0]
        )


def dec(model: Model, gamma: float) -> float:
    return curve(model, [gamma])[0]


def curve(model: Model, gammas: Sequence[float] = GAMMAS) -> list[float]:
    points = gapweight.analyze(model, gammas=gammas).curve
    return [math.inf if point.value is None else point.value for point in points]


def gamma_where(model: Model, level: float) -> float:
    """The γ at which the DEC falls to `level`."""
    return float(brentq(lambda gamma: dec(model, gamma) - level, 1e-3, 1e4, rtol=1e-4))


def bandits() -> Iterator[Law]:
    """Tied arms, where exploring is hardest."""
    counts = [8, 16, 32, 64, 128]
    for title, extra, rate in (
        ("Bandit: K/γ", {}, 1),
        ("Full information: 1/γ", {"feedback": "full"}, 0),
    ):
        models = [{"kind": "bandit", "means": np.zeros(count)} | extra for count in counts]
        yield Law(title, "γ", GAMMAS, curve(models[1]), -1)
        yield Law(title, "K", counts, [dec(model, 1e3) for model in models], rate)


def linear() -> Iterator[Law]:
    rng, dimensions = np.random.default_rng(0), [2, 4, 8, 16, 32]
    models = [
        {"kind": "linear", "features": rng.normal(size=(300, d)), "theta": rng.normal(size=d) / d}
        for d in dimensions
    ]
    yield Law("Linear: d/γ", "γ", GAMMAS, curve(models[2]), -1)
    yield Law("Linear: d/γ", "d", dimensions, [dec(model, 1e3) for model in models], 1)


def lipschitz() -> Iterator[Law]:
    for d, side in ((1, 4000), (2, 200)):
        points = np.array(list(itertools.product(np.linspace(0, 1, side), repeat=d)))
        model = {"kind": "lipschitz", "points": points, "means": np.zeros(side**d), "lipschitz": 1}
        title = f"Lipschitz, d = {d}: γ^(−1/{d + 1})"
        yield Law(title, "γ", GAMMAS, curve(model), -1 / (d + 1), "bound on the DEC")


def tree(depth: int, actions: int, horizon: int) -> tuple[Model, list[tuple[int, int, int]]]:
    """A binary tree, and its exits (step, leaf, action), each of which pays 1 with chance ½.

    State 0 is terminal and state 1 is the root. At a leaf, action 0 waits and the others leave.
    """
    leaves = 2**depth
    moves = np.zeros((2 * leaves, actions, 2 * leaves))
    for state, action in itertools.product(range(1, leaves), range(actions)):
        moves[state, action, 2 * state + action % 2] = 1
    moves[leaves:, 0, leaves:], moves[leaves:, 1:, 0] = np.eye(leaves), 1
    rewards = np.zeros((horizon, 2 * leaves, actions))
    rewards[:, leaves:, 1:] = 0.5
    exits = itertools.product(range(depth, horizon), range(leaves, 2 * leaves), range(1, actions))
    mdp = {"kind": "tabular_mdp", "horizon": horizon, "transitions": moves, "rewards": rewards}
    return mdp | {"initial": 1, "terminal": [0]}, list(exits)


def tree_class(depth: int, actions: int, horizon: int, bonuses: Sequence[float]) -> Model:
    """The trees in which one exit pays ½ plus a bonus, with a policy for each exit."""
    mdp, exits = tree(depth, actions, horizon)
    policies, mdps = np.zeros((len(exits), horizon, 2 ** (depth + 1)), int), []
    for policy, (step, leaf, action) in zip(policies, exits, strict=True):
        for level in range(depth):
            policy[level] = (leaf >> (depth - level - 1)) % 2
        policy[step, leaf] = action
        for bonus in bonuses:
            mdps.append(mdp | {"rewards": mdp["rewards"].copy()})
            mdps[-1]["rewards"][step, leaf, action] += bonus
    return gapweight.table_from_mdps(mdps, policies, mdp)


def trees() -> Iterator[Law]:
    """The class offers a range of bonuses, so that the solver finds the hardest at each γ."""
    title = "Tree MDPs: HSA/γ"
    model = tree_class(2, 3, 4, np.geomspace(2e-5, 0.1, 25).tolist())
    yield Law(title, "γ", GAMMAS, curve(model), -1)
    shapes = [(1, 5, 2), (1, 10, 2), (2, 5, 4), (2, 9, 4), (3, 5, 6)]
    bonuses = np.geomspace(3e-3, 5e-2, 6).tolist()
    sizes = [horizon * 2 ** (depth + 1) * actions for depth, actions, horizon in shapes]
    yield Law(title, "HSA", sizes, [dec(tree_class(*shape, bonuses), 1e3) for shape in shapes], 1)


def hidden_bits() -> Iterator[Law]:
    """The best arm's reward carries a mark that no other outcome has, so one pull finds it."""
    counts, models = [16, 32, 64, 128], []
    for count in counts:
        laws = np.tile([0.5, 0.5, 0.0], (count + 1, count, 1))
        laws[range(count), range(count)] = [0, 0, 1]
        model = {"kind": "finite", "family": "categorical", "outcome_rewards": [0, 1, 1]}
        models.append(model | {"models": laws, "estimate": laws[-1]})
    gammas = np.geomspace(0.03, 300, 60).tolist()
    curves = {f"K = {k}": (gammas, curve(m, gammas)) for k, m in zip(counts, models, strict=True)}
    steps = [gamma_where(model, 0.01) for model in models]
    yield Law("Hidden bits: a step at γ ∝ K", "K", counts, steps, 1, "the step's γ", curves=curves)


def relu() -> Iterator[Law]:
    """Rewards of ±1 with mean relu(<v, π> - ½), for v and π among well-separated directions."""
    rng, dimensions, gammas = np.random.default_rng(0), list(range(2, 9)), []
    for d in dimensions:
        spare, kept = rng.normal(size=(100_000, d)), []
        spare /= np.linalg.norm(spare, axis=1, keepdims=True)
        while len(spare):
            kept.append(spare[0])
            spare = spare[spare @ spare[0] <= 0.5]
        means = np.maximum(np.inner(kept, kept) - 0.5, 0)
        model = {"kind": "finite", "family": "categorical", "outcome_rewards": [-1, 1]}
        laws = np.stack((1 - means, 1 + means), axis=-1) / 2
        model |= {"models": laws, "estimate": np.full((len(kept), 2), 0.5)}
        gammas.append(gamma_where(model, 1 / 8))
    title = "ReLU: at least exp(d/8)/γ"
    yield Law(title, "d", dimensions, gammas, 1 / 8, "γ at which the DEC is 1/8", exponential=True)


FAMILIES = (bandits, linear, lipschitz, trees, hidden_bits, relu)


def _draw_line(axes: Axes, law: Law) -> None:
    """The computed points, and a dashed line from the first at the paper's rate."""
    x = np.array(law.x, float)
    line = law.y[0] * (np.exp(x - x[0]) if law.exponential else x / x[0]) ** law.rate
    axes.plot(x, line, "--", color="grey")
    axes.plot(x, law.y, "o")
    axes.set(xscale="linear" if law.exponential else "log", yscale="log")
    axes.set(xlabel=law.x_name, ylabel=law.y_name)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    if law.x_name != "γ":
        axes.set_xticks(x, [str(each) for each in law.x])
    if law.rate == 0:
        axes.set_ylim(law.y[0] / 4, law.y[0] * 4)


def plot(laws: list[Law], path: Path) -> None:
    figure = Figure(figsize=(13, 9), layout="constrained")
    for axes, law in zip(figure.subplots(3, 4).ravel(), laws, strict=True):
        if law.curves:
            for label, (gammas, values) in law.curves.items():
                axes.semilogx(gammas, values, label=label)
            axes.set(xlabel="γ", ylabel="DEC")
            axes.legend(frameon=False, loc="lower left")
        else:
            _draw_line(axes, law)
        paper = f"{'≥ ' if law.exponential else ''}{law.rate:.3g}"
        slopes = f"slope in {law.x_name}: {law.slope:.2f} (paper: {paper})"
        axes.set_title(f"{law.title}\n{slopes}", fontsize=11)
    figure.savefig(path, dpi=100)


def main(path: Path) -> None:
    laws = [law for family in FAMILIES for law in family()]
    print("| Class and rate | Quantity | Against | Fitted slope | Paper |\n" + "| --- " * 5 + "|")
    for law in laws:
        print(f"| {law.title} | {law.y_name} | {law.x_name} | {law.slope:.2f} | {law.rate:.3g} |")
    plot(laws, path)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "scaling_laws.png"))
