"""One 2D image, as every decoder gives it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from inbore.io.headers import vendor_of
from inbore.io.labels import Part
from inbore.io.phase_scale import PhaseScale
from inbore.io.text import masked

Vector = tuple[float, ...]


class Pixels(Protocol):
    """The stored values of one file or message, which stay there until they are needed."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> str | None:
        """On disk."""

    @property
    def whole_planes(self) -> int:
        """Fewer than were claimed, if the file is truncated."""

    @property
    def is_seekable(self) -> bool:
        """Whether a few of its planes cost less to load than all of them."""

    def load(self, planes: Sequence[int]) -> Iterator[NDArray[Any]]:
        """Each as (row, column)."""


class Plan(NamedTuple):
    """What the header says that there will be."""

    slices: int | None = None
    echoes: int | None = None
    frames: int | None = None


@dataclass(frozen=True, eq=False)
class Acquisition:
    """What the images of one of the scanner's series share."""

    format: str
    number: int | None
    context: Hashable
    """Equal for series that may be one scan: the patient, the study and the sequence."""
    protocol: Mapping[str, Any]
    """In BIDS keys and units, with no patient details."""
    is_localiser: bool = False
    plan: Plan = field(default_factory=Plan)
    processing: frozenset[str] = frozenset()
    """The filters that its image type lists."""
    patient_words: tuple[str, ...] = field(default=(), repr=False)
    study: Any = field(default=None, repr=False)
    identity: Mapping[str, str] = field(default_factory=dict, repr=False)
    """As an `Occasion` has it."""
    key: Hashable = field(default=None, repr=False)
    """For DICOM, what tells the series from every other."""

    @property
    def vendor(self) -> str | None:
        return vendor_of(self.protocol.get("Manufacturer"))

    @property
    def description(self) -> str:
        return str(self.protocol.get("SeriesDescription", ""))

    @property
    def sequence(self) -> str:
        return str(self.protocol.get("SequenceName", ""))


class Plane(NamedTuple):
    """In LPS mm, as DICOM has it."""

    width: int
    height: int
    orientation: Vector | None
    """The directions along a row and down a column. None if the image has no place in space."""
    pixel_size: Vector
    """Along a row and down a column."""
    thickness: float | None = None
    slice_spacing: float | None = None


class Meaning(NamedTuple):
    """A value is `slope` × what is stored + `intercept`."""

    part: Part
    slope: float = 1.0
    intercept: float = 0.0
    scale: PhaseScale | None = None
    """Of the values of a phase image, if its header or vendor says."""
    derived: str | None = None
    """What it is, if it is not as acquired."""


@dataclass(slots=True, eq=False)
class Image:
    acquisition: Acquisition
    pixels: Pixels
    index: int
    """Which of the planes of `pixels`."""
    meaning: Meaning
    plane: Plane
    position: Vector
    """Of the first pixel's centre, LPS mm."""
    echo_time: float | None = None
    """s."""
    echo_number: int | None = None
    coil: str = ""
    """Empty for combined coils."""
    repetition: int | None = None
    """The scanner's count of time points, from 1."""
    time_of_day: float | None = None
    """s."""
    elapsed: float | None = None
    """Since the scan began, s: DICOM's TriggerTime."""
    instance: int | None = None
    day: int | None = None
    """Its date's ordinal."""

    @property
    def is_whole(self) -> bool:
        return self.index < self.pixels.whole_planes

    @property
    def file(self) -> str:
        """For a message."""
        return masked(self.pixels.name, self.acquisition.patient_words)

    @property
    def file_name(self) -> str:
        """For a note, which is saved with the results: no folder."""
        return PurePath(self.file).name

    @property
    def moment(self) -> tuple[int | None, float | None, float | None]:
        return self.repetition, self.time_of_day, self.elapsed

    @property
    def label(self) -> Hashable:
        """Equal for the images of one part, slice, echo and coil in every frame."""
        return self.meaning.part, self.position, self.echo_time, self.echo_number, self.coil


@lru_cache(maxsize=64)
def seconds(milliseconds: float | None) -> float | None:
    """Rounded, since a part stored as text and one stored in binary must be the same echo."""
    return round(milliseconds / 1000, 7) if milliseconds else None
