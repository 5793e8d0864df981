"""What one background fit sees: a slice, or with `fit_3d` the volume, cut down to its signal."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.errors import RegionError
from inbore.numerics.cells import Box, bounding_box
from inbore.numerics.jit import kernel
from inbore.numerics.noise import Signal
from inbore.numerics.polynomial import PolynomialBasis, term_count
from inbore.numerics.regression import Design

if TYPE_CHECKING:
    from inbore.thermometry.species import Species

_VOXELS_PER_TERM = 3


class Status(StrEnum):
    """How a slice of a frame was mapped."""

    BASELINE = "baseline"
    """It is part of the reference."""
    SUBTRACTED = "subtracted"
    """Against the baseline."""
    FAT_REFERENCED = "fat-referenced"
    """Against the baseline, with the change of field taken from fat."""
    SCREENED = "screened"
    """Against a baseline that no longer fits well; doubtful features are NaN."""
    REFERENCELESS = "referenceless"
    """By a polynomial fitted round the heat: there is no baseline, or none from near this place."""
    UNUSABLE = "unusable"
    """All NaN, for a reason that the frame gives."""
    OUTSIDE = "outside"
    """All NaN, because the region does not reach it."""


@dataclass(frozen=True)
class Priors:
    """The user's masks and basis functions, as (z, y, x)."""

    hot_spot: Mask | None = None
    fat: Mask | None = None
    basis: tuple[Reals, ...] = ()

    def within(self, box: Box) -> Priors:
        return Priors(
            None if self.hot_spot is None else self.hot_spot[box],
            None if self.fat is None else self.fat[box],
            tuple(np.ascontiguousarray(function[box]) for function in self.basis),
        )


@dataclass(frozen=True)
class Slab:
    """Whole slices of one frame."""

    images: Complexes
    """(channel, z, y, x), as stored. A channel is a coil, or each echo of each coil in turn."""
    signal: Signal
    region: Mask | None
    priors: Priors
    species: Species | None
    echoes: int

    @cached_property
    def finite_images(self) -> Complexes:
        with np.errstate(invalid="ignore", over="ignore"):
            is_finite = np.isfinite(self.images.view(np.float32).sum())
        return self.images if is_finite else np.where(np.isfinite(self.images), self.images, 0)

    @cached_property
    def support(self) -> Mask:
        """The voxels of the region that have signal."""
        return self.signal.mask if self.region is None else self.signal.mask & self.region

    def require_signal(self) -> None:
        if not self.support.any():
            raise RegionError(
                "No voxel of the region stands clear of the noise. Check the images and the "
                "region, or lower --min-snr."
            )
        if self.priors.fat is not None and not (self.support & ~self.priors.fat).any():
            raise RegionError(
                "The fat mask covers all the tissue, and fat shows no temperature. Check that the "
                "mask is not inverted."
            )

    def patch(self) -> Patch:
        self.require_signal()
        box = bounding_box(self.support)
        corner = (box[0].start, box[1].start, box[2].start)
        support = np.ascontiguousarray(self.support[box])
        gain = 2.0 ** -round(np.log2(self.signal.noise))  # A power of two rounds nothing.
        images, snr = _cut(
            self.images, gain, self.signal.magnitude, 1 / self.signal.noise, corner, support
        )
        return Patch(box, images, gain * self.signal.noise, snr, support, self.priors.within(box))


@dataclass(frozen=True)
class Patch:
    """The box round a slab's support. Images and SNR are 0 off the support."""

    box: Box
    images: Complexes
    noise: float
    """Near 1, so that no product of images overflows."""
    snr: Reals
    support: Mask
    priors: Priors
    was_hot: Mask | None = None
    """In the last frame. The fit begins without these voxels, but may take them back."""

    @cached_property
    def fitted(self) -> Mask:
        hot_spot = self.priors.hot_spot
        return self.support if hot_spot is None else self.support & ~hot_spot

    @cached_property
    def tissues(self) -> list[Mask]:
        """The parts of the support that each have a constant phase of their own: water, fat."""
        fat = self.priors.fat
        return [self.support] if fat is None else [self.support & ~fat, self.support & fat]

    @property
    def water_snr(self) -> Reals:
        """0 in fat, which is fitted but not mapped."""
        return self.masked(self.snr, self.tissues[0])

    def masked(self, values: Reals, tissue: Mask) -> Reals:
        return values if tissue is self.support else values * tissue

    def design(self, order: int) -> Design:
        """The polynomial, the caller's basis and, last, the fat mask."""
        extras = [*self.priors.basis, *(fat.astype(float) for fat in self.tissues[1:])]
        return Design(PolynomialBasis(self.support.shape, order), extras)

    def without_basis(self) -> Patch:
        return replace(self, priors=replace(self.priors, basis=()))

    def highest_order(self, voxels_per_term: int, ceiling: int) -> int:
        """That the fitted voxels can bear; -1 if they cannot bear even a constant."""
        spare = int(np.count_nonzero(self.fitted)) / voxels_per_term - len(self.priors.basis)
        dimensions = 2 + (len(self.support) > 1)
        return sum(term_count(order, dimensions) <= spare for order in range(ceiling + 1)) - 1

    def require_order(self, order: int) -> None:
        highest = self.highest_order(_VOXELS_PER_TERM, order)
        if highest < order:
            raise RegionError(
                f"The region is too small for order {order}: {np.count_nonzero(self.fitted)} "
                "voxels with signal are left to fit. Enlarge the region or shrink any hot-spot mask"
                + (f", or use --order {highest} or lower." if highest >= 0 else ".")
            )


@dataclass(frozen=True)
class Shift:
    """A method's answer for one slab."""

    box: Box
    phase: Reals
    """The phase that heat explains within `box`, rad."""
    measured: Mask
    """Where that means anything."""
    status: Status
    variance: Reals
    """Of the phase, rad²."""
    order: int | None = None
    doubtful: Mask | None = None
    """The measured voxels that do not look like heat."""
    lost: Mask | None = None
    """The voxels that had signal in the baseline, and have none now."""
    ambiguous: Mask | None = None
    """The measured voxels that may be on the wrong turn."""
    erratic: Mask | None = None
    """The doubtful voxels whose phase has been random all along."""
    motion: float = 0.0
    """RMS, voxels."""
    species: Mapping[str, Reals] = field(default_factory=dict)
    """What else the echoes give, by name."""
    sets_anatomy: bool = False
    """Whether later maps lie on this frame's anatomy."""


@kernel
def _cut(
    images: Complexes,
    image_gain: float,
    magnitude: Reals,
    scale: float,
    corner: tuple[int, int, int],
    support: Mask,
) -> tuple[Complexes, Reals]:
    depth, height, width = support.shape
    cut = np.empty((len(images), depth, height, width), np.complex64)
    snr = np.empty(support.shape, np.float32)
    gain, zero = np.float32(image_gain), np.float32(0)
    for z in range(depth):
        for y in range(height):
            sizes = magnitude[corner[0] + z, corner[1] + y, corner[2] :]
            for x in range(width):
                snr[z, y, x] = sizes[x] * np.float32(scale) if support[z, y, x] else zero
            for coil in range(len(images)):
                row = images[coil, corner[0] + z, corner[1] + y, corner[2] :]
                for x in range(width):
                    real, imag = row[x].real * gain, row[x].imag * gain
                    keep = support[z, y, x] & (abs(real) + abs(imag) < np.float32(1e9))
                    cut[coil, z, y, x] = complex(real if keep else zero, imag if keep else zero)
    return cut, snr
