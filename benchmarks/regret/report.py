"""The table that every regret suite prints, in Markdown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.harness import figure

OURS = "Gapweight"


@dataclass(frozen=True)
class Result:
    """One problem: for each method, `OURS` among them, the final regret of every run."""

    problem: str
    regrets: Mapping[str, ArrayLike]

    def mean(self, method: str) -> float:
        return float(np.mean(self._runs(method)))

    def standard_error(self, method: str) -> float:
        runs = self._runs(method)
        return round(float(runs.std(ddof=1) / math.sqrt(len(runs))), 10)

    def tail(self, method: str) -> float:
        return float(np.percentile(self._runs(method), 95))

    def _runs(self, method: str) -> np.ndarray:
        return np.asarray(self.regrets[method], float)


@dataclass(frozen=True)
class Target:
    """The most that the geometric mean of our regret over a peer's may be."""

    peer: str
    mean: float
    tail: float | None = None
    """The same for the 95th percentiles."""


def report(title: str, results: Iterable[Result], targets: Sequence[Target]) -> bool:
    """Print each problem as it ends, then the summary. Returns whether every target is met."""
    print(f"\n### {title}\n")
    _header("Problem", "Method", "Runs", "Regret ± s.e.", "95th percentile", "Ours ÷ theirs")
    done = []
    for result in results:
        done.append(result)
        for method in sorted(result.regrets, key=lambda name: name != OURS):
            _row(
                result.problem if method == OURS else "",
                method,
                str(np.size(result.regrets[method])),
                f"{figure(result.mean(method))} ± {figure(result.standard_error(method))}",
                figure(result.tail(method)),
                "" if method == OURS else f"{result.mean(OURS) / result.mean(method):.2f}",
            )
    print()
    _header("Peer", "Mean ratio ± s.e.", "Target", "95th percentile ratio", "Target", "We lose on")
    goals = {target.peer: target for target in targets}
    peers = [method for method in done[0].regrets if method != OURS]
    verdicts = [_summarise(done, peer, goals.get(peer)) for peer in peers]
    return all(verdicts)


def _summarise(results: list[Result], peer: str, target: Target | None) -> bool:
    """The geometric means of the ratios. The standard error is by the delta method."""
    ratios = [each.mean(OURS) / each.mean(peer) for each in results]
    mean = _geometric(ratios)
    tail = _geometric([each.tail(OURS) / each.tail(peer) for each in results])
    relative = [each.standard_error(m) / each.mean(m) for each in results for m in (OURS, peer)]
    error = mean * math.hypot(*relative) / len(results)
    limits = (target.mean, target.tail) if target else (None, None)
    losses = [f"{each.problem} ({r:.2f})" for each, r in zip(results, ratios, strict=True) if r > 1]
    _row(
        peer,
        f"{mean:.2f} ± {error:.2f}",
        _verdict(mean, limits[0]),
        f"{tail:.2f}",
        _verdict(tail, limits[1]),
        "; ".join(losses) or "none",
    )
    return all(limit is None or r <= limit for r, limit in zip((mean, tail), limits, strict=True))


def _verdict(ratio: float, limit: float | None) -> str:
    return "" if limit is None else f"≤ {limit:g}: {'met' if ratio <= limit else 'MISSED'}"


def _geometric(ratios: list[float]) -> float:
    return math.prod(ratios) ** (1 / len(ratios))


def _header(*names: str) -> None:
    _row(*names)
    _row(*["---"] * len(names))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
