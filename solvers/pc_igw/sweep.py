"""Dinkelbach's iteration for the best routes, sixteen targets at a time.

A route has the most x/(base + g) when no other does better on x - c·g at the price
c = x/(base + g). So each round finds the best route at the current price by backward induction,
follows it forwards to measure x and g, and sets the price from them.

Each SIMD lane holds one target, and takes the next as soon as its own has settled. The choices in
a lane never depend on the other lanes, so a route can be rebuilt later from its price alone.
"""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.backends.simd import (
    WIDTH,
    Lanes,
    add_product,
    load,
    select,
    some,
    splat,
    store,
    toggle,
)
from gapweight.solvers.compiled import Bools, Floats, Ints, Words, kernel
from gapweight.solvers.mdp.planning import States
from gapweight.solvers.pc_igw.cover import Routes

TIE = 1e-12
"""Values this close, relatively, are equal. A tie goes to the greedy action, then the first."""

_STEP, _PRICE, _REACH, _GAP = range(4)
_TAKEN, READ = range(2)


class SweepInputs(NamedTuple):
    """An MDP and its `Baseline`, with the transitions by columns as well as by rows."""

    starts: Ints
    nexts: States
    chances: Floats
    column_starts: Ints
    """Column layer·S + s lists the pairs s'·A + a that lead to s, and their chances."""
    column_pairs: States
    column_chances: Floats
    greedy: Ints
    shortfalls: Floats
    reachable: Bools
    occupancy: Floats
    codes: Words
    least: Floats
    """[H]: the least Δ of an action other than the greedy one, at this step or an earlier one."""
    leaks: bool
    """Whether any state is terminal."""


class LaneState(NamedTuple):
    """The sixteen targets in hand. The last axis is the lane."""

    targets: Ints
    """h·S + s, or 0 in an idle lane."""
    tally: Ints
    """[2], with no lanes: the targets taken from the queue, and the transitions read."""
    numbers: Floats
    """[4]: the target's step and the price, then the x and g of the route at that price."""
    fingerprints: Words
    arrivals: Floats
    """[S·A]: the chance that each pair, at the step before the target's, leads to the target."""
    values: Floats
    """[2·S]: a number for each state at an even step, then at an odd one."""
    choices: Floats
    """[H·S]: the route's actions, where `turns` is set."""
    turns: Bools
    """[H·S], with no lanes: whether any lane leaves the greedy action."""


@kernel
def idle_lanes(horizon: int, states: int, actions: int) -> LaneState:
    """Idle lanes."""
    return LaneState(
        np.zeros(WIDTH, np.int64),
        np.zeros(2, np.int64),
        _aligned(4),
        np.zeros(WIDTH, np.uint64),
        _aligned(states * actions),
        _aligned(2 * states),
        _aligned(horizon * states),
        np.zeros(horizon * states, np.bool_),
    )


@kernel
def improve(
    inputs: SweepInputs, lanes: LaneState, base: float, queue: Ints, routes: Routes, rounds: int
) -> bool:
    """Work towards the best routes to the targets in `queue`, which rise from step 1.

    Returns whether all have settled. If not, a call with the same `lanes` goes on from here.
    """
    targets, tally, numbers, states = (
        lanes.targets,
        lanes.tally,
        lanes.numbers,
        inputs.greedy.shape[1],
    )
    reach, gap, fingerprint, price = routes
    for _ in range(rounds):
        busy = False
        for lane in range(WIDTH):
            target = targets[lane]
            if target:
                used, held = numbers[_PRICE, lane], reach[target] / (base + gap[target])
                found = numbers[_REACH, lane] / (base + numbers[_GAP, lane])
                if numbers[_REACH, lane] > 0 and found >= held * (1 - TIE / 2):
                    reach[target], gap[target] = numbers[_REACH, lane], numbers[_GAP, lane]
                    fingerprint[target], price[target], held = lanes.fingerprints[lane], used, found
                numbers[_PRICE, lane] = held
                if abs(held - used) > TIE * used:
                    busy = True
                    continue
            target = queue[tally[_TAKEN]] if tally[_TAKEN] < len(queue) else 0
            _aim(inputs, lanes, lane, target)
            if target:
                numbers[_PRICE, lane] = _first_price(reach, gap, base, target, states, queue[0])
                tally[_TAKEN] += 1
                busy = True
        if not busy:
            return True
        _follow(inputs, lanes, _induct(inputs, lanes))
    return False


