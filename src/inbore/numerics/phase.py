"""Angles of, and rotations by, whole images, in loops that vectorise. Good to 1e-6 rad."""

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.numerics.jit import kernel

TURN = 2 * np.pi

# Near-minimax in u^2, highest power first: atan(u) / u on [0, 1], and sin(u) / u and cos(u) on
# [0, pi / 2].
_ARCTAN = tuple(
    np.polynomial.Chebyshev.interpolate(lambda s: np.arctan(s**0.5) / s**0.5, 7, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .astype(np.float32)
)
_SINE, _COSINE = (
    tuple(
        np.polynomial.Chebyshev.interpolate(function, 4, (0, np.pi**2 / 4))
        .convert(kind=np.polynomial.Polynomial)
        .coef[::-1]
        .astype(np.float32)
    )
    for function in (lambda s: np.sin(s**0.5) / s**0.5, lambda s: np.cos(s**0.5))
)


def wrap(phase: Reals) -> Reals:
    """Into [-pi, pi]."""
    return np.asarray(phase - TURN * np.rint(phase / TURN))


@kernel
def _horner(coefficients: tuple[np.float32, ...], square: np.float32) -> np.float32:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * square + coefficient
    return total


@kernel
def angle(image: Complexes) -> Reals:
    """Of a C-contiguous complex64 array, as float64. Zero has angle 0."""
    angles = np.empty(image.size)
    values = image.ravel()
    for i in range(len(values)):
        x, y = values[i].real, values[i].imag
        ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), np.float32(1e-37))
        turned = ratio * _horner(_ARCTAN, ratio * ratio)
        turned = np.float32(np.pi / 2) - turned if abs(y) > abs(x) else turned
        turned = np.float32(np.pi) - turned if x < 0 else turned
        angles[i] = -turned if y < 0 else turned
    return angles.reshape(image.shape)


@kernel
def demodulate(image: Complexes, phase: Reals) -> Complexes:
    """|image| * image * exp(-i phase).

    The extra magnitude makes a sum over voxels or coils weigh each phase by its inverse variance.
    """
    rotated = np.empty(image.size, np.complex64)
    values, angles, parts = image.ravel(), phase.ravel(), rotated.view(np.float32)
    for i in range(len(values)):
        half = np.float32(angles[i] / 2 - np.pi * np.rint(angles[i] / TURN))
        sine, cosine = half * _horner(_SINE, half * half), _horner(_COSINE, half * half)
        sine, cosine = (sine + sine) * cosine, cosine * cosine - sine * sine
        x, y = values[i].real, values[i].imag
        magnitude = np.sqrt(x * x + y * y)
        parts[2 * i] = magnitude * (x * cosine + y * sine)
        parts[2 * i + 1] = magnitude * (y * cosine - x * sine)
    return rotated.reshape(image.shape)
