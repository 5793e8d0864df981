"""The change of field since the baseline: from fat if there is enough, else from unheated water."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import BackgroundModelError, RegionError
from inbore.numerics.cells import share
from inbore.numerics.chaos import without_chaos
from inbore.numerics.noise import median
from inbore.numerics.phase import TURN, wrap
from inbore.numerics.polynomial import PolynomialBasis
from inbore.numerics.regression import Design, Observations, least_squares
from inbore.numerics.unwrap import unwrap
from inbore.thermometry.background import Background
from inbore.thermometry.background_choice import fit_drift, fit_static
from inbore.thermometry.baseline import Baseline, Change
from inbore.thermometry.echoes import WATER
from inbore.thermometry.fat_reference import FatReference, Field
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Status
from inbore.thermometry.self_masking import fit_background

MOST_TRUSTED_MISFIT = 0.5
"""°C."""
_LEAST_LOBE, _MOST_RIM_ERROR = 2.0, 0.3
"""°C."""
_SKIRT = 0.025
"""The share of its peak with which broad heat may reach the rim."""
_MOST_FAT_ERROR = 0.3
"""°C. Beyond it, the water gives the field's shape better than the fat does."""


class Drift:
    def __init__(self, baseline: Baseline, options: Options, radians_per_degree: float) -> None:
        self._options, self._per_degree, species = options, radians_per_degree, baseline.species
        self._fat = None
        if species and (species.is_reference & baseline.fat).any() and baseline.water.any():
            reference = species.is_reference & baseline.fat
            self._fat = FatReference(reference, baseline.water, options.order, radians_per_degree)

    def field(self, change: Change, has_moved: bool, was_hot: Mask | None) -> tuple[Field, Status]:
        fat = self._fat
        if self._options.method == "fat-referenced":
            if fat is None:
                raise RegionError(
                    "There is no fat beside the water to serve as a reference. Use the auto method."
                )
            return fat.with_own_lines(change, fat.polynomial(change), True), Status.FAT_REFERENCED
        if fat is None:
            return self._of_water(change, has_moved, was_hot)
        field = _trusted(lambda: fat.polynomial(change)) if fat.reach >= 1 else None
        if field is None or fat.error_in_water(field.variance) > _MOST_FAT_ERROR:
            drift, status = self._of_water(change, has_moved, was_hot)
            if status is Status.SUBTRACTED:
                field = _trusted(lambda: fat.levelled(change, drift)) or field
            if field is None:
                return drift, status
        return fat.with_own_lines(change, field, False), Status.FAT_REFERENCED

    def _of_water(
        self, change: Change, has_moved: bool, was_hot: Mask | None
    ) -> tuple[Field, Status]:
        fit = (
            replace(change.patch(), was_hot=was_hot),
            self._options.order,
            self._per_degree / change.compression,
        )
        status = Status.SUBTRACTED if change.prediction.is_covered else Status.REFERENCELESS
        has_moved |= status is Status.REFERENCELESS
        try:
            drift = fit_drift(*fit)
            is_close = drift.misfit <= MOST_TRUSTED_MISFIT
            if status is Status.REFERENCELESS:
                is_close &= _leaves_only_heat(drift)
            if is_close or not has_moved:
                return Field.of(drift, change), status
        except BackgroundModelError:
            if not has_moved:
                raise
        # The tissue lies in another part of the magnet's field. Its own phase still cancels.
        return Field.of(fit_static(*fit), change), Status.REFERENCELESS


def _leaves_only_heat(drift: Background) -> bool:
    """A field that a low order misses shows at the rim, or as lobes of both signs."""
    lobe, peak = sorted((drift.heights.max(), -drift.heights.min()))
    return bool(lobe < _LEAST_LOBE and drift.edge_errors()[0] < max(_MOST_RIM_ERROR, _SKIRT * peak))


def _trusted(fit: Callable[[], Field]) -> Field | None:
    try:
        field = fit()
    except RegionError, BackgroundModelError:
        return None
    return field if field.background.misfit <= MOST_TRUSTED_MISFIT else None


def since_first_frame(change: Change, radians_per_degree: float, less_drift: bool) -> Reals:
    """An unheated frame's phase, unwrapped, as (species, z, y, x). Refuses a random one.

    The drift is a plane, by least squares: anything less linear would leave a different
    polynomial in each frame, and the library could not tell those from the breath's field.
    """
    phase, snr = change.phase, change.snr[WATER]
    if share(without_chaos(phase[WATER], snr) > 0, (snr > 0) | change.lost) < 0.5:
        raise BackgroundModelError("The phase is random, or unlike that of the frames before it.")
    if not change.reading.is_unwrapped:
        rough = fit_background(change.patch(), range(1, 2), 1, abs(radians_per_degree)).phase(0)
        rough -= TURN * round(median(rough[snr > 0]) / TURN)
        wrapped = wrap(phase[WATER] - rough)
        phase = (rough + np.where(snr > 0, unwrap(wrapped, snr)[0], wrapped))[None]
    phase = phase + change.prediction.phase
    if less_drift:
        plane = Observations(
            Design(PolynomialBasis(snr.shape, 1)), phase[WATER], snr.astype(float) ** 2
        )
        phase -= plane.design.evaluate(least_squares([plane]))
    return phase
