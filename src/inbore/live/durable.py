"""Writes that survive a kill or a power cut, and that only their owner can read."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

SCRATCH = ".inbore-"


def write_durably(path: Path, content: bytes) -> None:
    """The file appears whole or not at all."""
    descriptor, draft = tempfile.mkstemp(prefix=SCRATCH, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    except BaseException:
        with suppress(OSError):
            Path(draft).unlink()
        raise
    sync_folder(path.parent)


def private_folder(path: Path) -> Path:
    if not path.is_dir():
        path.mkdir(0o700)
        sync_folder(path.parent)
    return path


def sync_folder(folder: Path) -> None:
    # Windows and some network shares cannot, and journal a rename themselves.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
