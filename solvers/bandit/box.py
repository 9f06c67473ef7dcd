"""The exact DEC of a bandit whose true means lie in a box around the estimate.

Write arm a's true mean as m_a + d, for d in [-below_a, above_a], and D(d) for its divergence
from the estimate. The adversary's problem separates by arm. Where an arm is not its best one,
it lowers that arm's value, net of divergence, by κ_a = max over d of -d - γ·D(d). With the
shortfall s_a = max(m - κ) - (m_a - κ_a),

    V(p) = <p, s> + max over a and d of [ (1 - p_a)·(d + κ_a) - p_a·γ·D(d) - s_a ].

Holding that max at a level t takes p_a >= need_a(t), and the mass left over belongs on the
least shortfalls. What remains is convex in t, and a bracketed search solves it.
"""

import math

import numpy as np

from gapweight.solvers.allowed import fill, is_distribution, settle
from gapweight.solvers.certified import Certified
from gapweight.solvers.compiled import Floats, Ints, kernel

_HELLINGER, _KL = 1, 2
_COINS = {"squared": None, "hellinger": _HELLINGER, "kl": _KL}
"""None lets the compiler drop the root search, which squared error does not need."""
_GAP, _BELOW, _ABOVE, _DOWN, _UP = range(5)
_KAPPA, _SHORTFALL, _NEED, _MOVE, _SLOPE = range(5)
_NO_ORDER = np.empty(0, np.int64)


def describe(means: Floats, lower: Floats, upper: Floats, sign: float) -> Floats:
    """[K][5]: each arm's gap, its room in the box, and its distance to 0 and 1, as a reward.

    `sign` is -1 for costs. Distances keep their digits there, as 1 - cost would not.
    """
    arms = np.empty((len(means), 5))  # Numba takes a microsecond to hand back one of its own.
    _describe(means, lower, upper, sign, arms)
    return arms


@kernel
def _describe(means: Floats, lower: Floats, upper: Floats, sign: float, arms: Floats) -> None:
    best = -np.inf
    for mean in means:
        best = max(best, sign * mean)
    for a in range(len(means)):
        mean = means[a]
        below, above, down, up = mean - lower[a], upper[a] - mean, mean, 1 - mean
        if sign < 0:
            below, above, down, up = above, below, up, down
        arms[a, _GAP], arms[a, _BELOW], arms[a, _ABOVE] = best - sign * mean, below, above
        arms[a, _DOWN], arms[a, _UP] = down, up


def solve(arms: Floats, divergence: str, gamma: float, floor: Floats, cap: Floats) -> Certified:
    """The least V(p) over floor <= p <= cap, for the `arms` that `describe` gives."""
    coin, work = _COINS[divergence], np.empty((5, len(arms)))
    alone = _rank(arms, coin, gamma, cap, work)
    order = _NO_ORDER if alone else work[_SHORTFALL].argsort()
    level = _search(arms, coin, gamma, floor, cap, order, work)
    p = work[_NEED].copy()
    if not (alone and is_distribution(p)):
        p = settle(fill(-work[_SHORTFALL], p, cap), floor, cap)
    return Certified(p, *_certify(arms, coin, gamma, work, p, level))


def certify(arms: Floats, divergence: str, gamma: float, p: Floats) -> tuple[float, float]:
    """The expected gap and V(p) of any distribution p [K]."""
    coin, work = _COINS[divergence], np.empty((5, len(arms)))
    _rank(arms, coin, gamma, p, work)
    return _certify(arms, coin, gamma, work, p, 0.0)[:2]


@kernel
def solve_rows(means: Floats, reach: Floats, gammas: Floats, p: Floats) -> None:
    """Fill p [N][K] with the distribution for each row's box, means ± reach [N][K], at its γ [N].

    The divergence is squared error, and there are no guardrails. An arm whose mean is -inf gets 0.
    """
    size = means.shape[1]
    arms, work, kept = np.zeros((size, 5)), np.empty((5, size)), np.empty(size, np.int64)
    floor, cap, order = np.zeros(size), np.ones(size), np.empty(0, np.int64)
    for row in range(len(means)):
        best, surely, count = -np.inf, -np.inf, 0
        for a in range(size):
            best, surely = max(best, means[row, a]), max(surely, means[row, a] - reach[row, a])
        for a in range(size):  # Only an arm that may be the best gets a share.
            p[row, a] = 0.0
            if means[row, a] > -np.inf and means[row, a] + reach[row, a] >= surely:
                arms[count, _GAP], kept[count] = best - means[row, a], a
                arms[count, _BELOW] = arms[count, _ABOVE] = reach[row, a]
                count += 1
        work[_NEED, 0] = 1.0
        if count > 1:
            _rank(arms[:count], None, gammas[row], cap, work)
            _search(arms[:count], None, gammas[row], floor, cap, order, work)
        for a in range(count):
            p[row, kept[a]] = work[_NEED, a]


