"""From a regression's predictions to the box, the γ and the floor of a bandit request.

An arm's leverage is the variance of its predicted mean, over that of one reward, so 1/leverage is
the number of rewards that the prediction is worth. Only contrasts matter to a choice, so doubt that
the arms share is left out. With K arms, t rewards and noise σ:

- An interval reaches β = 0.45 + 0.1·log(1 + t/10K) + 0.4·log(1 + neglect) standard errors to each
  side. Neglect is how many times more is known of the average arm, in this context.
- Where rewards are 0 or 1, a mean is that of the prediction clipped to [0, 1], and the variance
  follows the leader's rate: an arm that matched the leader would have it, after any run of zeros.
- Other rewards may hide a rare large one, so an arm ties with the leader until it has had 3·log t
  tries, or a quarter of an even share. An action's row has no count, so its leverage stands in.
  That is costly, and is kept for rewards that often repeat, as a run of misses does.
- γ = √(K·t)/σ, times 0.18·√K + (the mean gap)/σ if that is under 1. Where the noise dwarfs the
  gaps, an unlucky arm needs many tries to recover.
- The floors cost 0.03·σ/√t a round, and take from 0.2 %/√t to 5 % of it.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats, kernel

MEAN, LEVERAGE, SHARED = range(3)
"""The rows of a prediction [3][K]. SHARED is the covariance with the leader, as a leverage."""


@kernel
def fill_box(
    prediction: Floats, deviation: float, counts: Floats, rate: float, repeat: bool, out: Floats
) -> tuple[float, float]:
    """Fill out [3][K] with means, lower and upper ends. Returns γ, and the sum of the floors.

    `counts` are each model's rewards, `rate` is their mean if they have all been 0 or 1 and
    otherwise NaN, and `repeat` is whether they often do.
    """
    arms, binary, leverages = prediction.shape[1], not math.isnan(rate), _contrasts(prediction)
    best, precision, gap, seen = -np.inf, 0.0, 0.0, counts.sum()
    for a, mean in enumerate(prediction[MEAN]):
        error = 1.5 * deviation * math.sqrt(leverages[a])
        out[0, a] = _excess(mean, error) - _excess(mean - 1, error) if binary else mean
        best = max(best, out[0, a])
        precision += 1 / max(prediction[LEVERAGE, a], leverages[a]) / arms
    if binary:
        deviation *= math.sqrt(min(max(best / rate, 0.25), 4.0))
    usual, least = 0.45 + 0.1 * math.log1p(seen / arms / 10), least_tries(arms, seen)
    leading = prediction[LEVERAGE, np.argmax(prediction[MEAN])]
    for a in range(arms):
        neglect = precision * leverages[a]
        reach = (usual + 0.4 * math.log1p(neglect)) * deviation * math.sqrt(leverages[a])
        own = max(prediction[LEVERAGE, a], 1e-100)
        tries = counts[a] if len(counts) > 1 else max(1, seen * leading) / own if repeat else np.inf
        if not binary and tries < least:
            out[0, a] = best
        mean = out[0, a]
        out[1, a], out[2, a] = mean - reach, mean + reach
        if binary:
            out[1, a], out[2, a] = min(max(mean - reach, 0), mean), max(min(mean + reach, 1), mean)
        gap += (best - mean) / arms
    floors = max(0.03 * deviation / max(gap, 1e-300), 0.002) / math.sqrt(seen + 1)
    boldness = min(0.18 * math.sqrt(arms) + gap / deviation, 1.0)
    return boldness * scale(arms, seen, deviation), min(floors, 0.05)


@kernel
def scale(arms: int, seen: float, deviation: float) -> float:
    """√(K·t)/σ, which balances the K/γ that a round explores against γ·Est."""
    return math.sqrt(arms * (seen + 1)) / deviation


@kernel
def least_tries(arms: int, seen: float) -> float:
    """How often an arm is tried before it is believed to hide no rare, large reward."""
    return min(3 * math.log1p(seen), seen / arms / 4)


@kernel
def _excess(mean: float, error: float) -> float:
    """The expectation of max(x, 0), for a normal x."""
    z = mean / error
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return mean * math.erfc(-z / math.sqrt(2)) / 2 + error * density


@kernel
def _contrasts(prediction: Floats) -> Floats:
    """Leverages such that the leader's and another's add up to that of their difference."""
    leader, leverages = np.argmax(prediction[MEAN]), np.empty(prediction.shape[1])
    own = part = prediction[LEVERAGE, leader]
    for a in range(len(leverages)):
        apart = prediction[LEVERAGE, a] + own
        leverages[a] = apart - 2 * prediction[SHARED, a]
        if a != leader and leverages[a] > 1e-12 * own:
            part = min(part, own * leverages[a] / apart)
    for a in range(len(leverages)):
        leverages[a] = max(part if a == leader else leverages[a] - part, 1e-3 * part, 1e-100)
    return leverages
