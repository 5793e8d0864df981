"""Constants, and the proton resonance frequency (PRF) shift."""

import math

GYROMAGNETIC_RATIO = 2.6752218708e8
"""Of the proton, rad/s/T."""
HERTZ_PER_TESLA = GYROMAGNETIC_RATIO / math.tau

PRF_COEFFICIENT = -0.01
"""Of aqueous tissue, ppm/°C."""


def hertz_per_ppm(field_strength: float, phase_sign: int) -> float:
    """The frequency of the stored phase where the field is 1 ppm higher, for a field in T.

    This is the one place where the phase sign is applied.
    """
    return phase_sign * HERTZ_PER_TESLA * 1e-6 * field_strength


def radians_per_degree(
    echo_time: float, field_strength: float, phase_sign: int, alpha: float = PRF_COEFFICIENT
) -> float:
    """Change in stored phase for 1 °C of heating: 1/c in Grissom et al., Eq. 7.

    `echo_time` is in s, `field_strength` in T and `alpha` in ppm/°C.

    >>> round(-0.1 / radians_per_degree(0.02, 1.5, +1), 3)
    1.246
    """
    return math.tau * hertz_per_ppm(field_strength, phase_sign) * alpha * echo_time