@kernel
def _rank(arms: Floats, coin: int | None, gamma: float, cap: Floats, work: Floats) -> bool:
    """Fill in κ and the shortfalls. Returns whether one arm leads, with no cap to hold it."""
    kappa, shortfall, leader = work[_KAPPA], work[_SHORTFALL], 0
    for a in range(len(arms)):
        kappa[a] = _conjugate(coin, gamma, 1.0, arms[a, _BELOW], arms[a, _UP], arms[a, _DOWN])
        if arms[a, _GAP] + kappa[a] < arms[leader, _GAP] + kappa[leader]:
            leader = a
    least, leaders, free = 0.0, 0, True
    for a in range(len(arms)):  # Differences first: a large κ would swallow the gaps.
        shortfall[a] = (arms[a, _GAP] - arms[leader, _GAP]) + (kappa[a] - kappa[leader])
        least = min(least, shortfall[a])
    for a in range(len(arms)):
        shortfall[a] -= least
        if shortfall[a] == 0:
            leaders, free = leaders + 1, cap[a] >= 1
    return leaders == 1 and free


@kernel
def _search(
    arms: Floats,
    coin: int | None,
    gamma: float,
    floor: Floats,
    cap: Floats,
    order: Ints,
    work: Floats,
) -> float:
    """Fill in the needs at the best level, and return a level just below that one.

    `order` lists the arms by shortfall. If it is empty, the leaders have no caps, and the mass
    that is left over is added to their needs.
    """
    size, kappa, shortfall = len(arms), work[_KAPPA], work[_SHORTFALL]
    need, moves, slope = work[_NEED], work[_MOVE], work[_SLOPE]

    # Only arms that could beat the leader ever need more than their floor.
    open_arms, count, allowance, leader = np.empty(size, np.int64), 0, 1.0, 0
    for a in range(size):
        need[a], moves[a] = floor[a], 0.0
        allowance -= floor[a]
        leader = a if shortfall[a] == 0 else leader
        reach = arms[a, _ABOVE] + kappa[a] - shortfall[a]
        if reach > 0 and (cap[a] > 0 or reach < np.inf):
            open_arms[count] = a
            count += 1

    low, high, stride, newton = 1e-250, 1e250, 4.0, 8
    level = min(max(kappa[leader], 1e-200), 1e200)
    while True:
        last = high <= low * (1 + 1e-13)
        if last:
            level = high
        elif newton > 0 and high < 4 * low:
            level, newton = low * (1 + 5e-14), newton - 1
        else:  # Bisect, in strides that grow away from the first guess.
            middle = math.sqrt(low) * math.sqrt(high)
            level, stride = min(max(middle, level / stride), level * stride), min(stride**2, 1e300)
            level = level if low < level < high else middle
        left, fall, capped = max(allowance, 0.0), 0.0, False
        for a in open_arms[:count]:
            w = level + shortfall[a]
            above, down, up = arms[a, _ABOVE], arms[a, _DOWN], arms[a, _UP]
            moves[a], penalty = _tangent(coin, gamma, w, kappa[a], above, down, up, moves[a])
            scale = 1.0 / (moves[a] + kappa[a] + penalty)
            share = (moves[a] + kappa[a] - w) * scale
            need[a], slope[a] = (min(share, cap[a]), scale) if share > floor[a] else (floor[a], 0.0)
            left -= need[a] - floor[a]
            fall += slope[a]
            capped |= share > cap[a] * (1 + 1e-15)
        if last:
            break
        if not capped and fall > 0:  # Needs are convex: they cannot fit before their tangent does.
            low = min(max(low, level - (left + 1e-15) / fall), high)
        if capped or left < 0:
            low = max(low, level)
            continue
        marginal = leader  # The arm that the last of the leftover mass goes to.
        for marginal in order:
            left -= cap[marginal] - need[marginal]
            if left <= 0:
                break
        saving = 0.0  # How fast <p, s> falls as the level rises.
        for a in open_arms[:count]:
            saving += slope[a] * max(shortfall[a] - shortfall[marginal], 0.0)
        low, high, newton = (level, high, 0) if saving > 1 else (low, level, newton)
    if not len(order):
        _give_rest(size, shortfall, floor, need)
    return low


@kernel
def _give_rest(size: int, shortfall: Floats, floor: Floats, p: Floats) -> None:
    """Share what p lacks of 1 among the leaders. Kahan's sum keeps a million arms exact."""
    leaders, theirs, others, lost = 0, 0.0, 0.0, 0.0
    for a in range(size):
        if shortfall[a] == 0:
            leaders, theirs = leaders + 1, theirs + p[a]
        else:
            term = p[a] - lost
            lost, others = (others + term - others) - term, others + term
    for a in range(size):
        if shortfall[a] == 0:
            p[a] = max((1 - others) / leaders + (p[a] - theirs / leaders), floor[a])


