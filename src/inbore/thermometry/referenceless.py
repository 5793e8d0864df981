"""The paper's referenceless methods: masked L2, reweighted L1, and its finite-difference form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.cells import Box
from inbore.numerics.phase import TURN, angle, modulus, wrap
from inbore.numerics.regression import Design, Observations, least_squares
from inbore.numerics.unwrap import unwrap
from inbore.thermometry.differences import wrapped_differences
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Patch, Shift, Slab, Status
from inbore.thermometry.reweighted_l1 import magnitude_weighted_mean, reweighted_l1
from inbore.thermometry.uncertainty import variance


@dataclass(frozen=True)
class _Fit:
    box: Box
    design: Design
    coefficients: list[Reals]


class Referenceless:
    """Maps each frame from its own phase. It keeps the last fit, for `carry_over`."""

    def __init__(self, options: Options) -> None:
        assert options.order is not None
        self._options, self._order = options, options.order
        self._last: _Fit | None = None

    def update(self, slab: Slab) -> Shift:
        patch = slab.patch()
        patch.require_order(self._order)
        design = patch.design(self._order)
        # In double precision: dividing by residuals near zero magnifies any rounding.
        phases, magnitudes = list(angle(patch.images)), list(modulus(patch.images))
        weights = [magnitude * patch.fitted for magnitude in magnitudes]
        previous = self._carried_over(patch.box, design)

        if self._options.method == "finite-difference":
            is_fat = patch.tissues[-1].astype(np.int8)
            slopes = [
                wrapped_differences(design, *pair, is_fat)
                for pair in zip(phases, weights, strict=True)
            ]
            # Eq. 5. It leaves the constant term, and the fat's, at zero.
            fits = reweighted_l1(slopes, self._options, previous)
            residuals = _less_constant(patch, _less(phases, design, fits), weights, self._options)
            shift = wrap(_combined(residuals, magnitudes))
            if self._options.unwrap:
                shift = unwrap(shift, patch.water_snr)[0]
        else:
            if self._options.unwrap:
                pairs = zip(phases, magnitudes, strict=True)
                phases = [_unwrapped(patch, design, *pair) for pair in pairs]
            fits = _fit_phases(patch, design, phases, weights, self._options, previous)
            shift = _combined(_less(phases, design, fits), magnitudes)

        if self._options.carry_over:
            self._last = _Fit(patch.box, design, fits)
        errors = variance(shift, patch.water_snr)
        return Shift(patch.box, shift, patch.tissues[0], Status.REFERENCELESS, errors, self._order)

    def _carried_over(self, box: Box, design: Design) -> list[Reals] | None:
        """The last frame's background, in this frame's box."""
        last = self._last
        if last is None or not np.array_equal(
            last.design.polynomial.terms, design.polynomial.terms
        ):
            return None
        corner = [now.start - then.start for now, then in zip(box, last.box, strict=True)]
        change = last.design.polynomial.moved_to(corner, design.polynomial.shape)
        terms = len(change)
        return [np.concatenate([change @ a[:terms], a[terms:]]) for a in last.coefficients]


def _fit_phases(
    patch: Patch,
    design: Design,
    phases: Sequence[Reals],
    weights: Sequence[Reals],
    options: Options,
    previous: Sequence[Reals] | None,
) -> list[Reals]:
    pairs = list(zip(phases, weights, strict=True))
    if options.method == "masked-l2":
        return [least_squares([Observations(design, phase, size**2)]) for phase, size in pairs]
    for (phase, weight), coefficients in zip(pairs, previous or (), strict=False):
        # Unwrapping leaves whole turns open, and they must not pass for a change of background.
        residual = phase - design.evaluate(coefficients)
        for tissue in patch.tissues:
            phase[tissue] -= TURN * np.rint(_mean(residual, weight, tissue) / TURN)
    return reweighted_l1([[Observations(design, *pair)] for pair in pairs], options, previous)


def _less(phases: Sequence[Reals], design: Design, fits: Sequence[Reals]) -> list[Reals]:
    return [phase - design.evaluate(fit) for phase, fit in zip(phases, fits, strict=True)]


def _less_constant(
    patch: Patch, residuals: Sequence[Reals], weights: Sequence[Reals], options: Options
) -> list[Reals]:
    """Fit and remove the constant that differencing loses: reweighted L1 on a column of ones."""
    design = patch.without_basis().design(0)
    coils = []
    for residual, weight in zip(residuals, weights, strict=True):
        for tissue in patch.tissues:  # Centred, so that the background does not straddle a wrap.
            residual[tissue] -= np.angle(np.sum(weight[tissue] * np.exp(1j * residual[tissue])))
        coils.append([Observations(design, wrap(residual), weight)])
    fits = reweighted_l1(coils, options)
    return [coil[0].residual(constant) for coil, constant in zip(coils, fits, strict=True)]


def _unwrapped(patch: Patch, design: Design, phase: Reals, magnitude: Reals) -> Reals:
    """Unwrap water and fat apart; turn separate pieces of each to meet one smooth background."""
    whole = np.zeros(phase.shape)
    for tissue in patch.tissues:
        unwrapped, pieces = unwrap(phase, patch.masked(magnitude, tissue).astype(np.float32))
        if pieces.max() > 0:
            slopes = wrapped_differences(design, phase, magnitude * (pieces >= 0), pieces)
            residual = unwrapped - design.evaluate(least_squares(slopes))
            labels, weight = pieces[pieces >= 0], magnitude[pieces >= 0]
            sizes = np.bincount(labels, weight)
            offsets = np.bincount(labels, weight * residual[pieces >= 0]) / np.maximum(sizes, 1e-30)
            turns = np.rint((offsets - offsets[sizes.argmax()]) / TURN)
            unwrapped[pieces >= 0] -= TURN * turns[labels]
        whole += unwrapped
    return whole


def _combined(residuals: Sequence[Reals], magnitudes: Sequence[Reals]) -> Reals:
    """The magnitude-weighted mean over coils, on the turn of each voxel's strongest coil."""
    if len(residuals) == 1:
        return residuals[0]
    strongest = np.take_along_axis(np.array(residuals), np.argmax(magnitudes, axis=0)[None], 0)[0]
    departures = [wrap(residual - strongest) for residual in residuals]
    return np.asarray(strongest + magnitude_weighted_mean(departures, magnitudes))


def _mean(values: Reals, weight: Reals, where: Mask) -> float:
    return float(np.sum((values * weight)[where]) / (np.sum(weight[where]) + 1e-30))
