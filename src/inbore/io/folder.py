"""Puts a set of files into a folder, all or none, and never at the cost of another file."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inbore.errors import OutputError
from inbore.io.names import PathLike


def check_destination(folder: PathLike, names: Sequence[str], overwrite: bool) -> None:
    """Refuse now, before any long work, what `staged` would refuse later."""
    folder = Path(folder)
    nearest = _nearest_existing(folder)
    if not nearest.is_dir():
        raise OutputError(f"{nearest} is a file, not a folder. Choose another output folder.")
    if not os.access(nearest, os.W_OK):
        raise OutputError(f"Cannot write in {nearest}. Choose another output folder.")
    for name in names:
        if (folder / name).is_dir():
            raise OutputError(f"{folder / name} is a folder. Choose another output folder.")
        if os.path.lexists(folder / name) and not overwrite:
            raise OutputError(
                f"{folder} already holds {name}. Choose another folder, or replace the earlier "
                "files with --overwrite (Python: overwrite=True)."
            )


@contextmanager
def staged(folder: PathLike, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Give a scratch folder to write `names` in, and move them to `folder` if all goes well.

    The last name is the first to go and the last to arrive, so it marks a whole set.
    """
    folder = Path(folder).resolve()
    check_destination(folder, names, overwrite)
    try:
        # On the destination's own file system, where renaming is atomic.
        scratch = Path(tempfile.mkdtemp(prefix=".inbore-", dir=_nearest_existing(folder)))
        try:
            for name in ("new", "old"):
                (scratch / name).mkdir()
            yield scratch / "new"
            check_destination(folder, names, overwrite)
            _publish(scratch, folder, names)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise OutputError(
            f"Cannot write to {folder}: {error.strerror or error}. Free some space, close the "
            "earlier files, or choose another folder."
        ) from None


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110


def _publish(scratch: Path, folder: Path, names: Sequence[str]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        (scratch / "new").rename(folder)
        return
    earlier = [name for name in reversed(names) if os.path.lexists(folder / name)]
    moves = [(folder / name, scratch / "old" / name) for name in earlier]
    moves += [(scratch / "new" / name, folder / name) for name in names]
    done = []
    try:
        for source, destination in moves:
            source.rename(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.rename(source)
        raise
