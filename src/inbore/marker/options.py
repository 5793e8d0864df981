"""What a user may choose, and which method heeds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, get_args

from inbore.choices import Choices, Range
from inbore.errors import InputError

Method = Literal["auto", "dimms", "field-map"]
Shape = Literal["rod", "hourglass", "sphere"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
PRESET = "dimms"

_LEAST_SUSCEPTIBILITY = 40
_MODELLED = ("auto", "dimms")


@dataclass(frozen=True, kw_only=True, eq=False)
class Options(Choices):
    """The keywords of `locate`."""

    method: Method = "auto"
    protocol: Mapping[str, Any] | str | None = None
    """Keys that override the scan's own; or "dimms", to fill what it lacks from the paper."""
    near: Sequence[float] | None = None
    """The biopsy site, RAS mm. None: the whole scan."""
    radius: float = 10.0
    """Round `near`, mm."""
    shape: Shape = "rod"
    length: float = 3.0
    """mm."""
    diameter: float = 1.1
    """mm, at its widest."""
    susceptibility: float = 180.0
    """ppm, SI, relative to tissue."""
    axis: Sequence[float] | None = None
    """The marker's, in RAS. None: the best of 13."""
    window: int = 9
    """The side of the square over which the cost is summed, voxels."""
    threshold: float = 0.7
    """A marker is present below this normalised cost."""
    threshold_hz: float = 650.0
    """A marker is present where the field is above this."""

    CHOICES: ClassVar = {"method": Method, "shape": Shape}
    ONLY_FOR: ClassVar = {
        **dict.fromkeys(("shape", "length", "diameter", "susceptibility"), _MODELLED),
        **dict.fromkeys(("axis", "window", "threshold"), ("dimms",)),
        "threshold_hz": ("field-map",),
    }
    RANGES: ClassVar = {
        "radius": Range(2, 500),
        "window": Range(3, 31, whole=True),
        "threshold": Range(0, 1),
        "threshold_hz": Range(0, 50_000),
    }
    UNITS: ClassVar = {
        **dict.fromkeys(("radius", "length", "diameter"), "mm"),
        "near": "RAS mm",
        "susceptibility": "ppm",
        "window": "voxels",
        "threshold_hz": "Hz",
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            isinstance(self.susceptibility, Real)
            and abs(self.susceptibility) < _LEAST_SUSCEPTIBILITY
        ):
            raise InputError(
                f"An implant whose susceptibility is {self.susceptibility:g} ppm cannot be told "
                f"from air, at 9 ppm. It takes {_LEAST_SUSCEPTIBILITY} ppm or more, of either sign."
            )
        if self.window % 2 == 0:
            raise InputError(f"Cannot centre a window of {self.window} voxels. Give an odd number.")
        if self.near is None and not self.is_default("radius"):
            raise InputError("The radius is round --near (Python: near=). Give that too.")
        if not (
            self.protocol is None or isinstance(self.protocol, Mapping) or self.protocol == PRESET
        ):
            raise InputError(
                f"Cannot use the protocol {self.protocol!r}. Give {PRESET!r}, or a sidecar's keys "
                "as a dict."
            )
