"""Finds a scan that is present twice, whose dose would otherwise count twice."""

from functools import cache
from typing import Any

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from inbore.arrays import Complexes, Reals
from inbore.io.nifti.files import same_grid
from inbore.io.treatment.members import Member, blaming
from inbore.series import Series

_SAME_START = 1.0
"""s. Some exports keep only whole seconds."""
_SAME_IMAGE = 0.01
"""Of the brightest voxel: above an export's rounding, and below the extremes of fresh noise."""
_UNTURNED = np.array([(0, 1), (1, 1), (2, 1)])


def without_copies(members: list[Member]) -> tuple[list[Member], list[Member]]:
    """Those kept, and their copies. The longest is kept, and of equals the first."""
    first_frames: Any = cache(lambda member: _image(member, 0))
    kept: list[Member] = []
    for member in sorted(members, key=lambda member: -member.opened.header.frame_count):
        if not any(_is_copy(member, other, first_frames) for other in kept):
            kept.append(member)
    return [m for m in members if m in kept], [m for m in members if m not in kept]


def _is_copy(member: Member, of: Member, first_frames: Any) -> bool:
    own, other = member.opened.occasion, of.opened.occasion
    if any(other.identity.get(key, value) != value for key, value in own.identity.items()):
        return False
    if member.start is not None and of.start is not None:
        if abs(member.start - of.start) > _SAME_START:
            return False
    elif own.day and other.day and own.day != other.day:
        return False
    turn = _turn(member.opened.header, of.opened.header)
    if turn is None:
        return False
    if None not in (member.start, of.start) and member.scan.format != of.scan.format:
        return True
    count = member.opened.header.frame_count
    # Simulated sonications may begin alike, and end alike once they have cooled.
    return _alike(apply_orientation(first_frames(member), turn), first_frames(of)) and all(
        _alike(apply_orientation(_image(member, index), turn), _image(of, index))
        for index in sorted({count // 2, count - 1})
    )


def _turn(series: Series, other: Series) -> Reals | None:
    """The flips and swaps, as a converter makes them, that put one grid on the other."""
    if series.affine is None or other.affine is None:
        return _UNTURNED if series.grid_shape == other.grid_shape else None
    turn: Reals = io_orientation(np.linalg.inv(other.affine) @ series.affine)
    shape = tuple(series.grid_shape[axis] for axis in np.argsort(turn[:, 0]))
    affine = series.affine @ inv_ornt_aff(turn, series.grid_shape)
    return turn if shape == other.grid_shape and same_grid(shape, affine, other.affine) else None


def _image(member: Member, index: int) -> Complexes:
    with blaming(member.scan):
        return np.nan_to_num(member.opened.glimpse(index)[:, :, :, 0, 0, 0], posinf=0, neginf=0)


def _alike(one: Complexes, other: Complexes) -> bool:
    """But for an export's gain and phase sign; or in magnitude, if either shows no phase."""
    if not (one.imag.any() and other.imag.any()):
        one, other = np.abs(one), np.abs(other)
    for image in (one.astype(complex), one.conj().astype(complex)):
        gain = np.vdot(image, other) / (np.vdot(image, image) or 1)
        if np.abs(gain * image - other).max() <= _SAME_IMAGE * np.abs(other).max():
            return True
    return False
