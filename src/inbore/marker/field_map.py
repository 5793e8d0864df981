"""The paper's comparator: a multispectral field map, thresholded."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Acquisition
from inbore.marker.magnitudes import Noise
from inbore.marker.result import Finding, Marker
from inbore.marker.views import view_of

_HERTZ_A_STEP = 10.0
_LEAST_SNR = 4.0
"""Of the bins together, above the floor. Noise alone matches any frequency."""


def thresholded(
    images: Reals, acquisition: Acquisition, noise: Noise, allowed: Mask, threshold: float
) -> Finding:
    """The centre of mass of the voxels above `threshold` Hz. `images` have their bins aligned."""
    hertz = deblurred(matched(images, acquisition, noise, allowed), acquisition)
    hertz[~allowed] = np.nan
    maps = acquisition.to_series_axes(hertz)
    if np.isnan(hertz).all():
        return Finding(verdict="indeterminate", reason="no voxel has signal.", field_map=maps)
    if not (above := hertz > threshold).any():
        return Finding(verdict="absent", field_map=maps)
    position = np.argwhere(above).mean(axis=0) * acquisition.voxel
    box = acquisition.box(position - 6, position + 6)
    view = view_of(acquisition, box, images[:, *box], None)
    marker = Marker(acquisition.to_ras(position), None, float(np.nanmax(hertz)), view)
    return Finding(verdict="present", markers=[marker], field_map=maps)


def matched(images: Reals, acquisition: Acquisition, noise: Noise, allowed: Mask) -> Reals:
    """Hz: for each voxel, the entry of a dictionary of the bins' weights that is most like it."""
    protocol = acquisition.protocol
    beyond = protocol.refocusing_bandwidth / 2
    entries = np.arange(
        min(protocol.bin_offsets) - beyond, max(protocol.bin_offsets) + beyond, _HERTZ_A_STEP
    )
    dictionary = protocol.weights(entries)
    dictionary = (dictionary / (np.linalg.norm(dictionary, axis=0) + 1e-30)).astype(np.float32)
    signal = noise.removed(images)
    has_signal = allowed & (np.linalg.norm(signal, axis=0) > _LEAST_SNR * noise.sigma)
    voxels = signal[:, has_signal].T
    best = [
        (some @ dictionary).argmax(axis=1)
        for some in np.array_split(voxels, len(voxels) // 1024 + 1)
    ]
    hertz = np.full(acquisition.shape, np.nan, np.float32)
    hertz[has_signal] = entries[np.concatenate(best)]
    return np.asarray(hertz - acquisition.slice_frequencies[:, None, None], np.float32)


def deblurred(hertz: Reals, acquisition: Acquisition) -> Reals:
    """Each value, moved back along the readout to where its spins are. The highest one stays."""
    z, y, x = np.nonzero(np.isfinite(hertz))
    values = hertz[z, y, x]
    home = (
        np.rint(x - values * acquisition.pixels_per_hertz).astype(int).clip(0, hertz.shape[2] - 1)
    )
    moved = np.full_like(hertz, np.nan)
    np.fmax.at(moved, (z, y, home), values)
    return moved
