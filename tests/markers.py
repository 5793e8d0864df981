"""Marker scenes, and the paper's signal equation summed spin by spin with none of the package."""

import functools
import json
from dataclasses import replace

import numpy as np

import inbore

from real_scans import DATA

SHARED = DATA / "marker"


@functools.cache
def site(**scene):
    return inbore.simulate.biopsy(**{"anatomy": "site", "slices": 8, "air": "none"} | scene)


def shared_truth():
    return json.loads((SHARED / "truth.json").read_text("utf-8"))


def error(found, position):
    return np.linalg.norm(found.markers[0].position_ras_mm - position)


def with_keys(series, **keys):
    """None takes a key out."""
    protocol = {
        key: value for key, value in {**series.protocol, **keys}.items() if value is not None
    }
    return replace(series, protocol=protocol)


def two_bins(series):
    """The paper's two, of its four."""
    series = replace(series, data=series.data[:, :, :, :, 2:], echo_times=None)
    return with_keys(series, SpectralBinOffsets=[700, 1500])


def spin_sum(protocol, voxel, shape, places, hertz, volumes):
    """(bin, R, S, A) of spins at `places` (R, S, A), mm from the first voxel, as k-space has it."""

    def gaussian(detuning, key):
        return np.sin(np.pi / 2 * np.exp(-4 * np.log(2) * (detuning / protocol[key]) ** 2))

    images = []
    from_centre = places[:, 0] - (shape[0] - 1) / 2 * voxel[0]
    for offset in protocol["SpectralBinOffsets"]:
        detuning = (
            hertz
            + 42.577 * protocol["SlabGradient"] * from_centre * protocol["SlabDirection"][0]
            - offset
        )
        weight = gaussian(detuning, "RefocusingBandwidth")
        if protocol["RFProfile"] == "spin-echo":
            weight = weight**2 * gaussian(detuning, "ExcitationBandwidth")
        receiver = offset * (protocol["Demodulation"] == "bin")
        seen = places / voxel
        seen[:, 2] += (
            (hertz - receiver) / protocol["PixelBandwidth"] * protocol["ReadoutDirection"][1]
        )
        z, y, x = (np.sinc(np.arange(size)[:, None] - seen[:, n]) for n, size in enumerate(shape))
        images.append(np.einsum("zn,yn,xn->zyx", z * weight * volumes, y, x, optimize=True))
    return np.array(images) / np.prod(voxel)
