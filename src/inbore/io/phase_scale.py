"""What a stored phase value is in radians."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from inbore.errors import MissingParameterError

_ANGLES = {r"rad(ians?)?": 1.0, r"m(illi)?rad\w*": 1e-3, r"deg(rees?)?|°": math.pi / 180}
_QUANTITIES = re.compile(r"k?hz|ppm|[cm]?m/s(ec)?|m?s|cel|(deg |°)?c|k|[mu]?t|%|.*/.*")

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


@lru_cache(maxsize=64)
def radians_per(unit: str) -> float | None:
    text = unit.strip().lower()
    return next((size for name, size in _ANGLES.items() if re.fullmatch(name, text)), None)


def is_quantity(unit: str) -> bool:
    """Whether it is a map's unit. Any other word is one of the many ways to write "arbitrary"."""
    return bool(_QUANTITIES.fullmatch(unit.strip().lower())) and unit.lower() != "n/a"


def scale_of_range(lowest: float, highest: float) -> PhaseScale | None:
    """If the range fills a known turn. One that stops short proves nothing: phase need not wrap."""
    for name, (low, high, zero) in _TURNS.items():
        turn = high - low
        if all(-0.001 < gap / turn < 0.02 for gap in (lowest - low, high - highest)):
            return PhaseScale(2 * math.pi / turn, f"the data fill one turn in {name}", zero)
    return None


def phase_scale(
    lowest: float, highest: float, stated: PhaseScale | None, given: float | None
) -> PhaseScale:
    """The option; else what the header states, unless the range belies it; else what that shows."""
    span, shown = f"{lowest:.4g} to {highest:.4g}", scale_of_range(lowest, highest)
    if given is not None:
        agrees = shown and math.isclose(shown.radians, given, rel_tol=0.01)
        return PhaseScale(given, "option", shown.zero if shown and agrees else 0.0)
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
    for unit, radians in (("mrad", 1e-3), ("rad", 1.0)):
        if math.isclose(intercept * radians, -math.pi, rel_tol=0.002):
            return PhaseScale(radians, f"Philips' convention: in {unit}", 0, ONE_TURN)
    return None