@kernel
def rebuild(
    inputs: SweepInputs, lanes: LaneState, queue: Ints, prices: Floats, tables: Ints
) -> None:
    """Write the route to each target of `queue` into its row of `tables`, which are greedy."""
    states = inputs.greedy.shape[1]
    for start in range(0, len(queue), WIDTH):
        count = min(WIDTH, len(queue) - start)
        for lane in range(WIDTH):
            _aim(inputs, lanes, lane, queue[start + lane] if lane < count else 0)
            lanes.numbers[_PRICE, lane] = prices[queue[start + lane]] if lane < count else 0.0
        first = _induct(inputs, lanes)
        _follow(inputs, lanes, first)
        for lane in range(count):
            for place in range(first * states, queue[start + lane] // states * states):
                if lanes.turns[place]:
                    tables[start + lane, place] = lanes.choices[place, lane]


@kernel
def _aligned(rows: int) -> Floats:
    """Zeros [rows][WIDTH] that start on a cache line, so that no row straddles an extra one."""
    spare = np.zeros(rows * WIDTH + 8)
    start = -np.int64(spare.ctypes.data) % 64 // 8
    return spare[start : start + rows * WIDTH].reshape(rows, WIDTH)


@kernel
def _first_price(
    reach: Floats, gap: Floats, base: float, target: int, states: int, earliest: int
) -> float:
    """The trend of the prices of the target's state, if that is above the price of its route.

    Steps before that of `earliest` are not read: another thread may be at work on them.
    """
    held: float = reach[target] / (base + gap[target])
    first, last, before = earliest - earliest % states, target - states, target - 2 * states
    if last < first:
        return held
    guess: float = reach[last] / (base + gap[last])
    if before >= first:
        growth = guess * (base + gap[before]) / reach[before]
        guess *= growth if 0.5 < growth < 1.5 else 1.0
    return max(held, guess)


@kernel
def _aim(inputs: SweepInputs, lanes: LaneState, lane: int, target: int) -> None:
    """Give a lane a new target. One at step 0 leaves it idle."""
    states, arrivals = inputs.greedy.shape[1], lanes.arrivals
    starts, pairs, chances = inputs.column_starts, inputs.column_pairs, inputs.column_chances
    at = np.uint64(lane)
    if lanes.targets[lane] >= states:
        column = (lanes.targets[lane] - states) % (len(starts) - 1)
        for i in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            arrivals[pairs[i], at] = 0.0
    if target >= states:
        column = (target - states) % (len(starts) - 1)
        for i in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            arrivals[pairs[i], at] = chances[i]
    lanes.targets[lane], lanes.numbers[_STEP, lane] = target, target // states


@kernel
def _steps(lanes: LaneState) -> tuple[int, int]:
    """The earliest and the latest step of the targets in hand."""
    earliest, latest = 1 << 62, 0
    for lane in range(WIDTH):
        step = int(lanes.numbers[_STEP, lane])
        if step > 0:
            earliest, latest = min(earliest, step), max(latest, step)
    return earliest, latest


@kernel
def _expect(
    starts: Ints, nexts: States, chances: Floats, row: int, values: Floats, offset: int
) -> Lanes:
    """A row's expectation of the values. Two sums hide the latency of each addition."""
    even = odd = splat(0.0)
    i, stop, one = np.uint64(starts[row]), np.uint64(starts[row + 1]), np.uint64(1)
    while i + one < stop:
        even = add_product(even, chances[i], load(values, offset + nexts[i]))
        odd = add_product(odd, chances[i + one], load(values, offset + nexts[i + one]))
        i += one + one
    if i < stop:
        even = add_product(even, chances[i], load(values, offset + nexts[i]))
    return even + odd


@kernel
def _induct(inputs: SweepInputs, lanes: LaneState) -> int:
    """Maximise x - c·g in each lane. Returns a step before which every route is greedy.

    An action is skipped where c·Δ outweighs the best value that it could lead to. A lane stops
    once its values are so level that this holds for every action of every earlier step.
    """
    starts, nexts, chances, _, _, _, greedy, shortfalls, reachable, _, _, least, leaks = inputs
    _, tally, numbers, _, arrivals, values, choices, turns = lanes
    _, states, actions = shortfalls.shape
    layers = (len(starts) - 1) // (states * actions)
    zero, margin, price = splat(0.0), splat(1 + TIE), load(numbers, _PRICE)
    earliest, latest = _steps(lanes)
    first, top, bottom = min(earliest - 1, latest), zero, zero
    values.fill(0.0)
    for h in range(latest - 1, -1, -1):
        live = top > bottom * margin + price * splat(least[h])
        arriving = load(numbers, _STEP) == splat(h + 1.0)
        any_live, any_arriving = some(live), some(arriving)
        if not any_live and h + 1 < earliest:
            break
        ceiling = select(live, top, zero)
        top, bottom = zero, splat(0.0 if leaks else np.inf)
        rows, now, later = h % layers * states * actions, h % 2 * states, (h + 1) % 2 * states
        for s in range(states):
            turns[h * states + s] = False
            if not reachable[h, s]:
                continue
            usual, pairs, best = greedy[h, s], s * actions, zero
            if any_live:
                ahead = _expect(starts, nexts, chances, rows + pairs + usual, values, later)
                best = select(live, ahead, zero)
                tally[READ] += starts[rows + pairs + usual + 1] - starts[rows + pairs + usual]
            if any_arriving:
                best = select(arriving, load(arrivals, pairs + usual), best)
            choice = splat(-1.0)
            for a in range(actions):
                if a == usual or shortfalls[h, s, a] == np.inf:
                    continue
                toll, bar, ahead = price * splat(shortfalls[h, s, a]), best * margin, zero
                hopeful = ceiling - toll > bar
                if some(hopeful):
                    ahead = _expect(starts, nexts, chances, rows + pairs + a, values, later)
                    ahead = select(hopeful, ahead, zero)
                    tally[READ] += starts[rows + pairs + a + 1] - starts[rows + pairs + a]
                elif not any_arriving:
                    continue
                if any_arriving:
                    ahead = select(arriving, load(arrivals, pairs + a), ahead)
                better = ahead - toll > bar
                best, choice = select(better, ahead - toll, best), select(better, splat(a), choice)
            turned = choice > splat(-1.0)
            if some(turned):
                store(choices, h * states + s, select(turned, choice, splat(usual)))
                turns[h * states + s], first = True, min(first, h)
            store(values, now + s, best)
            top, bottom = select(best > top, best, top), select(bottom > best, best, bottom)
    return first


@kernel
def _follow(inputs: SweepInputs, lanes: LaneState, first: int) -> None:
    """Measure each lane's route from step `first`, and make it greedy where it never goes."""
    starts, nexts, chances, _, _, _, greedy, shortfalls, reachable, occupancy, codes, _, _ = inputs
    _, tally, numbers, fingerprints, arrivals, masses, choices, turns = lanes
    _, states, actions = shortfalls.shape
    layers = (len(starts) - 1) // (states * actions)
    zero = reach = gap = splat(0.0)
    fingerprints.fill(0)
    for s in range(states):
        store(masses, first % 2 * states + s, splat(occupancy[first, s]))
        store(masses, (first + 1) % 2 * states + s, zero)
    for h in range(first, _steps(lanes)[1]):
        arriving = load(numbers, _STEP) == splat(h + 1.0)
        going_on, any_arriving = load(numbers, _STEP) > splat(h + 1.0), some(arriving)
        rows, now, later = h % layers * states * actions, h % 2 * states, (h + 1) % 2 * states
        for s in range(states):
            if not reachable[h, s]:
                continue
            mass, usual, turned = load(masses, now + s), greedy[h, s], turns[h * states + s]
            store(masses, now + s, zero)
            choice = splat(usual)
            if turned:
                choice = select(mass > zero, load(choices, h * states + s), choice)
                store(choices, h * states + s, choice)
            for a in range(0 if turned else usual, actions if turned else usual + 1):
                taken = (choice == splat(a)) & (mass > zero)
                if not some(taken):
                    continue
                flow, pair = select(taken, mass, zero), s * actions + a
                if a != usual:
                    gap = add_product(gap, shortfalls[h, s, a], flow)
                    toggle(fingerprints, taken, codes[h, s, a])
                if any_arriving:
                    reach = reach + select(arriving, flow * load(arrivals, pair), zero)
                if some(taken & going_on):
                    flow, row = select(going_on, flow, zero), rows + pair
                    tally[READ] += starts[row + 1] - starts[row]
                    for i in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                        place = later + nexts[i]
                        store(masses, place, add_product(load(masses, place), chances[i], flow))
    store(numbers, _REACH, reach)
    store(numbers, _GAP, gap)
