"""An ablation under the dome of a liver that moves with the breath."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inbore.arrays import Complexes
from inbore.numerics.threads import serial_blas
from inbore.simulate.abdomen import Abdomen
from inbore.simulate.breathing import Breath, breath_depths
from inbore.simulate.canvas import Canvas
from inbore.simulate.imaging import Imaging
from inbore.simulate.limits import check_counts, check_numbers
from inbore.simulate.moving_tissue import KNOTS
from inbore.simulate.pennes import LIVER, Source
from inbore.simulate.scanner import FINE, Scanner
from inbore.simulate.treatment import HeatedScan, Treatment

FIELD_OF_VIEW, SLICE_SPACING = 300.0, 5.0
HEATED_SHARE = 0.55
"""Of the frames after the baseline."""
LOCAL_FIELD_WIDTH = 18.0
"""Its standard deviation about the dome, mm."""
VOID_RISES = 33.0, 38.0
"""Between which a void's signal goes, °C."""
_MOST_DEFORMATION = 15.0
"""mm. With more, tissue could fold over itself."""


@serial_blas
def liver(
    *,
    size: int = 128,
    slices: int = 1,
    coils: int = 4,
    frames: int = 80,
    baseline_frames: int = 20,
    frame_interval: float = 1.0,
    peak: float = 45.0,
    breath: float = 12.0,
    deeper: float = 0.2,
    deformation: float = 0.0,
    local_field: float = 0.05,
    drift: float = 0.05,
    void: bool = False,
    snr: float = 25.0,
    echo_time: float = 0.02,
    field_strength: float = 3.0,
    phase_sign: int = 1,
    seed: int = 0,
) -> HeatedScan:
    """A coronal abdomen that breathes through a baseline, heating by `peak` °C, and cooling.

    At the baseline's deepest breath it has shifted by `breath` mm, it departs from that shift by
    up to `deformation` voxels, and the field at the dome has changed by `local_field` ppm. The
    deepest breath after the baseline goes the share `deeper` further. `drift` is the tilted field
    change by the last frame (ppm). With `void`, what passes 75 °C loses its signal for good.
    `snr` is the body's median root sum of squares of the coils, over the noise of one real
    channel. Times are in s, the field in T.
    """
    imaging = Imaging(
        plane="coronal",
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
    check_counts(baseline_frames=(baseline_frames, 1, frames - 1), seed=(seed, 0, np.inf))
    check_numbers(
        breath=(breath, 0, 30),
        deeper=(deeper, -1, 0.5),
        deformation=(deformation, 0, _MOST_DEFORMATION / imaging.voxel),
        local_field=(local_field, -1, 1),
    )
    hardware, anatomy, aim, rhythm, motion = np.random.default_rng(seed).spawn(5)
    scanner = Scanner.random(imaging, drift, snr, hardware)
    abdomen = Abdomen.random(Canvas(imaging, KNOTS, anatomy))
    tissue = abdomen.tissue

    focus = abdomen.dome + aim.uniform([-10, -46], [15, -38])
    width, length = aim.uniform([8.5, 10.5], [9.5, 12.5])
    source = Source((*focus, 0), (width, length, width))
    heated_frames = round(HEATED_SHARE * (frames - baseline_frames))
    treatment = Treatment.reaching(peak, imaging, LIVER, [source], baseline_frames, heated_frames)

    depths = breath_depths(imaging.frame_times, baseline_frames, deeper, rhythm)
    centres = np.stack(np.broadcast_arrays(*imaging.points()))[:, tissue.body]
    moves = Breath.random(breath, deformation * imaging.voxel, tuple(centres), motion)

    def magnetisations() -> Iterator[Complexes]:
        x, y, z = imaging.points(FINE)
        along_x, along_y = np.moveaxis(moves.arriving_at(x, y).astype(np.float32), -1, 0)
        dome_x, dome_y = abdomen.dome.tolist()
        for time, depth in zip(imaging.frame_times, depths.tolist(), strict=True):
            origins = x - depth * along_x, y - depth * along_y, z
            from_dome = (origins[0] - dome_x) ** 2 + (origins[1] - dome_y) ** 2 + z**2
            field = (
                local_field * depth * np.exp(-np.minimum(from_dome / LOCAL_FIELD_WIDTH**2, 50) / 2)
            )
            spins = tissue.magnetisation(origins, treatment.rise(origins, time), field)
            if void:
                hottest = treatment.rise(origins, min(time, treatment.heating.off))
                spins *= np.interp(hottest, VOID_RISES, (1, 0))
            yield spins

    scan = treatment.with_truth(scanner.acquire(magnetisations(), tissue.body), tissue.body)
    return replace(scan, displacement_mm=np.pad(moves.path(focus, depths), [(0, 0), (0, 1)]))
