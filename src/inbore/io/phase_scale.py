"""What a stored phase value is in radians."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InputError, MissingParameterError

_STATED_UNITS = {
    "rad": 1.0,
    "radian": 1.0,
    "radians": 1.0,
    "mrad": 1e-3,
    "deg": np.pi / 180,
    "degrees": np.pi / 180,
}
_NO_UNITS = ("", "arbitrary", "a.u.", "none")


@dataclass(frozen=True)
class PhaseScale:
    radians: float
    """For each stored unit."""
    origin: str
    zero: float = 0.0
    """The stored value of zero phase."""


# (lowest, highest, the value of zero phase): one whole turn, as scanners store it.
_TURNS = {
    "radians": (-np.pi, np.pi, 0.0),
    "radians from 0": (0.0, 2 * np.pi, 0.0),
    "milliradians": (-1000 * np.pi, 1000 * np.pi, 0.0),
    "-4096 to 4096": (-4096.0, 4096.0, 0.0),
    "0 to 4096": (0.0, 4096.0, 2048.0),
}


def phase_scale(phases: Sequence[Reals], units: object, given: float | None) -> PhaseScale:
    """From the option, else the sidecar's Units, else a range that fills a known turn.

    A range that stops short proves nothing, since a phase need not wrap.
    """
    if given is not None:
        if not 0 < given < np.inf:
            raise InputError(f"The phase scale is {given}. Give radians per stored unit, above 0.")
        return PhaseScale(given, "option")
    lowest, highest = _finite_range(phases)
    span = f"{lowest:.4g} to {highest:.4g}"
    unit = str(units).strip().lower()
    if unit in _STATED_UNITS:
        # Unwrapped phase may span many turns, but not the hundreds of a scanner's integers.
        if (highest - lowest) * _STATED_UNITS[unit] > 1000:
            raise MissingParameterError(
                f"the sidecar's Units are {units}, but the phase runs from {span}. Correct the "
                "sidecar, or give --phase-scale (Python: phase_scale=)."
            )
        return PhaseScale(_STATED_UNITS[unit], "sidecar: Units")
    if unit not in _NO_UNITS:
        raise MissingParameterError(
            f"the phase image's Units are {units!r}, not rad, mrad, deg or arbitrary. If it is a "
            "derived map, such as a field, export the raw phase; else correct the sidecar."
        )
    for name, (low, high, zero) in _TURNS.items():
        turn = high - low
        if all(-0.001 < gap / turn < 0.02 for gap in (lowest - low, high - highest)):
            return PhaseScale(2 * np.pi / turn, f"the data fill one turn in {name}", zero)
    raise MissingParameterError(
        f"the phase image runs from {span}, which does not tell its scale. Give --phase-scale "
        '(Python: phase_scale=) in radians per stored unit, or "Units": "rad" in its sidecar.'
    )


def _finite_range(phases: Sequence[Reals]) -> tuple[float, float]:
    finite = [(phase, np.isfinite(phase)) for phase in phases]
    return (
        min(float(phase.min(where=where, initial=np.inf)) for phase, where in finite),
        max(float(phase.max(where=where, initial=-np.inf)) for phase, where in finite),
    )
