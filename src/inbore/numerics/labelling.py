"""Picks one of a few values at each point of a grid, so that they are both cheap and smooth.

The method is sequential tree-reweighted message passing (Kolmogorov, IEEE TPAMI 2006).
"""

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.jit import inlined, kernel


@inlined
def _roughness(step: float, period: float, turns_per_unit: float) -> float:
    wrapped = step - period * np.rint(step * turns_per_unit)
    return float(wrapped * wrapped)


@kernel
def smoothest(
    values: Reals, costs: Reals, weights: Reals, period: float, sweeps: int
) -> tuple[Integers, Reals, float]:
    """Minimise the sum of the costs, and of weight × step² to each next point.

    `values` and `costs` are (z, y, x, choice), with infinite costs last, for none.
    `weights` is (z, y, x, axis). Steps are taken modulo `period`, unless that is 0.
    Returns each point's choice, what its next best would cost more, and the sum.
    """
    depth, height, width, most = values.shape
    size, strides = depth * height * width, (height * width, width, 1)
    value, cost = values.reshape(size, most), costs.reshape(size, most)
    weight = weights.reshape(size, 3)
    turns = 1 / period if period else 0.0
    share = 1 / ((depth > 1) + (height > 1) + (width > 1) or 1)
    counts = np.empty(size, np.int64)
    for point in range(size):
        # No neighbours can outweigh more than this, when steps wrap.
        pull = 0.0
        for axis in range(3):
            pull += weight[point, axis]
            pull += weight[point - strides[axis], axis] if point >= strides[axis] else 0.0
        dearest = cost[point].min() + pull * period**2 / 4 if period else np.inf
        counts[point] = most
        while counts[point] > 1 and cost[point, counts[point] - 1] >= dearest:
            counts[point] -= 1

    # Each edge holds the one message that was last sent along it.
    messages = np.zeros((size, 3, most), np.float32)
    belief, sent = np.empty(most), np.empty(most)
    for half in range(2 * sweeps):
        sign = 1 if half % 2 == 0 else -1
        for index in range(size):
            point = index if sign > 0 else size - 1 - index
            for j in range(counts[point]):
                belief[j] = cost[point, j]
                for axis in range(3):
                    belief[j] += messages[point, axis, j]
                    if point >= strides[axis]:
                        belief[j] += messages[point - strides[axis], axis, j]
            for axis in range(3):
                other = point + sign * strides[axis]
                edge = min(point, other)
                if edge < 0 or weight[edge, axis] == 0:
                    continue
                least = np.inf
                for k in range(counts[other]):
                    best, target = np.inf, value[other, k]
                    for j in range(counts[point]):
                        rough = _roughness(target - value[point, j], period, turns)
                        total = share * belief[j] - messages[edge, axis, j]
                        best = min(best, total + weight[edge, axis] * rough)
                    sent[k], least = best, min(least, best)
                for k in range(counts[other]):
                    messages[edge, axis, k] = sent[k] - least

    choices, margins, energy = np.zeros(size, np.int64), np.empty(size, np.float32), 0.0
    for point in range(size):
        best, runner_up, own = np.inf, np.inf, 0.0
        for j in range(counts[point]):
            settled, foreseen = float(cost[point, j]), 0.0
            for axis in range(3):
                foreseen += messages[point, axis, j]
                before = point - strides[axis]
                if before >= 0:
                    step = value[point, j] - value[before, choices[before]]
                    settled += weight[before, axis] * _roughness(step, period, turns)
            if settled + foreseen < best:
                best, runner_up, own, choices[point] = settled + foreseen, best, settled, j
            else:
                runner_up = min(runner_up, settled + foreseen)
        margins[point], energy = runner_up - best, energy + own
    return choices.reshape(depth, height, width), margins.reshape(depth, height, width), energy
