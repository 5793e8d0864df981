"""Moves each earlier record to a run folder of its own, with its results.

A kill may come between any two steps, so each can be done again.
"""

import logging
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from inbore.errors import InboreError
from inbore.io.folder import explained, files_of_set
from inbore.io.inputs import RUN_MANIFEST
from inbore.io.run.folder import IMAGES, RECORDS, Manifest, StoredFile, file_of, stored_files
from inbore.io.run.records import Record, records_in
from inbore.live.durable import SCRATCH, private_folder, sync_folder, write_durably
from inbore.live.job import Job
from inbore.live.store import Store, record_folders
from inbore.output import THERMOMETRY_FILES

_log = logging.getLogger("inbore")


def archive(store: Store, job: Job) -> None:
    with explained(store.folder):
        finish_moves(store)
        records = records_in(store.folder, job.overrides)
        for index, record in enumerate(records[:-1]):
            _copy_out(store, record, records[index + 1 :])
            finish_moves(store)
    for home in record_folders(store.folder):
        try:
            _write_results(home, job)
        except InboreError as error:
            _log.warning("%s keeps its images, but has no results. %s", home, error)


def finish_moves(store: Store) -> None:
    """Takes from the run what the last earlier record has a copy of."""
    for home in record_folders(store.folder)[-1:]:
        with store.lock:
            copied = {file.name for file in stored_files(home / IMAGES)}
            originals = [file for file in store.files() if file.name in copied]
            if originals and store.manifest.finished:
                for path in reversed(files_of_set(store.folder, THERMOMETRY_FILES)):
                    (moved := home / path.relative_to(store.folder)).parent.mkdir(exist_ok=True)
                    path.replace(moved)
                store.amend(finished=0)
        for file in originals:
            Path(file.path).unlink()


def _copy_out(store: Store, record: Record, later: list[Record]) -> None:
    staying = {file for each in later for file in _files_of(each, None)}
    files = _files_of(record, later[0].scans[0].numbers.start)
    if not files.isdisjoint(staying):  # One file holds two planes.
        return
    series = {file.series for file in files} - {file.series for file in staying}
    records = private_folder(store.folder / RECORDS)
    draft = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=records))
    images = private_folder(draft / IMAGES)
    with store.lock:
        for file in files | {file for file in store.files() if file.series in series}:
            try:
                os.link(file.path, images / file.name)
            except OSError:
                write_durably(images / file.name, Path(file.path).read_bytes())
        sync_folder(images)
        options = store.manifest.options_at(max(scan.numbers[-1] for scan in record.scans))
        sessions = [{"after": 0, "options": options}]
        own = replace(store.manifest, sessions=sessions, series=sorted(series), points=[])
        write_durably(draft / RUN_MANIFEST, own.encoded())
        numbers = (int(path.name) for path in records.iterdir() if path.name.isdecimal())
        home = records / f"{max(numbers, default=0) + 1:04}"
        draft.rename(home)
        sync_folder(records)
        store.homes |= dict.fromkeys(series, home)


def _files_of(record: Record, before: int | None) -> set[StoredFile]:
    """Of its other scans, only those that ended `before` that number."""
    others = [each for each in record.others if before is None or each.numbers.stop <= before]
    return {file_of(image) for scan in (*record.scans, *others) for image in scan.images}


def _write_results(home: Path, job: Job) -> None:
    """Unless they take in all its images, or the user has removed those."""
    manifest, files = Manifest.of(home), stored_files(home / IMAGES)
    if not files or (manifest.finished >= files[-1].number and (home / "summary.json").exists()):
        return
    job.with_given(manifest.options_at(files[-1].number)).write(home, is_quiet=True)
    manifest.finished = files[-1].number
    with explained(home):
        write_durably(home / RUN_MANIFEST, manifest.encoded())
