"""What a user may choose, and which method heeds it."""

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, ClassVar, Literal

from inbore.choices import Choices, Range

if TYPE_CHECKING:  # The command line's help loads this module, and must not wait for NumPy.
    from inbore.regions import Region

Method = Literal["auto", "kmeans"]
Training = Literal["blocks", "region"]
Readout = Literal["detect", "monopolar", "bipolar"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Options(Choices):
    """The keywords of `separate`."""

    method: Method = "auto"
    region: Region | None = None
    """Where to separate. None: everywhere."""
    readout: Readout = "detect"
    """Whether every other echo was read backwards."""
    trust_sign: bool = False
    """Keep the series' phase sign even if the fat's spectrum contradicts it."""
    training: Training = "blocks"
    """On square blocks, giving each species' range; or on the whole region, giving its mean."""
    block_size: int = 8
    """The paper's N, voxels."""
    expansion: float | None = None
    """The paper's df, ppm. None: half the gap between the species."""
    threshold: float | None = None
    """The spread above which k-means looks for two species. None: 10 for blocks, 5 for a region."""

    CHOICES: ClassVar = {"method": Method, "training": Training, "readout": Readout}
    ONLY_FOR: ClassVar = {
        **dict.fromkeys(("readout", "trust_sign"), ("auto",)),
        **dict.fromkeys(("training", "block_size", "expansion", "threshold"), ("kmeans",)),
    }
    RANGES: ClassVar = {
        "block_size": Range(2, 4096, whole=True),
        "expansion": Range(0, 100),
        "threshold": Range(0, inf),
    }
    UNITS: ClassVar = {"block_size": "voxels", "expansion": "ppm"}
