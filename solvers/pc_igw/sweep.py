"""Dinkelbach's iteration for the best routes, sixteen targets at a time.

A route has the most x/(base + g) when no other does better on x - c·g at the price
c = x/(base + g). So each round finds the best route at the current price by backward induction,
follows it forwards to measure x and g, and sets the price from them. A route that comes
out as it was needs no measuring, so when most do, the others wait a round for theirs.

Each SIMD lane holds one target, and takes the next as soon as its own has settled. The choices in
a lane never depend on the other lanes, so a route can be rebuilt later from its price alone.
"""

import math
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

_STEP, _PRICE, _REACH, _GAP, _MEASURED = range(5)
_TAKEN, READ, _FIRST = range(3)


class SweepInputs(NamedTuple):
    """An MDP and its `Baseline`, with the transitions by columns as well as by rows.

    Only the N available pairs of state and action are numbered, so that the tables stay in cache.
    """

    starts: Ints
    """Row layer·N + pair lists the next states and their chances."""
    nexts: States
    chances: Floats
    column_starts: Ints
    """Column layer·S + s lists the pairs that lead to s, and their chances."""
    column_pairs: States
    column_chances: Floats
    first_pairs: Ints
    """[S + 1]: where each state's pairs start."""
    actions: Ints
    """[N]: each pair's action."""
    greedy: Ints
    """[H][S]: the pair of the greedy action, or -1 where no policy acts."""
    shortfalls: Floats
    """[H][N]"""
    codes: Words
    """[H][N]"""
    occupancy: Floats
    least: Floats
    """[H]: the least Δ of an action other than the greedy one, at this step or an earlier one."""
    leaks: bool
    """Whether any state is terminal."""


class LaneState(NamedTuple):
    """The sixteen targets in hand. The last axis is the lane."""

    targets: Ints
    """h·S + s, or 0 in an idle lane."""
    tally: Ints
    """[3], with no lanes: targets taken, transitions read, and the first step of `choices`."""
    numbers: Floats
    """[5]: the target's step, the price, x and g, and 1 if those measure the route in `choices`."""
    fingerprints: Words
    arrivals: Floats
    """[N]: the chance that each pair, at the step before the target's, leads to the target."""
    values: Floats
    """[2·S]: a number for each state at an even step, then at an odd one."""
    choices: Floats
    """[H·S]: the route's pairs, where `turns` is set."""
    turns: Bools
    """[H·S], with no lanes: whether any lane leaves the greedy action."""


