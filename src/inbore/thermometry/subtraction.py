"""Baseline subtraction, plain or with `auto`'s removal of drift, unwrapped in time."""

from dataclasses import replace

import numpy as np

from inbore.arrays import Reals
from inbore.errors import BackgroundModelError, InboreError, RegionError
from inbore.numerics.cells import share
from inbore.numerics.chaos import without_chaos
from inbore.numerics.phase import angle
from inbore.thermometry.auto import map_alone, screen
from inbore.thermometry.background_choice import fit_drift
from inbore.thermometry.baseline import Baseline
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
        self._baseline: Baseline | None = None
        self._why_no_baseline: InboreError | None = None
        self._history = History((0, 0, 0))
        self._frames_seen = 0

    def update(self, slab: Slab) -> Shift:
        self._frames_seen += 1
        is_baseline = self._frames_seen <= self._options.baseline_frames
        if self._baseline is None:
            if not is_baseline:  # A later frame may already be hot.
                raise RegionError(f"The baseline is unusable. {self._why_no_baseline}")
            return self._begin(slab)
        patch = self._baseline.difference(slab).patch()
        snr = patch.snr if slab.priors.fat is None else patch.snr * ~slab.priors.fat[patch.box]
        drift = None
        if self._options.method == "baseline":
            shift = self._plain(patch, snr)
        elif has_moved(self._baseline.magnitude, slab):
            shift = self._after_motion(patch, snr)
        else:
            shift, drift = self._less_drift(patch, snr, is_baseline)
        if is_baseline and shift.status is Status.SUBTRACTED:
            self._baseline.add(slab, patch.box, patch.support, drift)
            return replace(shift, status=Status.BASELINE)
        return shift

    def _begin(self, slab: Slab) -> Shift:
        try:
            patch = slab.patch()
        except RegionError as problem:
            self._why_no_baseline = problem
            raise
        self._baseline, self._history = Baseline(slab), History(slab.support.shape)
        return Shift(patch.box, np.zeros(patch.support.shape), patch.tissues[0], Status.BASELINE)

    def _plain(self, patch: Patch, snr: Reals) -> Shift:
        shift = angle(patch.images[0])
        if self._options.unwrap:
            coherent = without_chaos(shift, snr) > 0
            shift = self._history.follow(shift, snr, patch.box)
            self._history.record(shift, coherent, patch.box)
        return Shift(patch.box, shift, snr > 0, Status.SUBTRACTED)

    def _less_drift(self, patch: Patch, snr: Reals, keep: bool) -> tuple[Shift, Reals | None]:
        """The shift and, if asked to `keep` it, the drift."""
        background = fit_drift(patch, self._options.order, self._radians_per_degree)
        wrapped = background.residual(patch.images)
        snr = without_chaos(wrapped, snr)
        shift, measured = self._history.follow(wrapped, snr, patch.box), snr > 0
        strict = background.misfit > _MOST_TRUSTED_MISFIT
        doubtful = screen(shift, snr, background, self._radians_per_degree, strict)
        doubtful |= self._history.erratic(shift, measured, patch.box)
        self._history.record(shift, measured & ~doubtful, patch.box)
        screened = strict or share(doubtful, measured) > _FEW_VOXELS
        status = Status.SCREENED if screened else Status.SUBTRACTED
        drift = background.phase(0) if keep else None
        return Shift(patch.box, shift, measured, status, background.order, doubtful), drift

    def _after_motion(self, patch: Patch, snr: Reals) -> Shift:
        """The last frame's heat may be elsewhere now, and this one's must not guide the next."""
        shift, background = map_alone(patch, snr, self._options.order, self._radians_per_degree)
        assert shift.doubtful is not None
        if (
            background.misfit > _MOST_TRUSTED_MISFIT
            or share(shift.doubtful, snr > 0) > _MANY_VOXELS
        ):
            raise BackgroundModelError(
                "The object has moved since the baseline, which would read as false heat. Map "
                "each frame alone (--baseline-frames 0) in a region of one smooth tissue."
            )
        return replace(shift, status=Status.SCREENED)
