"""batch.json: which results in a folder are the batch's own, and what each was made from."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from inbore.errors import OutputError
from inbore.io.folder import staged

NAME, FORMAT_VERSION = "batch.json", 1


class Ledger:
    def __init__(self, folder: Path, settings: Mapping[str, Any], overwrite: bool) -> None:
        """`settings` are the job and its options, as JSON."""
        self._folder, self._settings = folder, settings
        self.stamps: dict[str, str] = {}
        """By the result's name."""
        self.exists = (folder / NAME).exists()
        if not self.exists:
            return
        try:
            stored = json.loads((folder / NAME).read_bytes())
            is_alike = stored["format_version"] == FORMAT_VERSION and stored["settings"] == settings
            self.stamps = dict(stored["stamps"])
        except OSError, ValueError, KeyError, TypeError:
            is_alike = False
        if not (is_alike or overwrite):
            raise OutputError(
                f"{folder} holds a batch of another job or other options; its {NAME} has them. "
                "Choose another folder, or replace its results with --overwrite."
            )

    def stamp(self, files: Iterable[str | Path], protocol: str) -> str:
        """It changes with the settings, the protocol, and any file's name, size or time."""
        states = [(Path(file).name, *_size_and_time(file)) for file in files]
        text = json.dumps([self._settings, protocol, sorted(states)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def save(self) -> None:
        stored = {"format_version": FORMAT_VERSION, "settings": self._settings}
        with staged(self._folder, [NAME], overwrite=True) as stage:
            (stage / NAME).write_text(json.dumps(stored | {"stamps": self.stamps}, indent=2))


def _size_and_time(file: str | Path) -> tuple[int, ...]:
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path for each file is slow)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns
