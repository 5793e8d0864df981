"""Puts a set of files into a folder, all or none, and never at the cost of another file.

A set is given as names or patterns: all that it may hold, and so all that it may replace.
"""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from inbore.errors import OutputError
from inbore.io.inputs import PathLike

Name = str | re.Pattern[str]
"""A pattern may begin with a subfolder's name and a slash."""


def check_destination(
    folder: PathLike, patterns: Sequence[Name], overwrite: bool, inputs: Sequence[PathLike] = ()
) -> None:
    """Refuse now, before any long work, what `staged` would refuse later."""
    folder = Path(folder)
    with explained(folder):
        nearest = nearest_existing(folder)
        if not nearest.is_dir():
            raise OutputError(f"{nearest} is a file, not a folder. Choose another output folder.")
        if not os.access(nearest, os.W_OK):
            raise OutputError(f"Cannot write in {nearest}. Choose another output folder.")
        earlier = files_of_set(folder, patterns)
        protected = set(map(os.path.realpath, inputs)) if earlier else set()
        for path in earlier:
            if path.is_dir() or os.path.realpath(path) in protected:
                raise OutputError(f"{path} is no earlier result. Choose another output folder.")
            if not overwrite:
                raise OutputError(
                    f"{folder} already holds {path.name}. Choose another folder, or replace the "
                    "earlier files with --overwrite (Python: overwrite=True)."
                )


@contextmanager
def staged(
    folder: PathLike, patterns: Sequence[Name], overwrite: bool, inputs: Sequence[PathLike] = ()
) -> Iterator[Path]:
    """Give a scratch folder to write the set in, and move it to `folder` if all goes well.

    The last pattern's files are the first to go and the last to arrive, so they mark a whole set.
    None of `inputs` is ever replaced. `patterns` may grow while the files are written.
    """
    folder = Path(os.path.realpath(folder))
    check_destination(folder, patterns, overwrite, inputs)
    # On the destination's own file system, where renaming is atomic.
    scratch = nearest_existing(folder) / f".inbore-{secrets.token_hex(6)}"
    with explained(folder):
        try:
            scratch.mkdir()
            yield scratch
            check_destination(folder, patterns, overwrite, inputs)
            _publish(scratch, folder, patterns)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write to {folder}: {error.strerror or error}. Free some space, close the "
            "earlier files, or choose another folder."
        ) from None


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def files_of_set(folder: Path, patterns: Sequence[Name]) -> list[Path]:
    found = []
    for pattern in patterns:
        if isinstance(pattern, str):
            found += [folder / pattern] * os.path.lexists(folder / pattern)
        elif (place := folder / pattern.pattern.rpartition("/")[0]).is_dir():
            names = sorted(path.relative_to(folder).as_posix() for path in place.iterdir())
            found += [folder / name for name in names if pattern.fullmatch(name)]
    return found


def _publish(scratch: Path, folder: Path, patterns: Sequence[Name]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch.rename(folder)
        return
    # Apart from the scratch folder, so that what cannot be put back is not cleaned away.
    earlier = folder / f"earlier-result{scratch.name}"
    earlier.mkdir()
    replaced = files_of_set(folder, patterns)
    moves = [(path, earlier / path.name) for path in reversed(replaced)]
    moves += [
        (path, folder / path.relative_to(scratch)) for path in files_of_set(scratch, patterns)
    ]
    done = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(exist_ok=True)
            source.rename(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            with suppress(OSError):
                destination.replace(source)
        with suppress(OSError):
            earlier.rmdir()
        raise
    shutil.rmtree(earlier, ignore_errors=True)
    for emptied in {path.parent for path in replaced} - {folder}:
        with suppress(OSError):  # It stays if anything is in it.
            emptied.rmdir()
