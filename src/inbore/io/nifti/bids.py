"""A series as BIDS-named NIfTI with sidecars."""

import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.io.nifti.writing import write_nifti
from inbore.io.scan import Source
from inbore.io.volumes import listed
from inbore.series import Series

# A list of what may go, since a sidecar can hold the patient's details under any key.
_CARRIED_OVER = """
    Manufacturer ManufacturersModelName SeriesNumber SequenceName ScanningSequence MRAcquisitionType
    RepetitionTime FlipAngle PixelBandwidth SliceThickness SpectralBinOffsets ExcitationBandwidth
    RefocusingBandwidth RFProfile Demodulation SlabGradient SlabDirection SlabCentre
    ReadoutDirection
""".split()


def write_series(series: Series, folder: Path, name: str, suffix: str = "") -> None:
    """As magnitude and phase, in radians: a file for each part, echo and coil, and its sidecar.

    Spectral bins stay together, as one file's fourth axis.
    """
    data = series.data
    if data.shape[3] == 1 and data.shape[4] == listed(series.protocol.get("SpectralBinOffsets")):
        data = data.swapaxes(3, 4)
    _, _, _, frames, echoes, coils = data.shape
    known = {key: series.protocol.get(key) for key in _CARRIED_OVER} | {
        "MagneticFieldStrength": series.field_strength,
        "PhaseSign": series.phase_sign,
        "VolumeTiming": None if series.frame_times is None else series.frame_times.tolist(),
    }
    if isinstance(series.source, Source) and series.source.start is not None:
        start = datetime.min + timedelta(seconds=series.source.start)
        known["AcquisitionTime"] = f"{start:%H:%M:%S.%f}"
    if series.frame_count > 1:
        # BIDS would take it for the time between volumes.
        known["RepetitionTimeExcitation"] = known.pop("RepetitionTime")
    for echo, coil in product(range(echoes), range(coils)):
        images = data[..., echo, coil] if frames > 1 else data[..., 0, echo, coil]
        known["EchoTime"] = None if series.echo_times is None else float(series.echo_times[echo])
        stem = name + (f"_echo-{echo + 1}" * (echoes > 1)) + (f"_coil-{coil + 1}" * (coils > 1))
        _write_part(folder / f"{stem}_part-mag{suffix}", np.abs(images), series.affine, known)
        if series.has_phase:
            phase, sidecar = np.angle(images), known | {"Units": "rad"}
            _write_part(folder / f"{stem}_part-phase{suffix}", phase, series.affine, sidecar)


def series_files(name: str, *suffixes: str) -> re.Pattern[str]:
    """All that `write_series` may write."""
    parts = r"(_echo-\d+)?(_coil-\d+)?_part-(mag|phase)"
    return re.compile(rf"{re.escape(name)}{parts}({'|'.join(suffixes)})\.(nii\.gz|json)")


def _write_part(stem: Path, values: Reals, affine: Reals | None, keys: Mapping[str, Any]) -> None:
    write_nifti(Path(f"{stem}.nii.gz"), values, affine)
    content = {key: value for key, value in keys.items() if value is not None}
    Path(f"{stem}.json").write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
