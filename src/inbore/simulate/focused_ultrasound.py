"""A gel phantom that focused ultrasound heats, and that then cools, while the field drifts."""

from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.physics import PRF_COEFFICIENT, radians_per_degree
from inbore.series import Series

FIELD_OF_VIEW, GEL_RADIUS, SLICE_THICKNESS = 160.0, 60.0, 3.0
FOCUS = (12.0, -8.0, 0.0)
FOCAL_WIDTHS = (2.5, 5.0, 2.5)
"""Standard deviations of the deposited power, mm. The beam runs along y."""
DIFFUSIVITY = 0.14
"""Of heat in water, mm²/s."""
SIGNAL_LOSS = 0.01
"""The share of its magnitude that a voxel loses for each °C."""
MOST_VOXELS = 2**27


@dataclass(frozen=True, eq=False)
class HeatedScan:
    series: Series
    temperature_change: Reals
    """The truth, (x, y, z, time), °C; NaN outside the gel."""


def hifu(
    *,
    size: int = 128,
    slices: int = 1,
    frames: int = 30,
    frame_interval: float = 2.0,
    peak: float = 25.0,
    drift: float = 0.03,
    snr: float = 40.0,
    echo_time: float = 0.016,
    field_strength: float = 3.0,
    phase_sign: int = 1,
    seed: int = 0,
) -> HeatedScan:
    """Simulate one sonication: on after a tenth of the frames, and off after six tenths.

    `peak` is the greatest rise (°C), `drift` the tilted field change by the last frame (ppm), and
    `snr` the gel's magnitude over the noise of one real channel. Times are in s, the field in T.
    """
    sound = size >= 16 and slices >= 1 and frames >= 2 and snr > 0 and seed >= 0
    if not (
        sound and np.isfinite([peak, drift]).all() and size**2 * slices * frames <= MOST_VOXELS
    ):
        raise InputError(
            "Simulate a size of 16 or more, at least 1 slice and 2 frames, a positive SNR, a "
            f"finite peak and drift, a seed from 0, and at most {MOST_VOXELS:,} voxels in all."
        )
    spacing = np.array([FIELD_OF_VIEW / size, FIELD_OF_VIEW / size, SLICE_THICKNESS])
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -spacing * (size // 2, size // 2, slices // 2)
    series = Series(
        np.zeros((size, size, slices, frames, 1, 1), np.complex64, order="F"),
        np.array([echo_time]),
        field_strength,
        phase_sign,
        np.arange(frames) * frame_interval,
        affine,
    )
    x, y, z = (
        index * step + corner
        for index, step, corner in zip(
            np.indices(series.grid_shape, sparse=True), spacing, affine[:3, 3], strict=True
        )
    )
    heat = _sonication((x, y, z), frames, frame_interval)
    heat *= peak / heat.max()

    rng = np.random.default_rng(seed)
    u, v = x / GEL_RADIUS, y / GEL_RADIUS
    gel = np.broadcast_to(u**2 + v**2 <= 1, series.grid_shape)
    shading = gel * (1 - 0.15 * v)
    static = sum(rng.normal() * u**i * v**j for i in range(5) for j in range(5 - i))
    per_degree = radians_per_degree(echo_time, field_strength, phase_sign)
    for frame in range(frames):
        drifted = drift / PRF_COEFFICIENT * frame / (frames - 1) * (1 + 0.4 * u - 0.3 * v)
        phase = static + per_degree * (heat[..., frame] + drifted)
        noise = rng.normal(size=(*gel.shape, 2)).view(complex)[..., 0] / snr
        image = shading * np.exp(1j * phase - SIGNAL_LOSS * heat[..., frame])
        series.data[..., frame, 0, 0] = 1000 * (image + noise)
    heat[~gel] = np.nan
    known = ("echo_times", "field_strength", "phase_sign", "frame_times", "affine")
    return HeatedScan(replace(series, origins=dict.fromkeys(known, "simulation")), heat)


def _sonication(position: tuple[Reals, ...], frames: int, frame_interval: float) -> Reals:
    """The heat equation's solution, to a factor: a sum of Gaussians that widen with their age."""
    first, last = frames // 10, max(frames // 10 + 1, frames * 6 // 10)
    pulses_per_frame = 4
    ages = (np.arange(frames * pulses_per_frame) + 0.5) * frame_interval / pulses_per_frame
    profiles = []
    for place, focus, width in zip(position, FOCUS, FOCAL_WIDTHS, strict=True):
        variance = width**2 + 2 * DIFFUSIVITY * ages
        offsets = place.reshape(-1, 1) - focus
        profiles.append(np.exp(-(offsets**2) / (2 * variance)) / np.sqrt(variance))
    # What one frame of power leaves after each number of frames, summed up to that number.
    grouped = [profile.reshape(len(profile), frames, pulses_per_frame) for profile in profiles]
    since_on = np.einsum("xtp,ytp,ztp->xyzt", *grouped).cumsum(axis=-1)
    heat = np.zeros(since_on.shape, np.float32)
    heat[..., first + 1 :] += since_on[..., : frames - first - 1]
    heat[..., last + 1 :] -= since_on[..., : frames - last - 1]
    return heat
