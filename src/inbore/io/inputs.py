"""The files under what the user named: in folders to any depth, and in zips."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from inbore.errors import InputError

PathLike = str | os.PathLike[str]

ZIP_ERRORS = (OSError, EOFError, RuntimeError, NotImplementedError, zipfile.BadZipFile, zlib.error)
RUN_MANIFEST, RUN_FORMAT = "run.json", "inbore run"
# The twins that macOS leaves on a foreign disk, and our own unfinished results.
LITTER = ("._", ".inbore-", "earlier-result.inbore-")


@dataclass(frozen=True, slots=True)
class File:
    path: str
    """On disk: the zip's, for a file inside one."""

    @property
    def name(self) -> str:
        return self.path

    def open(self) -> IO[bytes]:
        return open(self.path, "rb")  # noqa: PTH123 (a Path for each file is slow)

    def size(self, stream: IO[bytes]) -> int:
        return os.fstat(stream.fileno()).st_size

    def read(self, offset: int, size: int) -> bytes:
        with self.open() as stream:
            stream.seek(offset)
            return stream.read(size)


@dataclass(frozen=True, slots=True)
class ZippedFile(File):
    archive: zipfile.ZipFile
    member: zipfile.ZipInfo

    @property
    def name(self) -> str:
        return f"{self.path}{os.sep}{self.member.filename}"

    def open(self) -> IO[bytes]:
        return self.archive.open(self.member)

    def size(self, stream: IO[bytes]) -> int:
        return self.member.file_size


def as_paths(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    items = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    try:
        return [Path(item) for item in items]
    except TypeError:
        raise InputError(
            f"read takes a path or a list of paths, not {type(inputs).__name__}. For an array, "
            "call Series.from_array."
        ) from None


def list_files(paths: Iterable[Path]) -> list[str]:
    """Each file once, in a fixed order. A monitor's run folder is listed as its manifest alone."""
    return list(dict.fromkeys(file for path in paths for file in _files(path.absolute())))


def is_run(folder: PathLike) -> bool:
    """Whether a live monitor wrote it."""
    try:
        return f'"{RUN_FORMAT}"'.encode() in File(str(Path(folder, RUN_MANIFEST))).read(0, 256)
    except OSError, ValueError:
        return False


def zipped_files(path: str) -> list[ZippedFile]:
    archive = zipfile.ZipFile(path)
    return [
        ZippedFile(path, archive, member)
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.rpartition("/")[2].startswith(LITTER)
    ]


def _files(path: Path) -> Iterator[str]:
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises for a path that cannot exist)
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_file() and path.name.upper() == "DICOMDIR":
        path = path.parent
    if path.is_file():
        yield str(path)
    elif path.is_dir():
        yield from _walk(str(path))


def _walk(top: str) -> Iterator[str]:
    folders, visited = [top], set()
    while folders:
        folder = folders.pop()
        # Links are followed, and may form a loop.
        if (place := os.path.realpath(folder)) in visited:
            continue
        visited.add(place)
        if is_run(folder):
            yield str(Path(folder, RUN_MANIFEST))
            continue
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(LITTER)]
            yield from sorted(entry.path for entry in entries if entry.is_file())
            folders += sorted((entry.path for entry in entries if entry.is_dir()), reverse=True)
        except OSError as error:
            raise InputError(
                f"Cannot list {folder}: {error.strerror}. Name only the folders with the scan."
            ) from None
