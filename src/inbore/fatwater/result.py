"""What fat-water separation gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Complexes, Integers, Reals
from inbore.series import Parameter

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNITS = {
    "water": "",
    "fat": "",
    "fat_fraction": "",
    "field_map": "Hz",
    "r2star": "1/s",
    "labels": "",
    "confidence": "",
    "water_frequency": "Hz",
    "water_t2star": "s",
    "water_amplitude": "",
    "fat_frequency": "Hz",
    "fat_t2star": "s",
    "fat_amplitude": "",
}
"""Of every map that a result can have. Amplitudes are in the scan's own units."""
AMPLITUDES = ("water", "fat", "water_amplitude", "fat_amplitude")
FREQUENCIES = ("field_map", "water_frequency", "fat_frequency")

Maps = dict[str, NDArray[Any]]
"""One frame's, as (z, y, x), with the frequencies of the stored phase."""


class Label(IntEnum):
    NONE = 0
    WATER = 1
    FAT = 2
    BOTH = 3


@dataclass(frozen=True, eq=False)
class TypicalVoxel:
    voxel: tuple[int, int, int]
    """(x, y, z), in the first frame."""
    echoes: Complexes
    """Its signal, with the coils combined, the readout corrected and a phase sign of +1."""


@dataclass(frozen=True, eq=False, repr=False)
class FatWater:
    """Each map is (x, y, z, time), and float32 with NaN where there is no measurement."""

    water: Reals
    """Amplitude at an echo time of zero, in the scan's units."""
    fat: Reals
    fat_fraction: Reals
    """|fat| / (|water| + |fat|), from 0 to 1."""
    field_map: Reals
    """Hz: water's frequency, which rises with the field whatever the phase sign."""
    r2star: Reals
    """1/s."""
    labels: Integers
    """uint8: 0 none, 1 water, 2 fat, 3 both."""
    echo_times: Reals
    """s, rising."""
    typical: Mapping[Label, TypicalVoxel]
    """Of each label that there is."""
    parameters: Mapping[str, Parameter]
    """Each value that shaped the maps, with its origin."""
    affine: Reals | None
    """From (x, y, z) to RAS mm."""
    frame_times: Reals | None
    """s."""
    source: object = None
    """The series' own."""
    notes: tuple[str, ...] = ()
    confidence: Reals | None = None
    """From 0 to 1: roughly the chance that the fat fraction is neither swapped nor 0.1 astray."""
    water_frequency: Reals | None = None
    """Hz. This and the next five need eight even echoes, and are NaN without the species."""
    water_t2star: Reals | None = None
    """s."""
    water_amplitude: Reals | None = None
    """Of its line at an echo time of zero: T1-weighted, in the scan's units."""
    fat_frequency: Reals | None = None
    """Hz, of its main line."""
    fat_t2star: Reals | None = None
    """s."""
    fat_amplitude: Reals | None = None

    @property
    def maps(self) -> dict[str, NDArray[Any]]:
        """Those that it has, by name."""
        return {name: values for name in UNITS if (values := getattr(self, name)) is not None}

    @property
    def counts(self) -> dict[str, int]:
        """The voxels of each label, over all frames."""
        return {label.name.lower(): int(np.count_nonzero(self.labels == label)) for label in Label}

    def plot(self) -> Figure:
        """The maps of the report."""
        from inbore.report.fatwater import overview

        return overview(self)

    def __repr__(self) -> str:
        method = self.parameters["method"].value
        return f"FatWater(method={method!r}, shape={self.labels.shape}, labels={self.counts})"
