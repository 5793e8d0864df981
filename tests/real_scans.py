"""The real scans under INBORE_TEST_DATA, which are not part of the repository."""

import os
from pathlib import Path

import hlsvdpropy
import numpy as np
from scipy.io import loadmat

from inbore import Series, read
from inbore.fatwater import steiglitz_mcbride

from scenes import RADIANS_PER_DEGREE, series_of

DATA = Path(os.environ.get("INBORE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
COOLING_TUBE = DATA / "thermometry" / "cooling_tube"
LIVER = np.s_[90:125, 65:105]
BOTTLES = np.s_[25:50, 55:80], np.s_[68:92, 20:44], np.s_[75:99, 80:104]
"""Of the 16-echo phantom. The first holds fat."""


def gaussian(shape, centre, width, peak=15.0):
    x, y = np.indices(shape[:2])
    return peak * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * width**2))


def tube_means(temperature, centre):
    """In slice 3, within 11 voxels, for the two frames after the baseline."""
    inside = gaussian(temperature.shape, centre, 11, 1) >= np.exp(-0.5)
    return np.nanmean(temperature[inside, 3, 1:], axis=0)


def head(heat=0.0) -> Series:
    """Eight coils. The file has no timing, so it is taken as 3 T and 20 ms."""
    coils = loadmat(DATA / "thermometry" / "head_8coil.mat")["data"]
    return series_of(
        coils * np.exp(1j * RADIANS_PER_DEGREE * np.asarray(heat)[..., None]), "x y coil"
    )


def liver(echo) -> Series:
    scan = loadmat(DATA / "fatwater" / "liver_12echo_bipolar.mat", squeeze_me=True)
    known = {"echo_times": [scan["te"][echo]], "field_strength": float(scan["Tesla"])}
    return series_of(scan["data"][..., echo], **known)


def dixon(name, **known) -> Series:
    """The multi-echo scan whose file's name holds `name`."""
    [path] = (DATA / "fatwater").glob(f"*{name}*.mat")
    return read(path, **known)


def challenge_score(case, fat_fraction):
    """The percentage of the ISMRM 2012 case's mask within 0.1 of its reference."""
    path = DATA / "fatwater" / f"ismrm2012_case{case}.mat"
    stored = loadmat(path, simplify_cells=True)["imDataParams"]
    error = np.abs(np.squeeze(fat_fraction) - stored["ref"])
    return 100 * np.mean(error[stored["eval_mask"] > 0] < 0.1)


def against_hlsvdpropy():
    """Two poles in the bottle of fat and water, on the odd echoes, whose readouts run one way.

    Returns the differences in frequency (Hz) and the ratios of amplitude, as (voxel, line).
    """
    series = dixon("phantom")
    times = series.echo_times[::2]
    voxels = series.data[BOTTLES[0]][..., ::2, 0].reshape(-1, len(times)).astype(complex)
    ours, spacing = steiglitz_mcbride(voxels, times), np.diff(times).mean()
    first_echo = np.abs(ours.amplitude) * np.exp(-times[0] / ours.t2star)
    theirs = np.array([hlsvdpropy.hlsvd(voxel, 2, 1000 * spacing)[2:5] for voxel in voxels])
    turns = (ours.frequency[..., None] - 1000 * theirs[:, None, 0]) * spacing
    differences = np.abs(turns - np.rint(turns)) / spacing
    amplitudes = np.take_along_axis(theirs[:, 2], differences.argmin(axis=-1), axis=1)
    return differences.min(axis=-1), first_echo / amplitudes
