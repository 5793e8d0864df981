"""Phase unwrapping in 2D or 3D, along the most trustworthy paths, in linear time.

Voxels are joined in order of the cost of the step between them (Kruskal's spanning tree), so
that a 2 pi cut falls where steps are large or the signal is weak. Nearly all steps are cheap;
those are joined as they are met, a run of voxels at a time, and only the rest are sorted.
"""

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.jit import kernel
from inbore.numerics.phase import TURN

_CHEAP_STEP = 0.7
_COST_LEVELS = 64


def unwrap(phase: Reals, quality: Reals) -> tuple[Reals, Integers]:
    """Unwrap a (z, y, x) phase where `quality`, its signal-to-noise ratio, is positive.

    Returns the phase, 0 elsewhere, and a label for each connected piece, -1 elsewhere. Each piece
    is placed so that the majority of its voxels, if there is one, keep the value they had.
    """
    runs, run_sizes, steps = _runs(phase, quality)
    pieces, turns = _join(run_sizes, steps)
    return _apply(phase, runs, pieces, turns)


@kernel
def _cost(step: float, weaker_quality: float) -> float:
    return abs(step) + 3 / weaker_quality


@kernel
def _runs(phase: Reals, quality: Reals) -> tuple[Integers, Integers, Integers]:
    """Label runs of cheap, wrap-free steps along x; list (run, run, turns, cost) between runs."""
    depth, height, width = phase.shape
    values, qualities = phase.ravel(), quality.ravel()
    runs = np.empty(phase.size, np.int32)
    sizes = np.empty(phase.size, np.int32)
    steps = np.empty(((2 + (depth > 1)) * phase.size, 4), np.int32)
    run_count = step_count = 0
    for row in range(depth * height):
        first = row * width
        for i in range(np.uint64(first), np.uint64(first + width)):
            if qualities[i] <= 0:
                runs[i] = -1
                continue
            left = np.uint64(i - np.uint64(1))
            if not (
                i > np.uint64(first)
                and qualities[left] > 0
                and _cost(values[i] - values[left], min(qualities[i], qualities[left]))
                < _CHEAP_STEP
            ):
                sizes[run_count] = 0
                run_count += 1
            runs[i] = run_count - 1
            sizes[run_count - 1] += 1
        for axis in range(3):
            if (axis == 0 and row < height) or (axis == 1 and row % height == 0):
                continue
            stride = np.uint64((height * width, width, 1)[axis])
            joined_here = joined_there = -1
            for i in range(np.uint64(first + (axis == 2)), np.uint64(first + width)):
                here, there = runs[i], runs[i - stride]
                if here == there or min(here, there) < 0:
                    continue
                if here == joined_here and there == joined_there:
                    continue
                step = values[i] - values[i - stride]
                turns = np.rint(step / TURN)
                cost = _cost(step - TURN * turns, min(qualities[i], qualities[i - stride]))
                level = 0
                if cost < _CHEAP_STEP:
                    joined_here, joined_there = here, there
                else:
                    level = int(min(cost * (_COST_LEVELS / 4), _COST_LEVELS - 1))
                steps[step_count, 0], steps[step_count, 1] = here, there
                steps[step_count, 2], steps[step_count, 3] = turns, level
                step_count += 1
    return runs, sizes[:run_count], steps[:step_count]


@kernel
def _root(parents: Integers, turns: Integers, run: int) -> tuple[int, int]:
    """A run's root, and its turns relative to that root."""
    total = 0
    while parents[run] != run:
        parent = parents[run]
        turns[run] += turns[parent]
        parents[run] = parents[parent]
        total += turns[run]
        run = parents[run]
    return run, total


@kernel
def _join(sizes: Integers, steps: Integers) -> tuple[Integers, Integers]:
    """Each run's piece, and the turns to add to it."""
    starts = np.zeros(_COST_LEVELS + 1, np.int64)
    for step in range(len(steps)):
        starts[steps[step, 3] + 1] += 1
    for level in range(_COST_LEVELS):
        starts[level + 1] += starts[level]
    cheapest_first = np.empty(len(steps), np.int64)
    for step in range(len(steps)):
        cheapest_first[starts[steps[step, 3]]] = step
        starts[steps[step, 3]] += 1

    parents, turns = np.arange(len(sizes)), np.zeros(len(sizes), np.int64)
    for index in cheapest_first:
        here, turns_here = _root(parents, turns, steps[index, 0])
        there, turns_there = _root(parents, turns, steps[index, 1])
        gap = turns_there - turns_here - steps[index, 2]
        if here > there:
            parents[here], turns[here] = there, gap
        elif here < there:
            parents[there], turns[there] = here, -gap

    # Boyer and Moore's vote finds each piece's majority. A parent precedes its children.
    majority, lead = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), np.int64)
    for run in range(len(sizes)):
        turns[run] += turns[parents[run]]
        piece = parents[run] = parents[parents[run]]
        lead[piece] += sizes[run] if turns[run] == majority[piece] else -sizes[run]
        if lead[piece] < 0:
            majority[piece], lead[piece] = turns[run], -lead[piece]
    for run in range(len(sizes)):
        turns[run] -= majority[parents[run]]
    return parents, turns


@kernel
def _apply(
    phase: Reals, runs: Integers, pieces: Integers, turns: Integers
) -> tuple[Reals, Integers]:
    unwrapped, values = np.zeros(phase.size), phase.ravel()
    for i in range(len(runs)):
        if runs[i] >= 0:
            run = np.uint32(runs[i])
            unwrapped[i], runs[i] = values[i] + TURN * turns[run], pieces[run]
    return unwrapped.reshape(phase.shape), runs.reshape(phase.shape)
