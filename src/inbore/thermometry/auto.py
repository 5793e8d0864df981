"""`auto` on one image: the self-masking fit, and the checks against false heat."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import BackgroundModelError
from inbore.numerics.cells import share
from inbore.numerics.chaos import without_chaos
from inbore.numerics.unwrap import unwrap
from inbore.thermometry.background import Background
from inbore.thermometry.background_choice import REMEDY, fit_static
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Shift, Slab, Status
from inbore.thermometry.screening import Rules, implausible
from inbore.thermometry.uncertainty import variance

_MOST_BLANKED_SHARE = 0.5


class SingleFrame:
    """Maps each frame from its own phase."""

    def __init__(self, options: Options, radians_per_degree: float) -> None:
        self._order = options.order
        self._radians_per_degree = radians_per_degree

    def update(self, slab: Slab) -> Shift:
        patch, per_degree = slab.patch(), self._radians_per_degree
        background = fit_static(patch, self._order, per_degree)
        wrapped = background.residual(patch.images)
        snr = without_chaos(wrapped, patch.water_snr)
        shift = unwrap(wrapped, snr)[0]
        doubtful = screen(shift, snr, background, per_degree, Rules.ONE_FRAME)
        errors = variance(shift, snr, background.misfit * abs(per_degree))
        status = Status.REFERENCELESS
        return Shift(patch.box, shift, snr > 0, status, errors, background.order, doubtful)


def screen(
    shift: Reals, snr: Reals, background: Background, radians_per_degree: float, rules: Rules
) -> Mask:
    """The voxels that do not look like heat; refuses if they are much of the tissue."""
    if not snr.any():
        raise BackgroundModelError("The phase is random. Check the phase images and their scale.")
    unsure = background.unsure_voxels() if rules is Rules.ONE_FRAME else None
    # Anatomy can inflate the first estimate of noise, and noise excuses what a hill would not.
    trusted = snr * np.float32(max(1, 1 / background.cells.noise))
    if unsure is not None:
        trusted[unsure] = 0
    doubtful = implausible(shift, trusted, radians_per_degree, background.misfit, rules)
    if unsure is not None:
        doubtful |= unsure & (snr > 0)
    if (blanked := share(doubtful, snr > 0)) > _MOST_BLANKED_SHARE:
        raise BackgroundModelError(
            f"{blanked:.0%} of the tissue has phase that is neither background nor heat. {REMEDY}"
        )
    return doubtful
