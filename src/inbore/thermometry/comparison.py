"""From a frame's change since the baseline to its heat: less the field, unwrapped, and checked."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import BackgroundModelError, RegionError
from inbore.numerics.cells import share
from inbore.numerics.chaos import without_chaos
from inbore.numerics.noise import median
from inbore.numerics.phase import wrap
from inbore.thermometry.auto import screen
from inbore.thermometry.background import Background
from inbore.thermometry.baseline import Baseline, Change
from inbore.thermometry.drift import MOST_TRUSTED_MISFIT, Drift
from inbore.thermometry.echoes import FAT, WATER
from inbore.thermometry.history import History
from inbore.thermometry.motion import Aligned
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Shift, Status
from inbore.thermometry.screening import Rules
from inbore.thermometry.uncertainty import misplacement, variance

_FEW_VOXELS, _MANY_VOXELS = 0.002, 0.1
"""Shares of the tissue."""
_HOT = 2.0
"""°C."""


class Comparison:
    def __init__(self, baseline: Baseline, options: Options, radians_per_degree: float) -> None:
        self._baseline, self._options, self._per_degree = baseline, options, radians_per_degree
        self._drift = Drift(baseline, options, radians_per_degree)
        self._history = History(baseline.water.shape, radians_per_degree)

    def shift(self, change: Change, aligned: Aligned) -> Shift:
        if not change.snr[WATER].any():
            raise RegionError(
                "No water stands clear of the noise in both this frame and the baseline."
            )
        return self._corrected(change, aligned) if self._options.corrects else self._plain(change)

    def _plain(self, change: Change) -> Shift:
        shift, snr = wrap(change.phase[WATER]), self._baseline.less_fat_mask(change.snr[WATER])
        ambiguous = None
        if self._options.unwrap:
            coherent = without_chaos(shift, snr) > 0
            shift, ambiguous = self._history.follow(shift, snr)
            if share(coherent, snr > 0) > 0.5:
                self._history.record(shift, coherent, ambiguous)
        box, errors = self._baseline.anatomy.box, variance(shift, snr, 0.0)
        return Shift(
            box, shift, snr > 0, Status.SUBTRACTED, errors, lost=change.lost, ambiguous=ambiguous
        )

    def _corrected(self, change: Change, aligned: Aligned) -> Shift:
        baseline, history, one_degree = self._baseline, self._history, abs(self._per_degree)
        field, status = self._drift.field(
            change, aligned.motion > 0, history.hot(_HOT * one_degree)
        )
        shift, errors = change.phase[WATER] - field.phase, field.variance
        offered = baseline.less_fat_mask(change.snr[WATER])
        if change.reading.coupling is not None and len(change.phase) > FAT:
            # The fat's true phase is known now, and with it part of the error in the water's.
            coupling = change.reading.coupling * (change.snr[FAT] > 0)
            shift -= coupling * (change.phase[FAT] - field.phase)
            errors = (1 - coupling) ** 2 * errors
            blur = np.sqrt(1 + (offered * (1 - coupling)) ** 2 * field.noise, dtype=np.float32)
            offered = offered / blur
        snr = without_chaos(shift, offered)
        measured, ambiguous = snr > 0, np.zeros(snr.shape, bool)
        if not change.reading.is_unwrapped:
            shift, ambiguous = history.follow(shift, snr)
        if status is Status.REFERENCELESS and history.has_collapsed(shift, snr, _HOT * one_degree):
            raise BackgroundModelError(
                "The object has moved beyond its baseline, and the fit to the new field takes "
                "much of the heat with it. Take a new baseline, or give --baseline-frames that "
                "span a few breaths."
            )
        doubtful, status = self._screened(shift, snr, field.background, status)

        # Only a frame that has passed every check guides the next.
        erratic = history.erratic(shift, snr)
        doubtful |= erratic
        good = measured & ~doubtful
        history.record(shift, good, ambiguous)
        baseline.guide(change, shift, good, field.phase)

        errors = errors + variance(shift, snr, field.background.misfit * one_degree)
        errors += change.prediction.scatter[WATER]
        if aligned.is_deformed:
            errors += misplacement(shift, measured)
        return Shift(
            baseline.anatomy.box,
            shift,
            measured,
            status,
            errors,
            field.background.order,
            doubtful,
            lost=baseline.less_fat_mask(change.lost) | ((offered > 0) & ~measured),
            ambiguous=ambiguous,
            erratic=erratic,
        )

    def _screened(
        self, shift: Reals, snr: Reals, background: Background, status: Status
    ) -> tuple[Mask, Status]:
        if status is Status.FAT_REFERENCED:  # Even warming is real now, and is no hill.
            level = median(shift[snr > 0][::5])
            return screen(shift - level, snr, background, self._per_degree, Rules.FAT), status
        is_rough = background.misfit > MOST_TRUSTED_MISFIT
        rules = Rules.ONE_FRAME if is_rough else Rules.BASELINE
        doubtful = screen(shift, snr, background, self._per_degree, rules)
        blanked = share(doubtful, snr > 0)
        if status is Status.SUBTRACTED:
            return doubtful, Status.SCREENED if is_rough or blanked > _FEW_VOXELS else status
        if is_rough or blanked > _MANY_VOXELS:
            raise BackgroundModelError(
                "The object has moved beyond its baseline, and no smooth field explains the "
                "change, which would read as false heat. Give --baseline-frames that span a few "
                "breaths, or a region of one smooth tissue."
            )
        return doubtful, status
