"""Divergences between mixtures of Gaussians that share one σ, by the trapezoid rule.

On such smooth densities the rule's error falls exponentially with its step, to about 1e-12 here.
Nodes lie only within 9σ of some mean, so the work is linear in the means, however far apart.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, kernel

_REACH = 9.0
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@kernel
def from_mixture(
    means: Floats,
    sigma: float,
    weights: Floats,
    groups: Ints,
    shares: Floats,
    power: float,
    kl: bool,
) -> Floats:
    """[J]: the KL or squared Hellinger distance of each group's mixture from the reference.

    Model m has the density φ_m of N(means[m], σ²), for rising means [M], and makes up shares[m] of
    the group groups[m] < J. The reference is (Σ weights[m]·φ_m^power)^(1/power). A power of 1
    gives the mixture. A power of ½ gives the mean Hellinger distance from its components.
    """
    step = max(1 / 8, 1 / (2 + (means[-1] - means[0]) / sigma))
    width = int(2 * _REACH / step) + 2
    first, offsets, anchors, places = _nodes(means, sigma, step, width)
    log_reference = _log_density(anchors, places, means, sigma, weights, power)
    reference = np.exp(log_reference)
    count = groups.max() + 1
    last, earlier = np.full(count, -1), np.empty(len(means), np.int64)
    for m in range(len(means)):  # Each group, as a linked list.
        earlier[m], last[groups[m]] = last[groups[m]], m
    out, density = np.zeros(count), np.zeros(len(places))
    for group in range(count):
        m = last[group]
        while m >= 0:
            for n in range(first[m], first[m] + width):
                distance = places[n] - offsets[m]
                density[n] += shares[m] * math.exp(-distance * distance / 2 - _LOG_ROOT_TWO_PI)
            m = earlier[m]
        inside = covered = bend = 0.0
        m = last[group]
        while m >= 0:
            for n in range(first[m], first[m] + width):
                if density[n] > 0:
                    inside += _term(density[n], reference[n], log_reference[n], kl)
                    covered += reference[n]
                    if kl and n > first[m] and n + 1 < first[m] + width:
                        second = log_reference[n - 1] - 2 * log_reference[n] + log_reference[n + 1]
                        bend += density[n] * second if second > 1 else 0.0
                    density[n] = 0.0
            m = earlier[m]
        # The reference's mass elsewhere counts in full. Where its log bends too sharply for the
        # rule, take off the most that the rule can be out, so that certificates stay valid.
        outside = 1 - step * covered
        out[group] = step * (inside - bend / 4) + (outside if outside > 1e-14 else 0.0)
    return out


@kernel
def _term(a: float, b: float, log_b: float, kl: bool) -> float:
    if not kl:
        return (math.sqrt(a) - math.sqrt(b)) ** 2
    if abs(a - b) < b / 2:
        return a * math.log1p((a - b) / b) - (a - b)
    return a * (math.log(a) - log_b) - (a - b)


@kernel
def _nodes(
    means: Floats, sigma: float, step: float, width: int
) -> tuple[Ints, Floats, Floats, Floats]:
    """Each model's first node and offset, and each node's anchor and place.

    Node n is at anchors[n] + σ·places[n]. Means whose nodes overlap share an anchor, from which
    their offsets are measured, in units of σ.
    """
    first, offsets = np.empty(len(means), np.int64), np.empty(len(means))
    anchors, places = np.empty(len(means) * width), np.empty(len(means) * width)
    anchor, origin, made = means[0], 0, 0
    for m in range(len(means)):
        if m > 0 and means[m] - means[m - 1] > sigma * step * width:
            anchor, origin = means[m], made
        offsets[m] = (means[m] - anchor) / sigma
        first[m] = origin + int(offsets[m] / step)
        while made < first[m] + width:
            anchors[made], places[made] = anchor, (made - origin) * step - _REACH
            made += 1
    return first, offsets, anchors[:made], places[:made]


@kernel
def _log_density(
    anchors: Floats, places: Floats, means: Floats, sigma: float, weights: Floats, power: float
) -> Floats:
    """The log of the reference at each node, summed outwards until the terms are negligible."""
    means, log_weights = means[weights > 0], np.log(weights[weights > 0])
    out, nearest = np.empty(len(places)), 0
    for n in range(len(places)):
        while nearest < len(means) and (means[nearest] - anchors[n]) / sigma < places[n]:
            nearest += 1
        top, total = -1e300, 1e-300
        for direction in (1, -1):
            m = nearest if direction == 1 else nearest - 1
            while 0 <= m < len(means):
                distance = (means[m] - anchors[n]) / sigma - places[n]
                exponent = -power * distance * distance / 2
                if exponent < top - 45 or exponent <= -1e300:
                    break
                exponent += log_weights[m]
                if exponent > top:
                    top, total = exponent, total * math.exp(top - exponent) + 1
                else:
                    total += math.exp(exponent - top)
                m += direction
        out[n] = (top + math.log(total)) / power - _LOG_ROOT_TWO_PI
    return out
