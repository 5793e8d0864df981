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
from inbore.thermometry.patch import Patch, Shift, Slab, Status
from inbore.thermometry.screening import implausible

_MOST_BLANKED_SHARE = 0.5


class SingleFrame:
    """Maps each frame from its own phase."""

    def __init__(self, options: Options, radians_per_degree: float) -> None:
        self._order = options.order
        self._radians_per_degree = radians_per_degree

    def update(self, slab: Slab) -> Shift:
        patch = slab.patch()
        return map_alone(patch, patch.water_snr, self._order, self._radians_per_degree)[0]


def map_alone(
    patch: Patch, snr: Reals, order: int | None, radians_per_degree: float
) -> tuple[Shift, Background]:
    """With no help from other frames. `snr` is 0 where no map is wanted."""
    background = fit_static(patch, order, radians_per_degree)
    wrapped = background.residual(patch.images)
    snr = without_chaos(wrapped, snr)
    shift = unwrap(wrapped, snr)[0]
    doubtful = screen(shift, snr, background, radians_per_degree, strict=True)
    return Shift(
        patch.box, shift, snr > 0, Status.REFERENCELESS, background.order, doubtful
    ), background


def screen(
    shift: Reals, snr: Reals, background: Background, radians_per_degree: float, strict: bool
) -> Mask:
    """The voxels that do not look like heat; refuses if they are much of the tissue."""
    if not snr.any():
        raise BackgroundModelError("The phase is random. Check the phase images and their scale.")
    unsure = background.unsure_voxels() if strict else None
    # Anatomy can inflate the first estimate of noise, and noise excuses what a hill would not.
    trusted = snr * np.float32(max(1, 1 / background.cells.noise))
    if unsure is not None:
        trusted[unsure] = 0
    doubtful = implausible(shift, trusted, radians_per_degree, background.misfit, strict)
    if unsure is not None:
        doubtful |= unsure & (snr > 0)
    if (blanked := share(doubtful, snr > 0)) > _MOST_BLANKED_SHARE:
        raise BackgroundModelError(
            f"{blanked:.0%} of the tissue has phase that is neither background nor heat. {REMEDY}"
        )
    return doubtful
