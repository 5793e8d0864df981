"""A slab through one scan: its first frames make a baseline, and the rest are compared with it."""

from dataclasses import replace

import numpy as np

from inbore.errors import BackgroundModelError, RegionError
from inbore.thermometry.baseline import Baseline
from inbore.thermometry.comparison import Comparison
from inbore.thermometry.drift import since_first_frame
from inbore.thermometry.echoes import WATER
from inbore.thermometry.motion import Aligned, Anatomy
from inbore.thermometry.patch import Shift, Slab, Status
from inbore.thermometry.setup import Setup

_UNSTEADY, _FEWEST_UNSTEADY = 3.0, 9
"""°C, and voxels."""


class Subtraction:
    """The maps lie on an `earlier` baseline's anatomy, if there is one."""

    def __init__(self, setup: Setup, earlier: Anatomy | None = None) -> None:
        self._setup, self._earlier = setup, earlier
        self._baseline: Baseline | None = None
        self._comparison: Comparison | None = None
        self._why_no_baseline = ""
        self._frames_seen = self._refused = 0
        self.doubts: set[str] = set()

    @property
    def anatomy(self) -> Anatomy | None:
        return self._baseline.anatomy if self._baseline else self._earlier

    def update(self, slab: Slab) -> Shift:
        self._frames_seen += 1
        if self._frames_seen <= self._setup.options.baseline_frames:
            try:
                before = self.anatomy
                shift = _unheated(*self._add(slab))
                return replace(shift, sets_anatomy=self.anatomy is not before)
            except (RegionError, BackgroundModelError) as problem:
                self._why_no_baseline = str(problem)
                raise
        baseline = self._baseline
        if baseline is None:  # A later frame may already be hot.
            raise RegionError(f"The baseline is unusable. {self._why_no_baseline}")
        self._comparison = self._comparison or self._closed(baseline)
        slab.require_signal()
        aligned = baseline.anatomy.follow(slab)
        change = baseline.change(slab, aligned)
        shift = self._comparison.shift(change, aligned)
        return replace(shift, motion=aligned.motion, species=baseline.species_maps(change))

    def _add(self, slab: Slab) -> tuple[Baseline, Aligned]:
        slab.require_signal()
        baseline, setup = self._baseline, self._setup
        if baseline is None:
            return self._begin(slab)
        try:
            aligned = baseline.anatomy.follow(slab)
            change = baseline.change(slab, aligned)
            phase = since_first_frame(change, setup.radians_per_degree, setup.options.corrects)
        except RegionError, BackgroundModelError:
            self._refused += 1
            if baseline.frames == 1 and self._refused > 1:  # The first is the odd one out.
                return self._begin_again(slab, baseline.anatomy)
            raise
        baseline.add(change, aligned, phase)
        return baseline, aligned

    def _begin(self, slab: Slab) -> tuple[Baseline, Aligned]:
        anatomy = self._earlier or Anatomy(slab, self._setup.options.corrects)
        aligned = anatomy.unmoved(slab)
        if self._earlier:
            try:
                aligned = anatomy.follow(slab)
            except BackgroundModelError:
                self.doubts.add(
                    "A new baseline does not match the first frame's anatomy, and was taken as it "
                    "lay. If the patient moved, the dose from before it and after it is misaligned."
                )
        self._baseline, self._refused = Baseline(slab, aligned, anatomy, self._setup), 0
        if self._earlier:
            self._baseline.renew_anatomy()
        return self._baseline, aligned

    def _begin_again(self, slab: Slab, anatomy: Anatomy) -> tuple[Baseline, Aligned]:
        doubt = "A baseline's first frame disagreed with the next two, and was left out."
        if self._earlier is None:
            try:
                anatomy.follow(slab)
                self._earlier = anatomy
            except BackgroundModelError:
                doubt += f" The maps lie on the anatomy of frame {self._frames_seen - 1}."
        self.doubts.add(doubt)
        return self._begin(slab)

    def _closed(self, baseline: Baseline) -> Comparison:
        trend, per_degree = np.abs(baseline.close().trend[WATER]), self._setup.radians_per_degree
        unsteady = (trend > _UNSTEADY * abs(per_degree)) & (trend * baseline.snr > 4)
        if self._setup.options.corrects and np.count_nonzero(unsteady) >= _FEWEST_UNSTEADY:
            self.doubts.add(
                f"Some tissue changed steadily by over {_UNSTEADY:g} °C during the baseline. If "
                "heating had begun, the maps read low: give fewer --baseline-frames."
            )
        return Comparison(baseline, self._setup.options, per_degree)


def _unheated(baseline: Baseline, aligned: Aligned) -> Shift:
    """A baseline frame reads zero by definition."""
    snr = baseline.less_fat_mask(baseline.snr)
    return Shift(
        baseline.anatomy.box,
        np.zeros(snr.shape),
        snr > 0,
        Status.BASELINE,
        1 / np.maximum(snr, np.float32(1)) ** 2,
        motion=aligned.motion,
        species=baseline.species_maps(None),
    )
