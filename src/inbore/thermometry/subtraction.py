"""Baseline subtraction, plain or with `auto`'s removal of drift, unwrapped in time."""

from dataclasses import replace

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.errors import BackgroundModelError, RegionError
from inbore.numerics.cells import share
from inbore.numerics.jit import kernel
from inbore.numerics.phase import angle
from inbore.numerics.unwrap import unwrap
from inbore.thermometry.auto import fit_drift, fit_static, screen
from inbore.thermometry.history import History
from inbore.thermometry.motion import has_moved
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Patch, Shift, Slab, Status

_MOST_TRUSTED_MISFIT = 0.5
"""°C."""
_FEW_VOXELS, _MANY_VOXELS = 0.002, 0.1
"""Shares of the tissue."""


class Subtraction:
    """Maps each frame against the mean of the first `baseline_frames`."""

    def __init__(self, options: Options, radians_per_degree: float) -> None:
        self._options = options
        self._radians_per_degree = radians_per_degree
        self._baseline: Slab | None = None
        self._averaged = 0
        self._history = History((0, 0, 0))

    def update(self, slab: Slab, is_baseline: bool) -> Shift:
        if self._baseline is None:
            return self._begin(slab, is_baseline)
        baseline = self._baseline
        patch = self._difference(slab, baseline).patch()
        snr = patch.snr if slab.anatomy.fat is None else patch.snr * ~slab.anatomy.fat[patch.box]
        status, blank = Status.BASELINE if is_baseline else Status.SUBTRACTED, snr == 0
        background = None
        if self._options.method == "baseline":
            shift = angle(patch.images[0])
        elif has_moved(baseline, slab):
            return self._after_motion(patch, snr)
        else:
            background = fit_drift(patch, self._options.order, self._radians_per_degree)
            shift = background.residual(patch.images)

        if self._options.unwrap:
            shift, lone_steps = self._history.follow(shift, snr, patch.box)
            if background:
                strict = background.misfit > _MOST_TRUSTED_MISFIT
                doubtful = screen(shift, snr, background, self._radians_per_degree, strict)
                blank |= doubtful
                if strict or share(doubtful, patch.support) > _FEW_VOXELS:
                    status = Status.SCREENED
            blank = self._history.record(shift, lone_steps, blank, patch.box)
        if status is Status.BASELINE:
            self._average(slab, baseline, patch, background.phase(0) if background else None)
        np.copyto(shift, np.nan, where=blank)
        return Shift(patch.box, shift, status, background.order if background else None)

    def _after_motion(self, patch: Patch, snr: Reals) -> Shift:
        """The last frame's heat may be elsewhere now, and this one's must not guide the next."""
        background = fit_static(patch, self._options.order, self._radians_per_degree)
        shift = unwrap(background.residual(patch.images), snr)[0]
        doubtful = screen(shift, snr, background, self._radians_per_degree, strict=True)
        if background.misfit > _MOST_TRUSTED_MISFIT or share(doubtful, snr > 0) > _MANY_VOXELS:
            raise BackgroundModelError(
                "The object has moved since the baseline, which would read as false heat. Map "
                "each frame alone (--baseline-frames 0) in a region of one smooth tissue."
            )
        np.copyto(shift, np.nan, where=doubtful | (snr == 0))
        return Shift(patch.box, shift, Status.SCREENED, background.order)

    def _begin(self, slab: Slab, is_baseline: bool) -> Shift:
        if not is_baseline:  # A later frame may already be hot.
            raise RegionError(
                "The baseline has no signal in the region. Check the first frames and the "
                "region, or lower --min-snr."
            )
        patch = slab.patch()
        images = np.nan_to_num(slab.images, nan=0, posinf=0, neginf=0)
        self._baseline, self._averaged = replace(slab, images=images), 1
        self._history = History(slab.support.shape)
        return Shift(patch.box, np.where(patch.support, 0.0, np.nan), Status.BASELINE)

    def _difference(self, slab: Slab, baseline: Slab) -> Slab:
        """One image whose phase is the change since the baseline and whose noise is 1."""
        support = slab.support & baseline.support
        baseline_noise = baseline.noise / self._averaged**0.5
        change, snr = _conjugate_product(
            np.ascontiguousarray(slab.images), slab.noise, baseline.images, baseline_noise, support
        )
        # Fat's own phase cancels, so it is one more unheated reference.
        return Slab(change[None], snr, 1.0, support, replace(slab.anatomy, fat=None))

    def _average(self, slab: Slab, baseline: Slab, patch: Patch, drift: Reals | None) -> None:
        self._averaged += 1
        box = (slice(None), *patch.box)
        aligned = slab.images[box] * (1 if drift is None else np.exp(-1j * drift))
        mean = baseline.images[box]
        usable = patch.support & np.isfinite(aligned)
        mean[usable] += (aligned[usable] - mean[usable]) / self._averaged


@kernel
def _conjugate_product(
    images: Complexes, noise: float, baseline: Complexes, baseline_noise: float, support: Mask
) -> tuple[Complexes, Reals]:
    """The sum over coils of image * conj(baseline), scaled to 1 / (its phase's noise)."""
    now, then = images.reshape(len(images), -1), baseline.reshape(len(images), -1)
    change, snr = np.zeros(support.size, np.complex64), np.zeros(support.size, np.float32)
    for i, inside in enumerate(support.ravel()):
        if not inside:
            continue
        total, variance = 0j, 0.0
        for coil in range(len(now)):
            a, b = np.complex128(now[coil, i]), np.complex128(then[coil, i])
            power = a.real**2 + a.imag**2
            if power < np.inf:
                total += a * np.conj(b)
                variance += power * baseline_noise**2 + (b.real**2 + b.imag**2) * noise**2
        if variance > 0:
            total *= 1 / np.sqrt(variance)
            change[i], snr[i] = total, np.sqrt(total.real**2 + total.imag**2)
    return change.reshape(support.shape), snr.reshape(support.shape)
