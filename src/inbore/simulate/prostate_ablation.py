"""A prostate in fat, which a directional applicator heats from the urethra."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.fatwater.spectrum import MAIN_LINE, Model
from inbore.numerics.threads import serial_blas
from inbore.physics import PRF_COEFFICIENT, hertz_per_ppm
from inbore.simulate.canvas import Canvas
from inbore.simulate.imaging import Imaging
from inbore.simulate.limits import check_counts, check_numbers
from inbore.simulate.pelvis import Pelvis
from inbore.simulate.pennes import PROSTATE, Source
from inbore.simulate.scanner import FINE, Scanner, phasor
from inbore.simulate.treatment import (
    BODY_TEMPERATURE,
    SIGNAL_LOSS,
    HeatedScan,
    Treatment,
    dose_rate,
)

FIELD_OF_VIEW, SLICE_SPACING = 180.0, 4.0
HEATED_SHARE = 0.6
"""Of the frames after the baseline."""
WATER_FROM_FAT = 3.748 - 0.01085 * BODY_TEMPERATURE
"""From fat's main line before heating, ppm."""
FAT_SIGNAL_LOSS = 0.007
"""The share of its amplitude that fat loses for each °C."""
FAT_R2STAR, COAGULATED_R2STAR = 35.0, 15.0
"""1/s: fat's, and what water's gains with dose."""
HALF_COAGULATED = 240.0
"""CEM43 minutes."""


@serial_blas
def prostate(
    *,
    size: int = 128,
    slices: int = 1,
    coils: int = 2,
    echoes: int = 8,
    frames: int = 40,
    baseline_frames: int = 5,
    frame_interval: float = 4.0,
    peak: float = 30.0,
    warming: float = 0.0,
    drift: float = 0.05,
    snr: float = 40.0,
    echo_time: float = 0.0024,
    echo_spacing: float = 0.0016,
    field_strength: float = 3.0,
    phase_sign: int = 1,
    seed: int = 0,
) -> HeatedScan:
    """A still, axial pelvis, through a baseline, heating by `peak` °C, and cooling.

    Everything also warms evenly after the baseline, by `warming` °C at the last frame. `drift` is
    the tilted field change by then (ppm). `echo_time` is the first echo's, and `snr` is the body's
    median root sum of squares of the coils at that echo, over the noise of one real channel.
    Times are in s, the field in T.
    """
    check_numbers(echo_spacing=(echo_spacing, 1e-4, 0.05))
    imaging = Imaging(
        plane="axial",
        field_of_view=FIELD_OF_VIEW,
        slice_spacing=SLICE_SPACING,
        size=size,
        slices=slices,
        frames=frames,
        frame_interval=frame_interval,
        echo_time=echo_time,
        field_strength=field_strength,
        phase_sign=phase_sign,
        coils=coils,
        echoes=echoes,
        echo_spacing=echo_spacing,
    )
    check_counts(baseline_frames=(baseline_frames, 1, frames - 1), seed=(seed, 0, np.inf))
    hardware, anatomy, aim = np.random.default_rng(seed).spawn(3)
    scanner = Scanner.random(imaging, drift, snr, hardware)
    pelvis = Pelvis.random(Canvas(imaging, FINE, anatomy))
    heated_frames = round(HEATED_SHARE * (frames - baseline_frames))
    treatment = Treatment.reaching(
        peak, imaging, PROSTATE, _beam(pelvis.urethra, aim), baseline_frames, heated_frames, warming
    )
    series = scanner.acquire(_magnetisations(pelvis, treatment), pelvis.body)
    return replace(treatment.with_truth(series, pelvis.body), fat_fraction=pelvis.fat_fraction)


def _beam(urethra: Reals, random: np.random.Generator) -> list[Source]:
    """A row of Gaussians that widen and weaken outwards, aimed away from the rectum."""
    angle = random.uniform(-0.3, np.pi + 0.3)
    direction = np.array([np.cos(angle), np.sin(angle)])
    sources = []
    for distance in (8.0, 14.0, 20.0, 26.0, 32.0):
        width = 3.2 + 0.06 * distance
        centre = urethra + distance * direction
        sources.append(Source((*centre, 0), (width, width, 6.0), np.exp(-distance / 20)))
    return sources


def _magnetisations(pelvis: Pelvis, treatment: Treatment) -> Iterator[Complexes]:
    imaging = treatment.imaging
    points = imaging.points(FINE)
    times = imaging.echo_times.astype(np.float32).reshape(-1, 1, 1, 1)
    radians = imaging.radians_per_ppm.reshape(times.shape)
    lines = Model(
        imaging.echo_times,
        hertz_per_ppm(imaging.field_strength, imaging.phase_sign),
        shift=-WATER_FROM_FAT - MAIN_LINE,
    ).fat_signal.astype(np.complex64)
    fat = pelvis.fat * phasor(radians * pelvis.field)
    fat *= lines.reshape(times.shape) * np.exp(-FAT_R2STAR * times)
    dose = np.zeros(pelvis.water.shape)
    for time in imaging.frame_times:
        rise = treatment.rise(points, time)
        dose += dose_rate(rise) * imaging.frame_interval
        coagulated = (dose / (dose + HALF_COAGULATED)).astype(np.float32)
        r2star = pelvis.water_r2star + COAGULATED_R2STAR * coagulated
        water = pelvis.water * np.exp(-SIGNAL_LOSS * rise - r2star * times)
        shift = phasor(radians * (pelvis.field + PRF_COEFFICIENT * rise))
        yield water * shift + fat * np.exp(-FAT_SIGNAL_LOSS * rise)
