"""A gel phantom that focused ultrasound heats, and that then cools, while the field drifts."""

import numpy as np

from inbore.numerics.threads import serial_blas
from inbore.physics import PRF_COEFFICIENT, radians_per_degree
from inbore.simulate.imaging import Imaging
from inbore.simulate.limits import check_counts, check_numbers
from inbore.simulate.pennes import GEL, Source
from inbore.simulate.textures import polynomial
from inbore.simulate.treatment import SIGNAL_LOSS, HeatedScan, Treatment

FIELD_OF_VIEW, GEL_RADIUS, SLICE_SPACING = 160.0, 60.0, 3.0
FOCUS = Source((12.0, -8.0, 0.0), (2.5, 5.0, 2.5))
"""The beam runs along y."""


@serial_blas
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
        has_fine_grid=False,
    )
    check_counts(seed=(seed, 0, np.inf))
    check_numbers(drift=(drift, -5, 5), snr=(snr, 0.1, np.inf))
    on, off = frames // 10, frames * 6 // 10
    treatment = Treatment.reaching(peak, imaging, GEL, [FOCUS], on + 1, off - on)

    rng = np.random.default_rng(seed)
    u, v = (along.astype(float) / GEL_RADIUS for along in imaging.points()[:2])
    gel = np.broadcast_to(u**2 + v**2 <= 1, imaging.shape[:3])
    scan = treatment.with_truth(imaging.series(np.empty(imaging.shape, np.complex64, "F")), gel)
    shading = gel * (1 - 0.15 * v)
    static = polynomial(u, v, 4, rng)
    per_degree = radians_per_degree(echo_time, field_strength, phase_sign)
    for frame in range(frames):
        heat = np.nan_to_num(scan.temperature_change[..., frame])
        drifted = drift / PRF_COEFFICIENT * frame / (frames - 1) * (1 + 0.4 * u - 0.3 * v)
        phase = static + per_degree * (heat + drifted)
        noise = rng.normal(size=(*gel.shape, 2)).view(complex)[..., 0] / snr
        image = shading * np.exp(1j * phase - SIGNAL_LOSS * heat)
        scan.series.data[..., frame, 0, 0] = 1000 * (image + noise)
    return scan
