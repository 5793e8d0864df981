"""A run folder's layout and manifest. docs/live.md describes the format."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath
from typing import Any

from inbore.errors import InputError
from inbore.io.assembly.image import Image
from inbore.io.inputs import RUN_FORMAT, RUN_MANIFEST, File

VERSION = 1
IMAGES, ASIDE, RECORDS = "images", "aside", "records"
_NAME = re.compile(r"(\d{9})-([0-9a-f]{16})-([0-9a-f]{24})\.(dcm|mrd)")


@dataclass(frozen=True, slots=True)
class StoredFile(File):
    """One DICOM object or MRD image. No part of its name is a header's text."""

    number: int
    """In order of arrival, from 1."""
    series: str
    """A digest, equal for the files of one series."""
    digest: str
    """Of its content."""

    @classmethod
    def named(cls, folder: Path, number: int, series: str, digest: str, kind: str) -> StoredFile:
        return cls(str(folder / f"{number:09}-{series}-{digest}.{kind}"), number, series, digest)

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def is_mrd(self) -> bool:
        return self.path.endswith(".mrd")


def stored_files(folder: Path) -> list[StoredFile]:
    """In order of arrival."""
    found = []
    for path in sorted(folder.iterdir(), key=str) if folder.is_dir() else ():
        if match := _NAME.fullmatch(path.name):
            found.append(StoredFile(str(path), int(match[1]), match[2], match[3]))
    return found


def file_of(image: Image) -> StoredFile:
    file = getattr(image.pixels, "file", None)
    assert isinstance(file, StoredFile)
    return file


def mark_of(image: Image) -> list[Any]:
    """What finds an image again, whatever else arrives. It begins with the series."""
    return [file_of(image).series, *image.moment, image.instance]


@dataclass
class Manifest:
    sessions: list[dict[str, Any]] = field(default_factory=list)
    """The monitor's `options` for the images `after` each number."""
    baselines: list[list[Any]] = field(default_factory=list)
    """The marks of the frames after which the user took a new baseline."""
    points: list[dict[str, Any]] = field(default_factory=list)
    """Those that the user watches."""
    series: list[str] = field(default_factory=list)
    """For an earlier record: those that belong to it."""
    finished: int = 0
    """The number of the last image that the results take in."""

    @classmethod
    def of(cls, folder: Path) -> Manifest:
        path = folder / RUN_MANIFEST
        try:
            keys = json.loads(path.read_bytes())
            if (version := keys["format_version"]) != VERSION:
                raise InputError(
                    f"{folder} is a run of format version {version}, and this inbore reads version "
                    f"{VERSION}. Upgrade inbore, or choose another folder."
                )
            return cls(**{name: type(empty)(keys[name]) for name, empty in vars(cls()).items()})
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"Cannot read {path}: {error}. Restore it, or give the folder {IMAGES} beside it "
                "to inbore thermometry, which then knows of no new baselines."
            ) from None

    def options_at(self, number: float) -> dict[str, Any]:
        """Those in force when the image of that number arrived."""
        earlier = [session for session in self.sessions if session["after"] < number]
        return dict(earlier[-1]["options"]) if earlier else {}

    def encoded(self) -> bytes:
        keys = {"format": RUN_FORMAT, "format_version": VERSION, **asdict(self)}
        return (json.dumps(keys, indent=2) + "\n").encode()
