"""What the search for a marker gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from inbore.arrays import Reals
from inbore.series import Parameter

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["present", "absent", "indeterminate"]

PRESENT, DOUBTFUL = 10.5, 4.0
"""The scores of auto from which a marker is present, and from which it cannot be called absent."""
_MOST_NAMED = 3
UNITS = {"anatomy": "", "normalised_cost": "", "field_map": "Hz"}
"""Of every map that a result can have."""


@dataclass(frozen=True, eq=False)
class View:
    """The voxels round a marker: (x, y, z, bin), in the scan's units, with the bins aligned."""

    affine: Reals
    measured: Reals
    modelled: Reals | None
    """NaN where the method models nothing, or None if it has no model."""


@dataclass(frozen=True, eq=False)
class Marker:
    position_ras_mm: Reals
    axis_ras: Reals | None
    """A unit vector, of either sense. None if the method has none, or for a sphere."""
    score: float
    """For auto, the log of the odds by which metal beats air. For dimms, En, which is lower for a
    better match. For field-map, the highest field, Hz."""
    view: View = field(repr=False)
    uncertainty_mm: float | None = None
    """From auto: the root mean square distance by which the position may be out."""
    strength: float | None = None
    """From auto: its magnetic moment, over that of the implant described."""


@dataclass(frozen=True, eq=False)
class HidingPlace:
    """A void in which a marker, afloat, would be too far from tissue to show."""

    position_ras_mm: Reals
    radius_mm: float
    """Of the ball of the same volume."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    verdict: Verdict
    markers: list[Marker] = field(default_factory=list)
    """Best first. Empty unless the verdict is "present"."""
    candidates: list[Marker] = field(default_factory=list)
    """Best first: places that fall short of being called a marker."""
    hiding_places: list[HidingPlace] = field(default_factory=list)
    """From auto; largest first."""
    reason: str | None = None
    """Why the verdict is "indeterminate"."""
    notes: tuple[str, ...] = ()
    normalised_cost: Reals | None = None
    """From dimms, (x, y, z): each place's cost over the mean of its slice's candidates."""
    field_map: Reals | None = None
    """From field-map, (x, y, z), Hz."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Location(Finding):
    anatomy: Reals
    """(x, y, z): the root sum of squares of the bins."""
    affine: Reals
    """From (x, y, z) to RAS mm."""
    parameters: Mapping[str, Parameter]
    """Each value that shaped the result, with its origin."""
    source: object = None
    """The series' own."""

    @property
    def maps(self) -> dict[str, Reals]:
        """Those that it has, by name. NaN is no measurement."""
        return {name: values for name in UNITS if (values := getattr(self, name)) is not None}

    @property
    def statement(self) -> str:
        """The verdict in words, with all that qualifies it."""
        near, radius = (self.parameters[name].value for name in ("near", "radius"))
        where = "" if near is None else f" within {radius:g} mm of {ras(near)}"
        method = self.parameters["method"].value
        if self.verdict == "present":
            count = "a marker" if len(self.markers) == 1 else f"{len(self.markers)} markers"
            text = f"Present{where}: {count}, at {_listed(self.markers, len(self.markers))}."
        elif self.verdict == "absent":
            text = f"Absent: no marker in or against tissue{where}."
            if "susceptibility" in self.parameters:
                sought = (self.parameters[n].value for n in ("shape", "diameter", "susceptibility"))
                text += " Sought: {}, {:g} mm wide, of {:g} ppm.".format(*sought)
        else:
            text = f"Indeterminate{where}: {self.reason}"
        if method != "auto":
            text += f" The {method} method often takes air for metal, and does not examine voids."
        if places := self.hiding_places:
            count = "a void" if len(places) == 1 else f"{len(places)} voids"
            text += (
                f" Hiding places: {count} could hide {'another' if self.markers else 'one'} "
                f"afloat, at {_listed(places, _MOST_NAMED)}."
            )
        return text

    def plot(self) -> Figure:
        """The first figure of the report."""
        from inbore.report.marker import overview

        return overview(self)

    def __repr__(self) -> str:
        return f"Location({self.statement!r})"


def ras(point: Reals) -> str:
    return "RAS ({:z.1f}, {:z.1f}, {:z.1f}) mm".format(*np.asarray(point))


def _listed(places: Sequence[Marker | HidingPlace], most: int) -> str:
    more = [f"and {len(places) - most} more"] * (len(places) > most)
    return "; ".join([*(ras(place.position_ras_mm) for place in places[:most]), *more])
