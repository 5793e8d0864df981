"""Puts a set of files into a folder, all or none, and never at the cost of another file."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from inbore.errors import OutputError
from inbore.io.names import PathLike


def check_destination(
    folder: PathLike, names: Sequence[str], overwrite: bool, inputs: Sequence[Path] = ()
) -> None:
    """Refuse now, before any long work, what `staged` would refuse later."""
    folder = Path(folder)
    with _explained(folder):
        nearest = _nearest_existing(folder)
        if not nearest.is_dir():
            raise OutputError(f"{nearest} is a file, not a folder. Choose another output folder.")
        if not os.access(nearest, os.W_OK):
            raise OutputError(f"Cannot write in {nearest}. Choose another output folder.")
        for path in filter(os.path.lexists, (folder / name for name in names)):
            if path.is_dir() or os.path.realpath(path) in map(os.path.realpath, inputs):
                raise OutputError(f"{path} is no earlier result. Choose another output folder.")
            if not overwrite:
                raise OutputError(
                    f"{folder} already holds {path.name}. Choose another folder, or replace the "
                    "earlier files with --overwrite (Python: overwrite=True)."
                )


@contextmanager
def staged(
    folder: PathLike, names: Sequence[str], overwrite: bool, inputs: Sequence[Path] = ()
) -> Iterator[Path]:
    """Give a scratch folder to write `names` in, and move them to `folder` if all goes well.

    The last name is the first to go and the last to arrive, so it marks a whole set. None of
    `inputs` is ever replaced.
    """
    folder = Path(os.path.realpath(folder))
    check_destination(folder, names, overwrite, inputs)
    # On the destination's own file system, where renaming is atomic.
    scratch = _nearest_existing(folder) / f".inbore-{secrets.token_hex(6)}"
    with _explained(folder):
        try:
            scratch.mkdir()
            yield scratch
            check_destination(folder, names, overwrite, inputs)
            _publish(scratch, folder, names)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write to {folder}: {error.strerror or error}. Free some space, close the "
            "earlier files, or choose another folder."
        ) from None


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def _publish(scratch: Path, folder: Path, names: Sequence[str]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch.rename(folder)
        return
    # Apart from the scratch folder, so that what cannot be put back is not cleaned away.
    earlier = folder / f"earlier-result{scratch.name}"
    earlier.mkdir()
    moves = [(folder / n, earlier / n) for n in reversed(names) if os.path.lexists(folder / n)]
    moves += [(scratch / name, folder / name) for name in names]
    done = []
    try:
        for source, destination in moves:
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
