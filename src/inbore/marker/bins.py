"""From a series to its bins' magnitudes and their protocol."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import InputError, MissingParameterError
from inbore.marker.acquisition import Acquisition
from inbore.marker.options import PRESET
from inbore.marker.protocol import KEYS, PAPER_PROTOCOL, Protocol, check_spelling
from inbore.series import Series

FROM_PRESET = f"preset {PRESET}"
MOST_VALUES = 2**27
_FIELD = "MagneticFieldStrength"
_VOXELS = 0.25, 6.0
"""mm."""
_LEAST_SHAPE = 3, 12, 12


def acquisition_of(
    series: Series, given: Mapping[str, Any] | str | None
) -> tuple[Acquisition, dict[str, str]]:
    """And the origin of each of the protocol's keys."""
    own = dict(series.protocol)
    if series.field_strength is not None:
        own[_FIELD] = series.field_strength
    layers = [(own, "the scan's sidecar or header")]
    if isinstance(given, Mapping):
        layers.append((dict(given), "option"))
    elif given:
        layers.insert(0, (dict(PAPER_PROTOCOL), FROM_PRESET))
    keys, origins = {}, {}
    for layer, origin in layers:
        check_spelling(layer)
        for key in KEYS:
            if layer.get(key) is not None:
                keys[key], origins[key] = layer[key], origin
    if series.origins.get("field_strength") == "option":
        keys[_FIELD], origins[_FIELD] = series.field_strength, "option"
    protocol = Protocol.of(keys)
    if series.field_strength and not np.isclose(
        protocol.field_strength, series.field_strength, 0.1
    ):
        raise InputError(
            f"The protocol's {_FIELD} is {protocol.field_strength:g} T, but the scan's is "
            f"{series.field_strength:g} T. Correct the protocol, or give --field-strength."
        )
    acquisition = Acquisition.of(protocol, _affine(series), series.grid_shape)
    _check_grid(acquisition)
    return acquisition, origins


def magnitudes_of(series: Series, acquisition: Acquisition) -> tuple[Reals, float, Mask]:
    """(bin, slab, phase, readout) with the coils combined, at most about 1; the scale of that;
    and the voxels that lack a value.

    Files do not say what their fourth axis is, so the bins may lie on the time or the echo axis.
    """
    frames, echoes, _ = series.data.shape[3:]
    offsets = acquisition.protocol.bin_offsets
    if min(frames, echoes) > 1 or frames * echoes != len(offsets):
        held = f"{frames} times of {echoes}" if min(frames, echoes) > 1 else frames * echoes
        raise InputError(
            f"SpectralBinOffsets lists {len(offsets)} bins, but the scan has {held} volumes. "
            "Give one offset for each volume, in order, and one scan at a time."
        )
    if len(offsets) < 2:
        raise InputError("SpectralBinOffsets lists one bin. Finding a marker takes two or more.")
    if series.data.size > MOST_VALUES:
        raise InputError(
            f"The scan has {series.data.size:,} values, and the limit is {MOST_VALUES:,}. Crop it, "
            "giving SlabCentre, or combine its coils."
        )
    values = np.abs(series.data)
    missing = ~np.isfinite(values.max(axis=(3, 4, 5)))
    values[missing] = 0
    scale = float(values.max()) or 1.0
    values /= scale
    combined = values[..., 0] if values.shape[5] == 1 else np.linalg.norm(values, axis=5)
    volumes = combined.reshape(*series.grid_shape, -1)
    return (
        np.ascontiguousarray(volumes.transpose(3, *acquisition.order)),
        scale,
        missing.transpose(acquisition.order),
    )


def _affine(series: Series) -> Reals:
    if series.affine is None or "voxel size only" in series.origins.get("affine", ""):
        raise MissingParameterError(
            "The scan has no orientation, and a marker's field depends on the direction of B0. "
            "Give DICOM, or NIfTI with an sform or qform (Python: affine=, voxels to RAS mm)."
        )
    return series.affine


def _check_grid(acquisition: Acquisition) -> None:
    if not _VOXELS[0] <= acquisition.voxel.min() <= acquisition.voxel.max() <= _VOXELS[1]:
        raise InputError(
            f"The voxels measure {acquisition.voxel.round(4).tolist()} mm. Finding a marker takes "
            f"{_VOXELS[0]:g} to {_VOXELS[1]:g} mm. Check the units of the scan's orientation."
        )
    if any(np.less(acquisition.shape, _LEAST_SHAPE)):
        raise InputError(
            "The scan has {} slices along SlabDirection, of {} x {} voxels. Finding a marker takes "
            "at least {} of {} x {}.".format(*acquisition.shape, *_LEAST_SHAPE)
        )
