"""Grissom et al.'s gel in a water bath, heated on a table that moves in and out (figure 7)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.numerics.threads import serial_blas
from inbore.simulate.canvas import Canvas
from inbore.simulate.imaging import Imaging
from inbore.simulate.limits import check_counts, check_numbers
from inbore.simulate.moving_tissue import KNOTS, MovingTissue
from inbore.simulate.pennes import GEL, Heating, Source
from inbore.simulate.scanner import FINE, Scanner
from inbore.simulate.treatment import HeatedScan, Treatment

FIELD_OF_VIEW, SLICE_SPACING = 256.0, 3.0
GEL_RADIUS, BATH_RADII = 60.0, (80.0, 72.0)
FOCAL_WIDTHS = 7.5, 5.0, 5.0
"""Standard deviations of the deposited power, mm. The beam runs along x, up from the table."""
HEATING_TIME, TRIPS = 50.0, 2
"""s, and the table's trips in and out in that time."""


@serial_blas
def table(
    *,
    size: int = 128,
    slices: int = 1,
    coils: int = 1,
    frames: int = 160,
    baseline_frames: int = 5,
    frame_interval: float = 0.366,
    peak: float = 20.0,
    travel: float = 75.0,
    drift: float = 0.0,
    snr: float = 40.0,
    echo_time: float = 0.0162,
    field_strength: float = 3.0,
    phase_sign: int = 1,
    seed: int = 0,
) -> HeatedScan:
    """A sagittal scan: a still baseline, 50 s of heating by `peak` °C in motion, and cooling.

    The table goes `travel` mm along y and back twice, through the magnet's static field. A scan
    that ends sooner fits the heating and both trips into the time that it has. `drift` is the
    tilted field change by the last frame (ppm), and `snr` the phantom's median root sum of squares
    of the coils, over the noise of one real channel. Times are in s, the field in T.
    """
    imaging = Imaging(
        plane="sagittal",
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
    )
    check_counts(seed=(seed, 0, np.inf))
    check_numbers(travel=(travel, 0, 90))
    hardware, filling, aim, pace = np.random.default_rng(seed).spawn(4)
    scanner = Scanner.random(imaging, drift, snr, hardware)
    centre = aim.uniform(-4, 4, 2) - [0, travel / 2]
    source = Source((*(centre + aim.uniform(-6, 6, 2)), 0), FOCAL_WIDTHS)
    heated_frames = round(HEATING_TIME / frame_interval)
    treatment = Treatment.reaching(peak, imaging, GEL, [source], baseline_frames, heated_frames)
    phantom = _phantom(Canvas(imaging, KNOTS, filling), centre)
    positions = travel * _trips(imaging.frame_times, treatment.heating, pace)

    def magnetisations() -> Iterator[Complexes]:
        x, y, z = imaging.points(FINE)
        for time, position in zip(imaging.frame_times, positions.tolist(), strict=True):
            origins = x, y - position, z
            yield phantom.magnetisation(origins, treatment.rise(origins, time))

    scan = treatment.with_truth(scanner.acquire(magnetisations(), phantom.body), phantom.body)
    return replace(scan, displacement_mm=np.outer(positions, [0, 1, 0]))


def _phantom(canvas: Canvas, centre: Reals) -> MovingTissue:
    bath = canvas.oval(centre.tolist(), BATH_RADII, 8)
    gel = canvas.oval(centre.tolist(), (GEL_RADIUS, GEL_RADIUS))
    brightness = canvas.painted(0.75, gel, 1 + 0.01 * canvas.texture(3))
    field = 0.008 * canvas.texture(14) + canvas.random.uniform(0.01, 0.03) * canvas.filled(gel)
    return MovingTissue.of(canvas, bath, brightness, field)


def _trips(times: Reals, heating: Heating, random: np.random.Generator) -> Reals:
    """From 0 to 1 and back, each leg at a pace of its own, and at rest with the power off."""
    turns = np.cumsum([0, *random.uniform(0.7, 1.3, 2 * TRIPS)])
    turns = heating.on + (heating.off - heating.on) * turns / turns[-1]
    positions = (1 - np.cos(np.pi * np.interp(times, turns, np.arange(len(turns))))) / 2
    return np.asarray(positions / (positions.max() or 1))
