"""What a stored phase value is in radians."""

import math
from dataclasses import dataclass
from functools import lru_cache

from inbore.errors import MissingParameterError

RADIANS_PER_UNIT = {
    "rad": 1.0,
    "radian": 1.0,
    "radians": 1.0,
    "mrad": 1e-3,
    "milliradians": 1e-3,
    "millirad": 1e-3,
    "deg": math.pi / 180,
    "degrees": math.pi / 180,
}
NO_UNITS = ("", "1", "us", "arbitrary", "a.u.", "[arb'u]", "none", "no units", "normalized")

# (lowest, highest, the value of zero phase): one whole turn, as scanners store it.
_TURNS = {
    "radians": (-math.pi, math.pi, 0.0),
    "radians from 0": (0.0, 2 * math.pi, 0.0),
    "milliradians": (-1000 * math.pi, 1000 * math.pi, 0.0),
    "-4096 to 4096": (-4096.0, 4096.0, 0.0),
    "0 to 4096": (0.0, 4096.0, 2048.0),
}
_REMEDY = "--phase-scale (Python: phase_scale=) in radians per stored unit"


@dataclass(frozen=True)
class PhaseScale:
    radians: float
    """For each stored unit."""
    origin: str
    zero: float = 0.0
    """The stored value of zero phase."""
    widest: float = 1000.0
    """The span that can be believed, rad: many unwrapped turns, but not a scanner's integers."""


ONE_TURN = 2.02 * math.pi
"""`widest` for a vendor's convention, which is for wrapped phase."""


def scale_of_range(lowest: float, highest: float) -> PhaseScale | None:
    """If the range fills a known turn. One that stops short proves nothing: phase need not wrap."""
    for name, (low, high, zero) in _TURNS.items():
        turn = high - low
        if all(-0.001 < gap / turn < 0.02 for gap in (lowest - low, high - highest)):
            return PhaseScale(2 * math.pi / turn, f"the data fill one turn in {name}", zero)
    return None


def phase_scale(lowest: float, highest: float, stated: PhaseScale | None) -> PhaseScale:
    """What the header states, unless the range belies it; else what the range shows."""
    span, shown = f"{lowest:.4g} to {highest:.4g}", scale_of_range(lowest, highest)
    if stated:
        belied = shown and not math.isclose(shown.radians, stated.radians, rel_tol=0.01)
        if belied or (highest - lowest) * stated.radians > stated.widest:
            raise MissingParameterError(
                f"the phase runs from {span}, which is at odds with its stated scale "
                f"({stated.origin}). Give {_REMEDY}."
            )
        return stated
    if shown:
        return shown
    symmetric = highest > 0 and math.isclose(-lowest, highest, rel_tol=0.02)
    hint = (
        f": {2 * math.pi / (highest - lowest):.5g} if that is one whole turn" if symmetric else ""
    )
    raise MissingParameterError(
        f"the phase image runs from {span}, which does not tell its scale. If it is raw phase, and "
        f"no map in Hz or cm/s, give {_REMEDY}{hint}."
    )


@lru_cache(maxsize=64)
def philips_scale(intercept: float) -> PhaseScale | None:
    """Philips' phase begins at -π, in one unit or another. A velocity or a field does not."""
    for unit in ("mrad", "rad"):
        if math.isclose(intercept * RADIANS_PER_UNIT[unit], -math.pi, rel_tol=0.002):
            return PhaseScale(
                RADIANS_PER_UNIT[unit], f"Philips' convention: in {unit}", 0, ONE_TURN
            )
    return None
