"""`read` and `survey`: from paths to series."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from inbore.errors import InputError
from inbore.io.choice import choose, matching
from inbore.io.discovery import find_scans
from inbore.io.inputs import PathLike
from inbore.io.jobs import Job
from inbore.io.overrides import Overrides
from inbore.io.text import printable
from inbore.series import Series

_log = logging.getLogger("inbore")


def read(
    inputs: PathLike | Iterable[PathLike] = (),
    *,
    series: str | int | None = None,
    job: Job | None = None,
    magnitude: PathLike | None = None,
    phase: PathLike | None = None,
    axes: str | None = None,
    variable: str | None = None,
    echo_times: ArrayLike | None = None,
    field_strength: float | None = None,
    phase_sign: int | None = None,
    phase_scale: float | None = None,
    frame_times: ArrayLike | None = None,
    frame_interval: float | None = None,
    bins: int = 0,
) -> Series:
    """Read one scan from a file, a folder or a list: DICOM, NIfTI, PAR/REC, MATLAB, NumPy or MRD.

    Of several scans, it takes the one that `series` names, else the only one that suits `job`.
    `magnitude` and `phase` name a pair outright. `axes` names an array's axes in order, and
    `variable` the array. The other keywords override the headers: times are in s, the field in T
    and `phase_scale` in radians per stored unit. What the files do not say stays None, for the job
    that needs it to refuse. Whatever was left out is logged, and kept in the series' `notes`.
    `bins` is the number of spectral bins, for images of one slice that no header tells apart.
    """
    overrides = Overrides(
        echo_times,
        field_strength,
        phase_sign,
        phase_scale,
        frame_times,
        frame_interval,
        axes,
        variable,
        bins,
    )
    scans = find_scans(inputs, magnitude, phase)
    scan, notes = choose(scans if series is None else matching(scans, series), job)
    loaded = scan.load(overrides)
    loaded = replace(loaded, notes=(*notes, *loaded.notes))
    for note in loaded.notes:
        _log.warning("%s", printable(note))
    return loaded


@dataclass(frozen=True)
class Surveyed:
    name: str
    """What `series` takes."""
    label: str
    """For a file's name. It is the same whatever is chosen, and says nothing of the patient."""
    format: str
    description: str
    aside: str | None
    """Why no job takes it unasked."""
    series: Series | None
    problem: InputError | None
    """Why there is no `series`."""


def survey(
    inputs: PathLike | Iterable[PathLike] = (),
    *,
    series: str | int | None = None,
    magnitude: PathLike | None = None,
    phase: PathLike | None = None,
    **overrides: Any,
) -> Iterator[Surveyed]:
    """Read every scan in turn, with `read`'s keywords. A faulty one does not stop the rest."""
    given = Overrides(**overrides)
    scans = find_scans(inputs, magnitude, phase)
    chosen = {scan.name for scan in (scans if series is None else matching(scans, series))}
    for index, scan in enumerate(scans, 1):
        if scan.name not in chosen:
            continue
        label = f"scan{index}" if scan.number is None else f"series{scan.name.replace('/', 'n')}"
        aside = scan.outline().aside if len(chosen) > 1 else None
        found = partial(Surveyed, scan.name, label, scan.format, scan.description, aside)
        try:
            yield found(scan.load(given), None)
        except InputError as problem:
            yield found(None, problem)
