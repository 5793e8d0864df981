"""`auto`: the self-masking fit, with the checks that keep it from showing false heat."""

import numpy as np

from inbore.arrays import Reals
from inbore.errors import BackgroundModelError
from inbore.numerics.unwrap import unwrap
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Patch, Shift, Slab, Status
from inbore.thermometry.screening import blank_implausible
from inbore.thermometry.self_masking import Background, fit_background

_HIGHEST_STATIC_ORDER = 8
_HIGHEST_DRIFT_ORDER = 4
_VOXELS_PER_TERM = 50
_DRIFT_TOLERANCE = 0.2
"""°C rms that the drift fit leaves, rather than take a higher order that absorbs diffuse heat."""
_MOST_MISFIT = 1.5
"""°C."""
_LEAST_FITTED_SHARE = 0.3
_MOST_BLANKED_SHARE = 0.4

_REMEDY = (
    "Give a region of one smooth tissue, several times the size of the hot spot, with --region, "
    "--region-voxels or --region-mm (Python: region=)."
)


class SingleFrame:
    """Maps each frame from its own phase."""

    def __init__(self, options: Options, radians_per_degree: float) -> None:
        self._order = options.order
        self._radians_per_degree = radians_per_degree

    def update(self, slab: Slab) -> Shift:
        patch = slab.patch()
        background = fit_static(patch, self._order, self._radians_per_degree)
        snr = patch.masked(patch.snr, patch.tissues[0])
        shift = unwrap(background.residual(patch.images), snr)[0]
        screen(shift, snr, self._radians_per_degree)
        return Shift(patch.box, shift, Status.REFERENCELESS, background.order)


def fit_static(patch: Patch, order: int | None, radians_per_degree: float) -> Background:
    """Of tissue's whole phase. It starts high, so that no feature of the field is masked as heat."""
    orders = _orders(patch, order, _HIGHEST_STATIC_ORDER)
    return _checked(fit_background(patch, orders, orders[-1]), radians_per_degree)


def fit_drift(patch: Patch, order: int | None, radians_per_degree: float) -> Background:
    """Of the change since the baseline. It starts low, so that diffuse heat is masked."""
    orders = _orders(patch, order, _HIGHEST_DRIFT_ORDER)
    tolerance = _DRIFT_TOLERANCE * abs(radians_per_degree)
    return _checked(fit_background(patch, orders, orders[0], tolerance), radians_per_degree)


def screen(shift: Reals, snr: Reals, radians_per_degree: float) -> None:
    """Blank what does not look like heat or has no signal; refuse if that is much of the tissue."""
    blank_implausible(shift, snr, radians_per_degree)
    blanked = np.count_nonzero(np.isnan(shift)) / max(np.count_nonzero(snr > 0), 1)
    if blanked > _MOST_BLANKED_SHARE:
        raise BackgroundModelError(
            f"{blanked:.0%} of the tissue has phase that is neither background nor heat. {_REMEDY}"
        )
    np.copyto(shift, np.nan, where=snr == 0)


def _orders(patch: Patch, given: int | None, ceiling: int) -> range:
    lowest = 1 if given is None else given
    patch.require_order(lowest)
    highest = patch.highest_order(_VOXELS_PER_TERM, ceiling) if given is None else given
    return range(lowest, max(lowest, highest) + 1)


def _checked(background: Background, radians_per_degree: float) -> Background:
    misfit = background.misfit / abs(radians_per_degree)
    if misfit > _MOST_MISFIT:
        raise BackgroundModelError(
            f"No smooth background describes this phase: order {background.order} misses it by "
            f"{misfit:.1f} °C, which would read as false heat. {_REMEDY}"
        )
    if background.fitted_share < _LEAST_FITTED_SHARE:
        raise BackgroundModelError(
            f"Only {background.fitted_share:.0%} of the tissue follows a smooth background, too "
            f"little to carry it under the rest. {_REMEDY}"
        )
    return background
