"""The real scans under INBORE_TEST_DATA, which are not part of the repository."""

import os
import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from inbore import Series, read
from inbore.fatwater import steiglitz_mcbride

from scenes import RADIANS_PER_DEGREE, noise, series_of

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


def load_hlsvdpropy():
    """Its functions by name, since its `__init__` needs pkg_resources, which no longer exists."""
    return runpy.run_path(str(Path(find_spec("hlsvdpropy").origin).with_name("hlsvd.py")))


def against_hlsvdpropy():
    """Two poles in the bottle of fat and water, on the odd echoes, whose readouts run one way.

    Returns the differences in frequency (Hz) and the ratios of amplitude, as (voxel, line).
    """
    series = dixon("phantom")
    times = series.echo_times[::2]
    voxels = series.data[BOTTLES[0]][..., ::2, 0].reshape(-1, len(times)).astype(complex)
    ours, spacing = steiglitz_mcbride(voxels, times), np.diff(times).mean()
    first_echo = np.abs(ours.amplitude) * np.exp(-times[0] / ours.t2star)
    hlsvd = load_hlsvdpropy()["hlsvd"]
    theirs = np.array([hlsvd(voxel, 2, 1000 * spacing)[2:5] for voxel in voxels])
    turns = (ours.frequency[..., None] - 1000 * theirs[:, None, 0]) * spacing
    differences = np.abs(turns - np.rint(turns)) / spacing
    amplitudes = np.take_along_axis(theirs[:, 2], differences.argmin(axis=-1), axis=1)
    return differences.min(axis=-1), first_echo / amplitudes


def with_heat(series, heat, frames=4, voxels=0.0, drift=0.05, seed=0):
    """A real frame as a timed series that heats, drifts (ppm) and sways along x, with new noise.

    The whole signal is turned, so `heat` (x, y) belongs in tissue with little fat.
    """
    rng, first = np.random.default_rng(seed), series.data[:, :, 0, 0].astype(complex)
    per_ppm = 2 * np.pi * 42.577478 * series.field_strength * series.phase_sign * series.echo_times
    tilt = 1 + np.linspace(-0.3, 0.3, len(first))[:, None]
    sigma = np.percentile(np.abs(first[:, :, 0]), 90) / 60
    images = []
    for course in np.linspace(0, 1, frames):
        ppm = course * (drift * tilt - 0.01 * heat)
        image = first * np.exp(1j * ppm[..., None, None] * per_ppm[:, None])
        ramp = np.exp(-2j * np.pi * np.fft.fftfreq(len(first)) * voxels * course)
        image = np.fft.ifft(np.fft.fft(image, axis=0) * ramp[:, None, None, None], axis=0)
        images.append(image + noise(rng, image.shape, 1 / sigma))
    known = {name: getattr(series, name) for name in ("echo_times", "field_strength", "phase_sign")}
    return Series.from_array(
        images, "time x y echo coil", frame_times=10.0 * np.arange(frames), **known
    )


def injection_sites():
    """Each real scan, and a place in it with little fat."""
    return {
        "liver": (dixon("liver", phase_sign=1), (107, 85)),
        "head": (head(), (128, 128)),
        "16 echoes": (dixon("phantom", phase_sign=1), (80, 32)),
    }
