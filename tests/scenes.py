"""The paper's numerical phantom: a disc with a random polynomial phase and a hot spot."""

from dataclasses import dataclass

import numpy as np

from inbore import Series

ECHO_TIME, FIELD_STRENGTH = 0.02, 3.0
RADIANS_PER_DEGREE = -2 * np.pi * 42.577478 * 0.01 * ECHO_TIME * FIELD_STRENGTH
SHAPES = ("round", "long", "flat", "twin")
RADIUS = 0.95


def series_of(images, axes="x y", **known):
    known = {"echo_times": [ECHO_TIME], "field_strength": FIELD_STRENGTH, "phase_sign": 1} | known
    return Series.from_array(images, axes, **known)


def coordinates(size):
    return np.meshgrid(*[np.linspace(-1, 1, size)] * 2, indexing="ij")


def noise(rng, shape, snr):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / snr


def random_polynomial(rng, x, y, order):
    degrees = [(i, total - i) for total in range(order + 1) for i in range(total + 1)]
    return sum(1.5 * rng.normal() * x**i * y**j for i, j in degrees)


def spot_profile(u, v, area, shape="round"):
    """Peaks at 1, and is above 1% of that over `area` of the disc."""
    reach = RADIUS * np.sqrt(area)
    u, v = u / reach, v / reach
    if shape == "twin":
        return sum(0.01 ** (2 * ((u - side) ** 2 + v**2)) for side in (-0.6, 0.6))
    exponents = {"round": u**2 + v**2, "long": u**2 / 2.5 + 2.5 * v**2, "flat": (u**2 + v**2) ** 2}
    return 0.01 ** exponents[shape]


@dataclass(frozen=True)
class Disc:
    image: np.ndarray
    mask: np.ndarray
    background: np.ndarray
    """rad."""
    heat: np.ndarray
    """°C."""

    @property
    def series(self):
        return series_of(self.image)

    @property
    def unwrapped(self):
        truth = self.background + self.heat * RADIANS_PER_DEGREE
        return truth + np.angle(self.image * np.exp(-1j * truth))

    def background_error(self, result):
        """The fitted background less the true one, °C. The voxels' own noise cancels."""
        ideal = (self.unwrapped - self.background) / RADIANS_PER_DEGREE
        return ideal - result.temperature_change[:, :, 0, 0]

    def error_under_spot(self, result):
        """RMS, where the spot is above half its peak, °C. NaN if any voxel there is."""
        core = np.abs(self.heat) > np.abs(self.heat).max() / 2
        return np.sqrt(np.mean(self.background_error(result)[core & self.mask] ** 2))


def disc(
    seed, order=5, area=0.15, snr=np.inf, shape="round", offset=0.0, size=64, peak=None
) -> Disc:
    """`offset` is in radii, in a random direction. The default `peak` shifts the phase by pi."""
    rng = np.random.default_rng(seed)
    x, y = coordinates(size)
    mask = x**2 + y**2 <= RADIUS**2
    background = random_polynomial(rng, x, y, order)
    direction, turn = np.exp(2j * np.pi * rng.random(2))
    place = (x + 1j * y - offset * RADIUS * direction) * turn
    peak = np.pi / abs(RADIANS_PER_DEGREE) if peak is None else peak
    heat = peak * spot_profile(place.real, place.imag, area, shape)
    image = mask * np.exp(1j * (background + heat * RADIANS_PER_DEGREE))
    stored = (image + noise(rng, mask.shape, snr)).astype(np.complex64)
    return Disc(stored.astype(complex), mask, background, heat)


class Gel:
    """A disc with a fixed background, on which a test puts its own heat, phase and magnitude."""

    def __init__(self, seed=0, size=96, order=4):
        self.rng = np.random.default_rng(seed)
        self.x, self.y = coordinates(size)
        self.mask = self.x**2 + self.y**2 <= RADIUS**2
        self.background = random_polynomial(self.rng, self.x, self.y, order)

    def spot(self, peak=20.0, width=0.1, at=(0.25, -0.1)):
        return peak * np.exp(-(self.distance(at) ** 2) / (2 * width**2))

    def distance(self, at):
        return np.hypot(self.x - at[0], self.y - at[1])

    def dipole(self, at=(-0.45, 0.1)):
        """The phase round a gas bubble, and the magnitude that leaves the bubble out."""
        outside = self.distance(at) > 0.05
        lobes = (self.x - at[0]) ** 2 - (self.y - at[1]) ** 2
        return outside * 0.012 * lobes / np.maximum(self.distance(at), 0.05) ** 4, outside

    def image(self, heat=0.0, phase=0.0, magnitude=1.0, snr=40.0):
        clean = np.exp(1j * (self.background + phase + RADIANS_PER_DEGREE * heat))
        return magnitude * self.mask * clean + noise(self.rng, self.mask.shape, snr)

    def through_coils(self, heat=0.0, phase=0.0, count=4, snr=40.0):
        """(x, y, coil). The coils' phases cancel, so their plain sum is useless."""
        images = []
        for turn in np.arange(count) * 2 * np.pi / count:
            cos, sin = np.cos(turn), np.sin(turn)
            own = turn + 2 * (self.x * sin - self.y * cos)
            shading = np.exp(-(self.distance((cos, sin)) ** 2) / 2)
            images.append(self.image(heat, phase + own, shading, snr))
        return np.stack(images, axis=-1)


def timed(*images, **known):
    return series_of(
        np.stack(images), " ".join(["time x y", "coil" * (images[0].ndim > 2)]), **known
    )


def last_map(result):
    return result.temperature_change[:, :, 0, -1]


def rms(values):
    """NaN if any value is."""
    return float(np.sqrt(np.mean(np.square(values))))
