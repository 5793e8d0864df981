"""The run folder, open for writing: every image goes to disk, once, before anything else."""

import hashlib
import shutil
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from threading import RLock
from typing import IO, Any

from filelock import FileLock, Timeout

from inbore.errors import OutputError
from inbore.io.folder import check_destination, explained
from inbore.io.inputs import RUN_MANIFEST, File, is_run
from inbore.io.run.folder import ASIDE, IMAGES, RECORDS, Manifest, StoredFile, stored_files
from inbore.live.durable import SCRATCH, private_folder, write_durably
from inbore.output import THERMOMETRY_FILES

_LOCK = ".inbore.lock"


@dataclass(frozen=True, slots=True)
class Received(File):
    """A file that is not on disk yet."""

    content: bytes

    def open(self) -> IO[bytes]:
        return BytesIO(self.content)

    def size(self, stream: IO[bytes]) -> int:
        return len(self.content)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def series_digest(*ingredients: object) -> str:
    return digest_of(repr(ingredients).encode())[:16]


def record_folders(run: Path) -> list[Path]:
    """Those of the earlier records, in order."""
    return sorted(path.parent for path in (run / RECORDS).glob(f"[0-9]*/{RUN_MANIFEST}"))


class Store:
    """It is safe to use from several threads. The system frees its lock if the process dies."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self.lock = folder.absolute(), RLock()
        self.homes: dict[str, Path] = {}
        """The record's folder, for each series of an earlier one."""
        self.manifest, self.last_number = Manifest(), 0
        self._series_of: dict[str, str] = {}
        self._names: dict[str, str] = {}
        """Each series' digest once, so that its files share the text."""
        with explained(folder):
            self._claim(overwrite)
            try:
                self._load()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._exclusive.release()

    def files(self, series: str | None = None) -> list[StoredFile]:
        """Those of the latest record, or of one series wherever it lies."""
        files = stored_files(self.homes.get(series or "", self.folder) / IMAGES)
        return [file for file in files if series in (None, file.series)]

    def series_of(self, content: bytes) -> str | None:
        """If it has been stored."""
        return self._series_of.get(digest_of(content))

    def has_series(self, series: str) -> bool:
        return series in self._names

    def put(self, content: bytes, series: str, kind: str) -> StoredFile | None:
        """None for a duplicate, or a straggler of an earlier record. It raises OSError."""
        digest = digest_of(content)
        with self.lock:
            if digest in self._series_of:
                return None
            home = self.homes.get(series, self.folder)
            file = StoredFile.named(home / IMAGES, self.last_number + 1, series, digest, kind)
            write_durably(Path(file.path), content)
            self._note(file)
        return file if home == self.folder else None

    def put_aside(self, content: bytes, kind: str) -> None:
        """What is no MR image, or a damaged one."""
        with self.lock:
            path = private_folder(self.folder / ASIDE) / f"{digest_of(content)}.{kind}"
            if not path.exists():
                write_durably(path, content)

    def amend(self, **changes: Any) -> None:
        """The manifest changes only once the change is on disk."""
        with self.lock, explained(self.folder):
            manifest = replace(self.manifest, **changes)
            write_durably(self.folder / RUN_MANIFEST, manifest.encoded())
            self.manifest = manifest

    def _claim(self, overwrite: bool) -> None:
        folder = self.folder
        if not is_run(folder):
            check_destination(folder, THERMOMETRY_FILES, overwrite)
            for path in (folder / name for name in (RUN_MANIFEST, IMAGES, ASIDE, RECORDS)):
                if path.exists():
                    raise OutputError(f"{path} is no monitor's. Choose another output folder.")
            folder.mkdir(parents=True, exist_ok=True)
        self._exclusive = FileLock(folder / _LOCK, blocking=False, thread_local=False)
        try:
            self._exclusive.acquire()
        except Timeout:
            raise OutputError(
                f"Another monitor is running on {folder}. Stop it, or choose another folder."
            ) from None

    def _load(self) -> None:
        if is_run(self.folder):
            self.manifest = Manifest.of(self.folder)
        else:
            self.amend()
        private_folder(self.folder / IMAGES)
        for home in (self.folder, *record_folders(self.folder)):
            for place in (home, home / IMAGES, home / ASIDE, home / RECORDS):
                _clear_scratch(place)
            for file in stored_files(home / IMAGES):
                self._note(file)
            self.homes |= dict.fromkeys(Manifest.of(home).series, home)

    def _note(self, file: StoredFile) -> None:
        self._series_of[file.digest] = self._names.setdefault(file.series, file.series)
        self.last_number = max(self.last_number, file.number)


def _clear_scratch(folder: Path) -> None:
    """What a killed monitor left half done."""
    for path in (*folder.glob(f"{SCRATCH}*"), *folder.glob(f"earlier-result{SCRATCH}*")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
