"""The real scans under INBORE_TEST_DATA, which are not part of the repository."""

import os
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from inbore import Series

from scenes import RADIANS_PER_DEGREE, series_of

DATA = Path(os.environ.get("INBORE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
COOLING_TUBE = DATA / "thermometry" / "cooling_tube"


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
