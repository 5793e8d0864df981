"""Thermometry one frame at a time."""

import os
from typing import Any, Literal

from inbore.errors import InputError
from inbore.series import Series, require_series
from inbore.thermometry.dose import Dose
from inbore.thermometry.frame_maps import FrameMaps
from inbore.thermometry.options import Options
from inbore.thermometry.result import Thermometry
from inbore.thermometry.scan_run import ScanRun
from inbore.thermometry.treatment import Treatment

Keep = bool | str | os.PathLike[str]


class Thermometer:
    """Turns frames into temperature maps as they arrive. The keywords are those of `Options`.

    Its memory does not grow, unless it is told to `keep_maps` for the result: True keeps every
    frame's in memory, and a folder keeps them in a temporary file there.
    """

    def __init__(self, *, keep_maps: Keep = False, **options: Any) -> None:
        self._options, self._keep = Options.of(**options), keep_maps
        self._run: ScanRun | None = None
        self._treatment: Treatment | None = None
        self._next: Literal["frame", "baseline", "scan"] = "frame"

    def update(self, frame: Series) -> FrameMaps:
        """Map a series of one time point. A frame that cannot be mapped is NaN, and says why."""
        require_series(frame)
        run, is_new_scan = self._run, self._next == "scan"
        if run:
            run.setup.check_matches(frame, is_new_scan)
        if run is None or self._next != "frame":
            run = ScanRun(frame, self._options, run)
            run.setup.check_matches(frame)
        treatment = self._treatment or Treatment(run.setup, self._keep)
        time = treatment.time_of(frame, is_new_scan)
        if run is not self._run:
            treatment.begin(run, is_new_scan or self._run is None)
        self._run, self._treatment, self._next = run, treatment, "frame"
        return treatment.add(*run.update(frame), time, frame)

    def new_baseline(self) -> None:
        """Take the next frames as a baseline. The dose, and the heat reached so far, are kept."""
        if self._next == "frame" and self._options.unheated_frames:
            self._next = "baseline"

    def new_scan(self) -> None:
        """The next frame begins another scan of the treatment, on the same grid, after a pause.

        It takes a fresh baseline, at body temperature. The dose is kept.
        """
        self._next = "scan"

    def dose(self) -> Dose | None:
        """So far. None if the frames have no times."""
        return self._started().dose()

    def result(self) -> Thermometry:
        """The dose, the peak and the curves so far, and the maps if they were kept."""
        return self._started().result()

    def _started(self) -> Treatment:
        if self._treatment is None:
            raise InputError("There is no result before the first frame. Call update first.")
        return self._treatment
