"""Angles of, and rotations by, whole images, in loops that vectorise where the library's do not."""

from math import factorial
from typing import Any

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.numerics.jit import inlined, kernel

TURN = 2 * np.pi

# Taylor series in u^2, highest power first: of atan(u) / u to double precision up to tan(pi / 8),
# and of sin(u) / u and cos(u) to single precision up to pi / 2.
_ARCTAN = tuple((-1) ** n / (2 * n + 1) for n in range(17, -1, -1))
_ARCTAN_ODD, _ARCTAN_EVEN = _ARCTAN[::2], _ARCTAN[1::2]  # Halves are short enough to unroll.
_SINE = tuple(np.float32((-1) ** n / factorial(2 * n + 1)) for n in range(5, -1, -1))
_COSINE = tuple(np.float32((-1) ** n / factorial(2 * n)) for n in range(6, -1, -1))
_TAN_PI_OVER_8 = 2**0.5 - 1


def wrap(phase: Reals) -> Reals:
    """Into [-pi, pi]."""
    return np.asarray(phase - TURN * np.rint(phase / TURN))


@inlined
def _horner(coefficients: tuple[Any, ...], square: Any) -> Any:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * square + coefficient
    return total


@inlined
def phasor(phase: Any) -> Any:
    """exp(i phase), in single precision."""
    turns = phase * type(phase)(1 / TURN)
    half = np.float32((turns - np.rint(turns)) * type(phase)(np.pi))
    sine, cosine = half * _horner(_SINE, half * half), _horner(_COSINE, half * half)
    return complex(cosine * cosine - sine * sine, (sine + sine) * cosine)


@kernel
def angle(image: Complexes) -> Reals:
    """Of a C-contiguous complex64 array, in double precision. Zero has angle 0."""
    angles = np.empty(image.size)
    values = image.ravel()
    for i in range(len(values)):
        x, y = np.float64(values[i].real), np.float64(values[i].imag)
        low, high = min(abs(x), abs(y)), max(abs(x), abs(y), 1e-300)
        steep = low > _TAN_PI_OVER_8 * high  # Then measured from the diagonal.
        ratio = (low - high if steep else low) / (low + high if steep else high)
        square = ratio * ratio
        series = _horner(_ARCTAN_EVEN, square**2) + square * _horner(_ARCTAN_ODD, square**2)
        turned = ratio * series + (np.pi / 4 if steep else 0.0)
        turned = np.pi / 2 - turned if abs(y) > abs(x) else turned
        turned = np.pi - turned if x < 0 else turned
        angles[i] = -turned if y < 0 else turned
    return angles.reshape(image.shape)


@kernel
def modulus(image: Complexes) -> Reals:
    """Of a C-contiguous complex64 array, in double precision."""
    moduli, values = np.empty(image.size), image.ravel()
    for i in range(len(values)):
        moduli[i] = np.sqrt(np.float64(values[i].real) ** 2 + np.float64(values[i].imag) ** 2)
    return moduli.reshape(image.shape)


@kernel
def demodulate(image: Complexes, phase: Reals) -> Complexes:
    """|image| * image * exp(-i phase), in single precision.

    The extra magnitude makes a sum over voxels or coils weigh each phase by its inverse variance.
    """
    rotated = np.empty(image.size, np.complex64)
    values, angles, parts = image.ravel(), phase.ravel(), rotated.view(np.float32)
    for i in range(len(values)):
        turn = phasor(angles[i])
        x, y, cosine, sine = values[i].real, values[i].imag, turn.real, turn.imag
        magnitude = np.sqrt(x * x + y * y)
        parts[2 * i] = magnitude * (x * cosine + y * sine)
        parts[2 * i + 1] = magnitude * (y * cosine - x * sine)
    return rotated.reshape(image.shape)
