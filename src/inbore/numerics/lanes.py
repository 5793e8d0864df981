"""A scratch array for loops that run over a batch of voxels at once.

Its rows lie at fixed offsets in one flat array, so the compiler can see that they do not overlap,
and vectorises loops that it would not over many separate arrays. A complex row takes two.
"""

from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.numerics.jit import inlined

LANES = 64


@inlined
def get(work: Reals, row: int, lane: int) -> Any:
    return complex(work[row * LANES + lane], work[(row + 1) * LANES + lane])


@inlined
def put(work: Reals, row: int, lane: int, value: Any) -> None:
    work[row * LANES + lane] = value.real
    work[(row + 1) * LANES + lane] = value.imag


@inlined
def add(work: Reals, row: int, lane: int, value: Any) -> None:
    work[row * LANES + lane] += value.real
    work[(row + 1) * LANES + lane] += value.imag


@inlined
def power(value: Any) -> Any:
    return value.real * value.real + value.imag * value.imag


@inlined
def scaled(value: Any, factor: Any) -> Any:
    """By a real factor, which `*` would first make complex."""
    return complex(value.real * factor, value.imag * factor)


@inlined
def product(one: Any, other: Any) -> Any:
    """Numba's `*` recovers infinities as Python's does, and its branches stop vectorisation."""
    return complex(
        one.real * other.real - one.imag * other.imag,
        one.real * other.imag + one.imag * other.real,
    )


@inlined
def dot(one: Any, other: Any) -> Any:
    """conj(one) × other."""
    return complex(
        one.real * other.real + one.imag * other.imag,
        one.real * other.imag - one.imag * other.real,
    )


@inlined
def exponential(exponent: np.float32) -> np.float32:
    """As a 32nd power. It is close for exponents within about 10 of 0."""
    x, one = exponent * np.float32(1 / 32), np.float32(1)
    value = one + x * (
        one + x * (np.float32(0.5) + x * (np.float32(1 / 6) + x * np.float32(1 / 24)))
    )
    for _ in range(5):
        value *= value
    return value
