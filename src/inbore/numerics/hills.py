"""Splits the high ground of a plane, of either sign, into hills."""

from typing import NamedTuple

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.numerics.jit import kernel


class Hills(NamedTuple):
    labels: Integers
    """Each voxel's hill, on the plane; -1 on low ground."""
    voxels: Integers
    """Flat indices, hill by hill, and highest first within each."""
    starts: Integers
    """Hill n is voxels[starts[n]:starts[n + 1]], which may be empty."""


def find_hills(plane: Reals, high_ground: Mask, same_hill: float) -> Hills:
    """Two peaks are one hill if the saddle between them is above `same_hill` of the lower."""
    voxels = np.flatnonzero(high_ground)
    voxels = voxels[np.argsort(-np.abs(plane.ravel()[voxels]))]
    return Hills(*_group(plane, voxels, _flood(plane, voxels, same_hill)))


@kernel
def _summit(parents: Integers, rank: int) -> int:
    while parents[rank] != rank:
        parents[rank] = parents[parents[rank]]
        rank = parents[rank]
    return rank


@kernel
def _flood(plane: Reals, voxels: Integers, same_hill: float) -> Integers:
    """For each of `voxels`, which descend in |value|, the rank of the summit of its hill."""
    width, values = plane.shape[1], plane.ravel()
    ranks = np.full(plane.size, -1, np.int32)
    parents = np.arange(len(voxels))
    for rank, voxel in enumerate(voxels):
        ranks[voxel] = rank
        x = voxel % width
        for step in (-1, 1, -width, width):
            neighbour = voxel + step
            if (step == -1 and x == 0) or (step == 1 and x == width - 1):
                continue
            if not 0 <= neighbour < plane.size or ranks[neighbour] < 0:
                continue
            if values[neighbour] * values[voxel] < 0:
                continue
            own, other = _summit(parents, rank), _summit(parents, parents[ranks[neighbour]])
            higher, lower = min(own, other), max(own, other)
            if abs(values[voxel]) > same_hill * abs(values[voxels[lower]]):
                parents[lower] = higher
    for rank in range(len(voxels)):
        parents[rank] = parents[parents[rank]]
    return parents


@kernel
def _group(
    plane: Reals, voxels: Integers, summits: Integers
) -> tuple[Integers, Integers, Integers]:
    starts = np.zeros(len(voxels) + 1, np.int64)
    for summit in summits:
        starts[summit + 1] += 1
    for hill in range(len(voxels)):
        starts[hill + 1] += starts[hill]
    labels = np.full(plane.size, -1, np.int32)
    grouped, ends = np.empty(len(voxels), np.int64), starts.copy()
    for rank, summit in enumerate(summits):
        labels[voxels[rank]], grouped[ends[summit]] = summit, voxels[rank]
        ends[summit] += 1
    return labels.reshape(plane.shape), grouped, starts
