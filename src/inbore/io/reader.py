"""`read`, `read_treatment` and `survey`: from paths to series."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from inbore.errors import InputError
from inbore.io.choice import SeveralScansError, Wanted, choose, matching
from inbore.io.discovery import find_scans
from inbore.io.inputs import PathLike, as_paths, is_run
from inbore.io.jobs import Job
from inbore.io.loading import OpenScan
from inbore.io.overrides import Overrides
from inbore.io.scan import Scan
from inbore.io.text import printable
from inbore.series import Recording, Series

_log = logging.getLogger("inbore")


def read(
    inputs: PathLike | Iterable[PathLike] = (),
    *,
    series: Wanted | None = None,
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
    scans = matching(find_scans(inputs, magnitude, phase), series)
    try:
        scan, notes = choose(scans, job)
    except SeveralScansError as error:
        if job not in (None, "thermometry") or not _treatments(scans, overrides):
            raise
        raise SeveralScansError(
            f"{error}\nTo take the scans of one treatment together, use inbore.read_treatment."
        ) from None
    loaded = scan.open(overrides).whole()
    loaded = replace(loaded, notes=(*notes, *loaded.notes))
    _report(loaded.notes)
    return loaded


def read_treatment(
    inputs: PathLike | Iterable[PathLike] = (),
    *,
    series: Wanted | None = None,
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
) -> list[Recording]:
    """The thermometry scans of one treatment, in order of acquisition. There may be just one.

    Scans are one treatment if they share patient, study, frame of reference, grid and day. Frame
    times are in s from the first scan's first frame; a scan that no clock places keeps its own.
    The keywords are `read`'s and hold for each scan, and `series` may name several. Of a live
    monitor's run folder, it takes the latest record, with the user's new baselines.

    The pixels are checked here, and loaded again a few frames at a time whenever they are asked
    for, so a scan need not fit in memory. Its files must stay where they are.
    """
    from inbore.io.treatment.recordings import recordings_of

    overrides = Overrides(
        echo_times,
        field_strength,
        phase_sign,
        phase_scale,
        frame_times,
        frame_interval,
        axes,
        variable,
    )
    paths = as_paths(inputs)
    if len(paths) == 1 and is_run(paths[0]) and series is magnitude is phase is None:
        from inbore.io.run.records import latest_recordings

        recordings = latest_recordings(paths[0], overrides)
    else:
        scans = matching(find_scans(paths, magnitude, phase), series)
        recordings = recordings_of(scans, overrides, are_named=series is not None)
    _report(dict.fromkeys(note for recording in recordings for note in recording.header.notes))
    return [*recordings]


def _treatments(scans: list[Scan], overrides: Overrides) -> list[list[str]]:
    from inbore.io.treatment.recordings import treatments_among  # It loads nibabel.

    return treatments_among(scans, overrides)


def _report(notes: Iterable[str]) -> None:
    for note in notes:
        _log.warning("%s", printable(note))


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
    series: Wanted | None = None,
    magnitude: PathLike | None = None,
    phase: PathLike | None = None,
    **overrides: Any,
) -> Iterator[Surveyed]:
    """Read every scan in turn, with `read`'s keywords. A faulty one does not stop the rest."""
    scans = find_scans(inputs, magnitude, phase)
    yield from _surveyed(scans, matching(scans, series), Overrides(**overrides), OpenScan.whole)


def overview(
    inputs: PathLike | Iterable[PathLike] = (),
    *,
    series: Wanted | None = None,
    magnitude: PathLike | None = None,
    phase: PathLike | None = None,
    **overrides: Any,
) -> tuple[list[Surveyed], list[list[str]]]:
    """As `survey`, with placeholders for the data; and the names of each treatment's scans."""
    scans, given = find_scans(inputs, magnitude, phase), Overrides(**overrides)
    chosen = matching(scans, series)
    found = _surveyed(scans, chosen, given, lambda opened: opened.streamed().header)
    return list(found), _treatments(chosen, given)


def _surveyed(
    scans: list[Scan], chosen: list[Scan], overrides: Overrides, load: Callable[[OpenScan], Series]
) -> Iterator[Surveyed]:
    names = {scan.name for scan in chosen}
    for index, scan in enumerate(scans, 1):
        if scan.name not in names:
            continue
        label = f"scan{index}" if scan.number is None else f"series{scan.name.replace('/', 'n')}"
        aside = scan.outline().aside if len(chosen) > 1 else None
        found = partial(Surveyed, scan.name, label, scan.format, scan.description, aside)
        try:
            yield found(load(scan.open(overrides)), None)
        except InputError as problem:
            yield found(None, problem)
