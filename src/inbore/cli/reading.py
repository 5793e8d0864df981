"""The options that say what to read, which every command that takes a scan shares."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import inbore
from inbore.cli.groups import OptionGroup, with_groups
from inbore.cli.shared import numbers
from inbore.errors import InputError

if TYPE_CHECKING:
    from inbore.io.jobs import Job


# fmt: off
@dataclass(frozen=True)
class _Inputs(OptionGroup):
    inputs: Annotated[list[Path] | None, Argument(
        metavar="INPUT...", show_default=False,
        help="Folders, zips or files: DICOM, NIfTI, PAR/REC, MATLAB, NumPy or MRD.")] = None
    series: Annotated[str | None, Option(
        metavar="NAME[,NAME...]",
        help="Which scans: their numbers, or part of their names or descriptions."
    )] = None
    magnitude: Annotated[Path | None, Option(
        metavar="PATH", help="With --phase, in place of INPUT: a pair, however named.")] = None
    phase: Annotated[Path | None, Option(metavar="PATH", help="The pair's phase.")] = None


@dataclass(frozen=True)
class Arrays(OptionGroup):
    axes: Annotated[str | None, Option(
        metavar='"x y ..."', help="An array's axes, in order, from: x y z time echo coil.")] = None
    variable: Annotated[str | None, Option(
        metavar="NAME", help="The array in a .mat or .npz file. [default: the complex one]")] = None


@dataclass(frozen=True)
class Stated(OptionGroup):
    """What the user says of a scan, which counts for more than its headers."""

    te_ms: Annotated[str | None, Option(
        metavar="MS[,MS...]", help="Echo times, ms. [default: the header's]")] = None
    field_strength: Annotated[float | None, Option(
        help="Main field, T. [default: the header's]")] = None
    phase_sign: Annotated[int | None, Option(
        metavar="+1|-1",
        help="+1 if heating lowers the phase. [default: the sidecar's, else the vendor's]")] = None
    phase_scale: Annotated[float | None, Option(
        help="Radians per stored unit. [default: the header's, else the range]")] = None
    frame_interval: Annotated[float | None, Option(
        help="Time between frames, s. [default: the header's times]")] = None

    def keywords(self) -> dict[str, Any]:
        keywords = dict(vars(self))
        if (te_ms := keywords.pop("te_ms")) is not None:
            keywords["echo_times"] = [time / 1000 for time in numbers(te_ms, "--te-ms")]
        return keywords
# fmt: on


@dataclass(frozen=True)
class Reading(Stated, Arrays, _Inputs):
    def keywords(self) -> dict[str, Any]:
        """For `inbore.read`."""
        if not (self.inputs or self.magnitude or self.phase):
            raise InputError("Name the scan's folder or files, or give --magnitude and --phase.")
        return super().keywords() | {"inputs": self.inputs or ()}


def read_for(job: Job, reading: Reading, dicom: bool, bins: int = 0) -> inbore.Series:
    """If the maps are wanted as DICOM and cannot be, it says so before any long work."""
    series = inbore.read(job=job, bins=bins, **reading.keywords())
    if dicom:
        _require_study(series)
    return series


def read_treatment_for(reading: Reading, dicom: bool) -> list[inbore.Recording]:
    """As `read_for`, for thermometry."""
    recordings = inbore.read_treatment(**reading.keywords())
    if dicom:
        _require_study(recordings[0].frame(0))
    return recordings


def _require_study(series: inbore.Series) -> None:
    from inbore.io.dicom.maps import study_of

    study_of(series.source)


def reads_scans(command: Callable[..., None]) -> Callable[..., None]:
    """For a command whose first argument is a `Reading`."""
    return with_groups(command, after=2)
