"""A breathing body, from formulae evaluated wherever its tissue has gone. It shares no code with
the package's simulator."""

from dataclasses import dataclass

import numpy as np

from inbore import Series

from scenes import RADIANS_PER_DEGREE, noise, series_of


def waves(rng, count, shortest, longest):
    """A random function of (x, y), of standard deviation 1."""
    lengths = np.exp(rng.uniform(np.log(shortest), np.log(longest), count))
    numbers = 2 * np.pi / lengths * np.exp(2j * np.pi * rng.random(count))
    phases = rng.uniform(0, 2 * np.pi, count)

    def at(x, y):
        x, y = x.astype(np.float32), y.astype(np.float32)
        parts = zip(numbers.astype(np.complex64), phases.astype(np.float32), strict=True)
        return sum(np.cos(k.real * x + k.imag * y + p) for k, p in parts) * (2 / count) ** 0.5

    return at


def cem43(celsius, times, steps=20):
    """By the trapezium rule, on temperatures interpolated between the frames on the last axis."""
    total = 0
    for index, interval in enumerate(np.diff(times)):
        between = np.linspace(celsius[..., index], celsius[..., index + 1], steps + 1)
        rates = np.where(between >= 43, 0.5, 0.25) ** (43 - between)
        total = total + np.trapezoid(rates, dx=interval / steps / 60, axis=0)
    return total


@dataclass
class Treatment:
    series: Series
    heat: np.ndarray
    """(x, y, time), on the first frame's anatomy."""
    body: np.ndarray
    baseline_frames: int

    def scores(self, result):
        """After the baseline. NaN anywhere in the body makes the errors NaN."""
        later = np.s_[..., self.baseline_frames :]
        error = (result.temperature_change[:, :, 0] - self.heat)[self.body][later]
        sigma = result.uncertainty[:, :, 0][self.body][later]
        hot = self.heat[self.body][later] > 5
        true = cem43(37 + self.heat, self.series.frame_times) >= 240
        found = result.dose_cem43[:, :, 0] >= 240
        return {
            "hot": np.sqrt(np.mean(error[hot] ** 2)) if hot.any() else 0,
            "body": np.sqrt(np.mean(error**2)),
            "dice": (2 * np.sum(true & found) + 1e-9) / (true.sum() + found.sum() + 1e-9),
            "covered": np.mean(np.abs(error) <= 2 * sigma),
            "covered_hot": np.mean((np.abs(error) <= 2 * sigma)[hot]) if hot.any() else 1,
        }


def breathing(
    seed,
    snr=25.0,
    size=96,
    coils=4,
    baseline_frames=16,
    frames=44,
    breath=5.0,
    deeper=0.2,
    deformation=0.0,
    local_field=5.0,
    peak=45.0,
    texture=0.15,
    static=0.6,
    edge=0.0,
    coils_move=False,
    sampled="points",
):
    """Lengths are in voxels, and `local_field` in °C at the deepest baseline breath.

    `sampled` is "points", for the formulae at each voxel's centre, or "fourier", for a rigid shift
    of the first frame's voxels.
    """
    rng = np.random.default_rng(seed)
    x, y = np.indices((size, size)) - (size - 1) / 2
    brightness, own_phase = waves(rng, 24, 6, 40), waves(rng, 24, 9, 60)
    bends = [waves(rng, 3, 0.8 * size, 1.6 * size) for _ in "xy"]
    focus, dome = rng.uniform(-0.1, 0.1, 2) * size, rng.uniform(-0.1, 0.1, 2) + np.array([0, 0.2])
    direction, tilt = np.exp(1j * rng.uniform(1.2, 1.9)), rng.normal(size=3)
    turns = 2 * np.pi * (np.arange(coils) / coils + rng.random())
    shim = rng.normal(size=3) * 8 / size**2

    times = np.arange(frames) * 1.0
    depth = np.sin(np.pi * times / rng.uniform(4.2, 5.6)) ** 2
    depth[baseline_frames:] *= (1 + deeper) * depth[:baseline_frames].max()
    since = np.maximum(times - baseline_frames, 0) / (frames - baseline_frames)
    course = (1 - np.exp(-4 * np.minimum(since, 0.7))) * np.exp(-3 * np.maximum(since - 0.7, 0))

    def inside(u, v):
        return (1 - np.hypot(u / 0.42, v / 0.35) / size) * 0.38 * size

    def heat(u, v, frame):
        width = size * (0.04 + 0.015 * since[frame])
        distance = np.hypot(u - focus[0], (v - focus[1]) / 1.3)
        return peak * course[frame] / course.max() * np.exp(-((distance / width) ** 2) / 2)

    def tissue(u, v, frame):
        outline = 0.5 + np.tanh(inside(u, v) / edge) / 2 if edge else inside(u, v) > 0
        warm = heat(u, v, frame)
        phase = static * own_phase(u, v) + RADIANS_PER_DEGREE * warm
        return outline * np.exp(texture * brightness(u, v) - 0.01 * warm + 1j * phase)

    def sensitivities(u, v):
        along = (u[..., None] + 1j * v[..., None]) * np.exp(-1j * turns) / size
        return np.exp(-2 * np.abs(along - 0.5) ** 2 + 1j * (turns + 3 * along.imag))

    body = inside(x, y) > (0 if sampled == "fourier" else 1.5)  # Points alias at the very edge.
    scale = np.median(np.linalg.norm(sensitivities(x, y), axis=-1)[body])
    largest = max(np.hypot(*(bend(x, y) for bend in bends))[body].max(), 1e-9)
    images = []
    for frame, s in enumerate(depth):
        shift = s * breath * direction
        u, v = x - shift.real, y - shift.imag
        u, v = (
            p - s * deformation * bend(x, y) / largest
            for p, bend in zip((u, v), bends, strict=True)
        )
        if sampled == "points":
            image = tissue(u, v, frame)
        else:
            k = np.fft.fftfreq(size)
            ramp = np.exp(-2j * np.pi * (k[:, None] * shift.real + k * shift.imag))
            image = np.fft.ifft2(np.fft.fft2(tissue(x, y, frame)) * ramp)
        near = np.exp(-((u / size - dome[0]) ** 2 + (v / size - dome[1]) ** 2) / (2 * 0.09**2))
        drift = 4 * frame / frames * (tilt[0] + (tilt[1] * x + tilt[2] * y) / size)
        field = RADIANS_PER_DEGREE * (local_field * s * near + drift)
        image = image * np.exp(1j * (field + shim[0] * x * x + shim[1] * x * y + shim[2] * y * y))
        seen = image[..., None] * sensitivities(*((u, v) if coils_move else (x, y))) / scale
        images.append(seen + noise(rng, seen.shape, snr))
    truth = np.stack([heat(x, y, frame) for frame in range(frames)], axis=-1)
    series = series_of(images, "time x y coil", frame_times=times)
    return Treatment(series, truth, body, baseline_frames)