def idle_lanes(horizon: int, states: int, pairs: int) -> LaneState:
    return LaneState(
        np.zeros(WIDTH, np.int64),
        np.zeros(3, np.int64),
        _aligned(5),
        np.zeros(WIDTH, np.uint64),
        _aligned(pairs),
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
    targets, tally, numbers = lanes[:3]
    states = inputs.greedy.shape[1]
    reach, gap, fingerprint, price = routes
    for _ in range(rounds):
        busy = 0
        for lane in range(WIDTH):
            target = targets[lane]
            if target and not numbers[_MEASURED, lane]:
                busy += 1
                continue
            if target:
                used, held = numbers[_PRICE, lane], reach[target] / (base + gap[target])
                found = numbers[_REACH, lane] / (base + numbers[_GAP, lane])
                if numbers[_REACH, lane] > 0 and found >= held * (1 - TIE / 2):
                    reach[target], gap[target] = numbers[_REACH, lane], numbers[_GAP, lane]
                    fingerprint[target], price[target], held = lanes.fingerprints[lane], used, found
                numbers[_PRICE, lane] = held
                if abs(held - used) > TIE * used:
                    busy += 1
                    continue
            target = queue[tally[_TAKEN]] if tally[_TAKEN] < len(queue) else 0
            _aim(inputs, lanes, lane, target)
            if target:
                numbers[_PRICE, lane] = _first_price(reach, gap, base, target, states, queue[0])
                tally[_TAKEN] += 1
                busy += 1
        if not busy:
            return True
        _induct(inputs, lanes)
        confirmed = 0
        for lane in range(WIDTH):
            confirmed += targets[lane] > 0 and numbers[_MEASURED, lane] > 0
        if 2 * confirmed <= busy:
            _follow(inputs, lanes)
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
        _induct(inputs, lanes)
        _follow(inputs, lanes)
        first = lanes.tally[_FIRST]
        for lane in range(count):
            for place in range(first * states, queue[start + lane] // states * states):
                if lanes.turns[place]:
                    tables[start + lane, place] = inputs.actions[int(lanes.choices[place, lane])]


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

    The price's log is extrapolated from up to four steps, with a second difference that decays.
    Steps before that of `earliest` are not read: another thread may be at work on them.
    """
    held: float = reach[target] / (base + gap[target])
    known = min(target // states - earliest // states, 4)
    last = growth = change = decay = 0.0  # The last log price, and its differences.
    for back in range(known, 0, -1):
        place = target - back * states
        level = math.log(reach[place] / (base + gap[place]))
        latest = level - last - growth
        last, growth, change, decay = level, level - last, latest, latest / change
    change *= min(max(decay, 0.0), 1.2) if known > 3 and abs(decay) < np.inf else 0.6
    growth += change if known > 2 and abs(change) < 0.2 else 0.0
    guess = math.exp(last + (growth if known > 1 and -0.7 < growth < 0.4 else 0.0))
    return max(held, guess) if known else held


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
    lanes.numbers[_MEASURED, lane] = 0.0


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
    """A row's expectation of the values. Four sums hide the latency of each addition.

    Keep the tail a loop: after a branch, Numba counts references to the arrays on each call,
    which doubles the time of a short row.
    """
    a = b = c = d = splat(0.0)
    i, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    while i + three < stop:
        a = add_product(a, chances[i], load(values, offset + nexts[i]))
        b = add_product(b, chances[i + one], load(values, offset + nexts[i + one]))
        c = add_product(c, chances[i + two], load(values, offset + nexts[i + two]))
        d = add_product(d, chances[i + three], load(values, offset + nexts[i + three]))
        i += two + two
    while i < stop:
        a = add_product(a, chances[i], load(values, offset + nexts[i]))
        i += one
    return a + b + (c + d)


@kernel
def _scatter(
    starts: Ints, nexts: States, chances: Floats, row: int, masses: Floats, offset: int, flow: Lanes
) -> None:
    """Add `flow` times a row's chances to the masses. No state is in a row twice."""
    i, stop, one = np.uint64(starts[row]), np.uint64(starts[row + 1]), np.uint64(1)
    while i + one < stop:
        here, there = offset + nexts[i], offset + nexts[i + one]
        first = add_product(load(masses, here), chances[i], flow)
        second = add_product(load(masses, there), chances[i + one], flow)
        store(masses, here, first)
        store(masses, there, second)
        i += one + one
    while i < stop:
        store(
            masses,
            offset + nexts[i],
            add_product(load(masses, offset + nexts[i]), chances[i], flow),
        )
        i += one


@kernel
def _induct(inputs: SweepInputs, lanes: LaneState) -> None:
    """Maximise x - c·g in each lane, and note a step before which every route is greedy.

    An action is skipped where c·Δ outweighs the best value that it could lead to. A lane stops
    once its values are so level that this holds for every action of every earlier step.
    """
    starts, nexts, chances, _, _, _, first_pairs, _, greedy, shortfalls, _, _, least, leaks = inputs
    _, tally, numbers, _, arrivals, values, choices, turns = lanes
    states, pairs = greedy.shape[1], shortfalls.shape[1]
    layers, read = (len(starts) - 1) // pairs, 0
    zero, margin, price = splat(0.0), splat(1 + TIE), load(numbers, _PRICE)
    earliest, latest = _steps(lanes)
    first, top, bottom = min(earliest - 1, latest), zero, zero
    measured, was_first = load(numbers, _MEASURED), tally[_FIRST]
    values.fill(0.0)
    for h in range(latest - 1, -1, -1):
        live = top > bottom * margin + price * splat(least[h])
        arriving = load(numbers, _STEP) == splat(h + 1.0)
        any_live, any_arriving = some(live), some(arriving)
        if not any_live and h + 1 < earliest:
            measured = zero if was_first <= h else measured
            break
        ceiling = select(live, top, zero)
        top, bottom = zero, splat(0.0 if leaks else np.inf)
        rows, now, later = h % layers * pairs, h % 2 * states, (h + 1) % 2 * states
        for s in range(states):
            place = h * states + s
            had_turn, turns[place] = turns[place] and h >= was_first, False
            if greedy[h, s] < 0:
                continue
            usual, best = greedy[h, s], zero
            if any_live:
                ahead = _expect(starts, nexts, chances, rows + usual, values, later)
                best = select(live, ahead, zero)
                read += starts[rows + usual + 1] - starts[rows + usual]
            if any_arriving:
                best = select(arriving, load(arrivals, usual), best)
            choice = splat(-1.0)
            for pair in range(first_pairs[s], first_pairs[s + 1]):
                if pair == usual:
                    continue
                toll, bar, ahead = price * splat(shortfalls[h, pair]), best * margin, zero
                hopeful = ceiling - toll > bar
                if some(hopeful):
                    ahead = _expect(starts, nexts, chances, rows + pair, values, later)
                    ahead = select(hopeful, ahead, zero)
                    read += starts[rows + pair + 1] - starts[rows + pair]
                elif not any_arriving:
                    continue
                if any_arriving:
                    ahead = select(arriving, load(arrivals, pair), ahead)
                better = ahead - toll > bar
                best, choice = (
                    select(better, ahead - toll, best),
                    select(better, splat(pair), choice),
                )
            turned = choice > splat(-1.0)
            if had_turn or some(turned):
                choice = select(turned, choice, splat(usual))
                before = load(choices, place) if had_turn else splat(usual)
                measured = select(choice == before, measured, zero)
                store(choices, place, choice)
            if some(turned):
                turns[place], first = True, min(first, h)
            store(values, now + s, best)
            top, bottom = select(best > top, best, top), select(bottom > best, best, bottom)
    store(numbers, _MEASURED, measured)
    tally[READ], tally[_FIRST] = tally[READ] + read, first


@kernel
def _follow(inputs: SweepInputs, lanes: LaneState) -> None:
    """Measure each lane's route from its first turn, and make it greedy where it never goes."""
    starts, nexts, chances, _, _, _, first_pairs, _, greedy, shortfalls, codes = inputs[:11]
    _, tally, numbers, fingerprints, arrivals, masses, choices, turns = lanes
    states, pairs, occupancy = greedy.shape[1], shortfalls.shape[1], inputs.occupancy
    layers, read = (len(starts) - 1) // pairs, 0
    first = tally[_FIRST]
    zero = reach = gap = splat(0.0)
    fingerprints.fill(0)
    for s in range(states):
        store(masses, first % 2 * states + s, splat(occupancy[first, s]))
        store(masses, (first + 1) % 2 * states + s, zero)
    for h in range(first, _steps(lanes)[1]):
        arriving = load(numbers, _STEP) == splat(h + 1.0)
        going_on, any_arriving = load(numbers, _STEP) > splat(h + 1.0), some(arriving)
        rows, now, later = h % layers * pairs, h % 2 * states, (h + 1) % 2 * states
        for s in range(states):
            if greedy[h, s] < 0:
                continue
            mass, usual, turned = load(masses, now + s), greedy[h, s], turns[h * states + s]
            store(masses, now + s, zero)
            choice = splat(usual)
            if turned:
                choice = select(mass > zero, load(choices, h * states + s), choice)
                store(choices, h * states + s, choice)
            start, stop = (first_pairs[s], first_pairs[s + 1]) if turned else (usual, usual + 1)
            for pair in range(start, stop):
                taken = (choice == splat(pair)) & (mass > zero)
                if not some(taken):
                    continue
                flow = select(taken, mass, zero)
                if pair != usual:
                    gap = add_product(gap, shortfalls[h, pair], flow)
                    toggle(fingerprints, taken, codes[h, pair])
                if any_arriving:
                    reach = reach + select(arriving, flow * load(arrivals, pair), zero)
                if some(taken & going_on):
                    flow, row = select(going_on, flow, zero), rows + pair
                    read += starts[row + 1] - starts[row]
                    _scatter(starts, nexts, chances, row, masses, later, flow)
    tally[READ] += read
    store(numbers, _REACH, reach)
    store(numbers, _GAP, gap)
    store(numbers, _MEASURED, splat(1.0))