@kernel
def _certify(
    arms: Floats, coin: int | None, gamma: float, work: Floats, p: Floats, level: float
) -> tuple[float, float, float]:
    """The expected gap, V(p), and the least V: the objective's slope in the level is at most 1."""
    kappa, shortfall = work[_KAPPA], work[_SHORTFALL]
    expected_gap, cost, worst = 0.0, 0.0, 0.0
    for a in range(len(p)):
        expected_gap += p[a] * arms[a, _GAP]
        cost += p[a] * shortfall[a]
        gain = arms[a, _ABOVE]
        if p[a] > 1e-300:
            odds = (1 - p[a]) / p[a]
            gain = p[a] * _conjugate(coin, gamma, odds, gain, arms[a, _DOWN], arms[a, _UP])
        worst = max(worst, gain + (1 - p[a]) * kappa[a] - shortfall[a])
    return expected_gap, cost + worst, cost + min(level if level > 1e-249 else 0.0, worst)


@kernel
def _conjugate(
    coin: int | None, gamma: float, s: float, room: float, down: float, up: float
) -> float:
    """The largest s·d - γ·D(d) over d in [0, room]."""
    if coin is None:
        d = min(s / (2 * gamma), room)
        return d * (s - gamma * d)
    d = _root(coin, s / gamma, np.nan, room, down, up, 0.0) if s > 0 and room > 0 else 0.0
    return max(s * d - gamma * _divergence(coin, d, down, up)[0], 0.0)


@kernel
def _tangent(
    coin: int | None,
    gamma: float,
    w: float,
    kappa: float,
    room: float,
    down: float,
    up: float,
    hint: float,
) -> tuple[float, float]:
    """The d in [0, room] with the largest (d + κ - w)/(d + κ + γ·D(d)), and its γ·D(d)."""
    y = w - kappa
    if coin is None:
        root = math.sqrt(y * y + w / gamma)
        d = min(y + root if y >= 0 else w / gamma / (root - y), room)
        return d, gamma * d * d
    d = _root(coin, w / gamma, y, room, down, up, hint) if y < room and room > 0 else room
    return d, gamma * _divergence(coin, d, down, up)[0]


@kernel
def _root(
    coin: int, target: float, y: float, room: float, down: float, up: float, hint: float
) -> float:
    """Where (d - y)·D' - D reaches `target`, or with y = NaN, where D' does. At most `room`.

    Newton's method from `hint`, inside a bracket that is halved where a step would leave it.
    """
    low, high = max(1e-300, 0.0 if math.isnan(y) else y), room
    d = hint if low < hint < high else high
    # Near 0, D is d²/spread. From far above its root, Newton would only halve d at each step.
    spread = (4 if coin == _HELLINGER else 2) * down * up
    near = target * spread if math.isnan(y) else 2 * max(y, 0.0) + math.sqrt(target * spread)
    d = 2 * near if low < 2 * near < d else d
    for _ in range(200):
        value, first, second = _divergence(coin, d, down, up)
        if not math.isnan(y):
            first, second = (d - y) * first - value, (d - y) * second
        low, high = (d, high) if first < target else (low, d)
        step = (first - target) / second
        if high - low <= 4e-16 * high or (abs(step) <= 1e-9 * min(d, up - d) and second < np.inf):
            break
        d -= step
        if not low < d < high:
            d = math.sqrt(low) * math.sqrt(high) if high > 4 * low else (low + high) / 2
            d = room if high == room < up and first < target else d
    return d


@kernel
def _divergence(coin: int, d: float, down: float, up: float) -> tuple[float, float, float]:
    """D, D' and D'' for a coin of rate down + d against one of rate down = 1 - up."""
    if d == 0:
        return 0.0, 0.0, np.inf
    heads, tails = down + d, max(up - d, 0.0)
    if coin == _HELLINGER:
        rise = d / (math.sqrt(heads) + math.sqrt(down))
        fall = d / (math.sqrt(tails) + math.sqrt(up))
        curvature = (math.sqrt(down / heads) / heads + math.sqrt(up / tails) / tails) / 2
        return rise**2 + fall**2, rise / math.sqrt(heads) + fall / math.sqrt(tails), curvature
    rise, fall = math.log1p(min(d / down, 1e308)), math.log1p(-min(d / up, 1.0))
    return _entropy(down, d, rise) + _entropy(up, -d, fall), rise - fall, 1 / heads + 1 / tails


@kernel
def _entropy(rate: float, d: float, log_ratio: float) -> float:
    """(rate + d)·log_ratio - d, by its series where the two terms would cancel."""
    x = d / rate
    if abs(x) < 1e-3:
        return d * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x * (1 / 20 - x / 30))))
    return (rate + d) * log_ratio - d if x > -1 else rate
