"""Options that several commands take, and their parsing."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inbore.errors import InputError

if TYPE_CHECKING:
    from inbore.regions import Region
    from inbore.series import Series

VOXELS, MM = "X,Y[,Z],RADIUS", "R,A,S,RADIUS"
Output = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="Folder to write in.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Dicom = Annotated[
    bool, typer.Option("--dicom", help="Also write the maps as DICOM, in the scan's own study.")
]
_LIVE_LIBRARIES = "filelock ismrmrd pyigtl pynetdicom starlette uvicorn watchfiles".split()


def require_live() -> None:
    if missing := [name for name in _LIVE_LIBRARIES if not find_spec(name)]:
        raise InputError(
            f"Live monitoring needs {', '.join(missing)}. In your clone of inbore, run "
            'pip install ".[live]".'
        )


def numbers(text: str, option: str) -> list[float]:
    try:
        return [float(item) for item in text.strip("()[] ").replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} takes numbers separated by commas, not {text!r}.") from None


def protocol_keys(path: str | Path | None) -> dict[str, Any] | None:
    from inbore.io.sidecar import load_sidecars

    if path is not None and not Path(path).is_file():
        raise InputError(f"--protocol names no file: {path}. Give a JSON file of the scan's keys.")
    return None if path is None else load_sidecars([Path(path)])


def region(
    series: Series | None, option: str, file: Path | None, voxels: str | None, mm: str | None
) -> Region | None:
    """From whichever of `option`, `option`-voxels and `option`-mm was given.

    With no `series` yet, a small disc stands in for a file's mask.
    """
    from inbore.io import read_mask
    from inbore.regions import VoxelBall, WorldBall

    if sum(form is not None for form in (file, voxels, mm)) > 1:
        raise InputError(f"Give only one of {option}, {option}-voxels and {option}-mm.")
    for text, suffix, ball, counts, form in (
        (voxels, "voxels", VoxelBall, (3, 4), "X,Y,RADIUS or X,Y,Z,RADIUS"),
        (mm, "mm", WorldBall, (4,), "R,A,S,RADIUS"),
    ):
        if text is not None:
            values = numbers(text, f"{option}-{suffix}")
            if len(values) not in counts:
                raise InputError(f"{option}-{suffix} takes {form}, not {text!r}.")
            return ball(values[:-1], values[-1])
    if file is None:
        return None
    return VoxelBall((0, 0), 1) if series is None else read_mask(file, series)
