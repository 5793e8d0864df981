"""Planes and their positions, into a stack of slices with an affine."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.io.assembly.image import Image, Plane, Vector
from inbore.io.limits import SAME_PLACE

RAS_FROM_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MOST_STACKS = 16


def directions(plane: Plane) -> Reals:
    """Rows: along a row, down a column, and the normal."""
    x, y, z, u, v, w = plane.orientation or (1, 0, 0, 0, 1, 0)
    return np.array([(x, y, z), (u, v, w), (y * w - z * v, z * u - x * w, x * v - y * u)], float)


def alike(one: Plane, other: Plane) -> bool:
    """Headers round, so slices of one stack may differ in the last digits."""
    if one[:4] == other[:4]:
        return True
    if one[:2] != other[:2]:
        return False
    edges = [
        directions(plane)[:2].T * plane.pixel_size * (plane.width, plane.height)
        for plane in (one, other)
    ]
    return bool(np.abs(edges[0] - edges[1]).max() <= SAME_PLACE * min(one.pixel_size))


def by_plane(images: Sequence[Image]) -> list[list[Image]]:
    """The images of each size and orientation, the commonest first."""
    stacks: list[list[Image]] = []
    stack_of: dict[Plane, list[Image]] = {}
    for image in images:
        if image.plane not in stack_of:
            match = next((stack for stack in stacks if alike(stack[0].plane, image.plane)), None)
            if match is None and len(stacks) <= MOST_STACKS:
                stacks.append([])
            stack_of[image.plane] = stacks[-1] if match is None else match
        stack_of[image.plane].append(image)
    return sorted(stacks, key=len, reverse=True)


@dataclass(frozen=True)
class Stack:
    plane: Plane
    slice_of: dict[Vector, int]
    examples: list[Image]
    """One for each slice, along the normal."""

    @classmethod
    def of(cls, images: Sequence[Image]) -> Stack:
        usual, *others = by_plane(images)
        if others:
            raise _mixed(others[-1][0], usual[0], "size, spacing or orientation")
        # The least, not the first, so that the order of the files cannot change a digit.
        plane = min({image.plane for image in images}, key=repr)
        at = {image.position: image for image in images}
        positions = sorted(at)
        along = np.array(positions) @ directions(plane).T
        tolerance = SAME_PLACE * min(plane.pixel_size)

        counts = Counter(image.position for image in images)
        middle = np.median(np.repeat(along[:, :2], [counts[p] for p in positions], axis=0), axis=0)
        astray = np.abs(along[:, :2] - middle).max(axis=1)
        # A rounded orientation tilts the normal a little over a deep stack.
        if astray.max() > tolerance + 1e-4 * np.ptp(along[:, 2]):
            odd, typical = (at[positions[i]] for i in (astray.argmax(), astray.argmin()))
            raise _mixed(odd, at[positions[-1]] if odd is typical else typical, "place in plane")

        slice_of: dict[Vector, int] = {}
        examples: list[Image] = []
        level = -np.inf
        for i in np.argsort(along[:, 2], kind="stable"):
            if along[i, 2] - level > tolerance:
                level = along[i, 2]
                examples.append(at[positions[i]])
            slice_of[positions[i]] = len(examples) - 1
        return cls(plane, slice_of, examples)

    def index(self, image: Image) -> int:
        """Of the image's slice. It raises LookupError for one that is in none."""
        if not alike(image.plane, self.plane):
            raise LookupError
        if image.position not in self.slice_of:
            offsets = np.subtract([each.position for each in self.examples], image.position)
            near = np.abs(offsets).max(axis=1) <= SAME_PLACE * min(self.plane.pixel_size)
            return int(np.flatnonzero(near)[0])
        return self.slice_of[image.position]

    def affine(self) -> Reals | None:
        """To RAS mm. It refuses slices that are unevenly spaced."""
        plane, axes = self.plane, directions(self.plane)
        positions = np.array([image.position for image in self.examples])
        if len(positions) > 1:
            self._check_spacing(np.diff(positions @ axes[2]))
            step = (positions[-1] - positions[0]) / (len(positions) - 1)
        else:
            step = axes[2] * (plane.slice_spacing or plane.thickness or 1.0)
        if plane.orientation is None:
            return None
        affine = np.eye(4)
        affine[:3] = np.column_stack([*(axes[:2].T * plane.pixel_size).T, step, positions[0]])
        return np.asarray(RAS_FROM_LPS @ affine + 0.0)

    def _check_spacing(self, gaps: Reals) -> None:
        expected, stated = float(gaps.min()), self.plane.slice_spacing or 0.0
        # Two slices left of three are evenly spaced, and only the header tells.
        steps = expected / stated if stated > (self.plane.thickness or 0) / 4 else 1
        if steps > 1.5 and abs(steps - round(steps)) < 0.01:
            expected = stated
        if gaps.max() - expected > SAME_PLACE * expected:
            z = int(gaps.argmax())
            raise InputError(
                f"A slice is missing between {self.examples[z].file} and "
                f"{self.examples[z + 1].file}: they are {gaps[z]:.4g} mm apart, where the spacing "
                f"is {expected:.4g} mm. Export the whole series, or give one stack's files."
            )


def _mixed(odd: Image, usual: Image, difference: str) -> InputError:
    return InputError(
        f"The series has mixed geometry: {odd.file} differs from {usual.file} in {difference}. "
        "Give only the files of one stack of slices."
    )
