"""What every source does with an image: check it, store it, and queue it to be mapped."""

import time
from collections.abc import Callable
from functools import partial
from threading import Lock

from inbore.errors import InputError, OutputError
from inbore.io.assembly.image import Image
from inbore.io.dicom.decoder import Decoder
from inbore.io.dicom.files import decoded
from inbore.io.run.folder import StoredFile
from inbore.live.board import Board
from inbore.live.store import Received, Store, series_digest


class Intake:
    """Each method raises OutputError if the disk refuses, and the image is then not stored."""

    def __init__(
        self, store: Store, board: Board, forward: Callable[[StoredFile, float], None]
    ) -> None:
        self.store, self.board, self._forward = store, board, forward
        self.last_heard: float | None = None
        """When this process last received an image, even a duplicate."""
        self._decoder, self._decoding = Decoder(), Lock()

    def dicom(self, content: bytes, arrived: float) -> bool:
        """False if it is no MR image. It raises InputError for a damaged one."""
        try:
            with self._decoding:
                images = decoded(Received("The image", content), self._decoder)
            _check_pixels(images)
        except InputError:
            raise
        except Exception as error:  # pydicom's ways to fail are open-ended.
            raise InputError(f"The image cannot be parsed ({type(error).__name__}).") from None
        if images:
            self.keep(content, series_digest(images[0].acquisition.key), "dcm", arrived)
        return bool(images)

    def keep(self, content: bytes, series: str, kind: str, arrived: float) -> None:
        self.last_heard = time.monotonic()
        if file := self._written(partial(self.store.put, content, series, kind)):
            self.board.update(storage_fault="")
            self._forward(file, arrived)
            self.last_heard = time.monotonic()

    def set_aside(self, content: bytes, kind: str) -> None:
        self._written(partial(self.store.put_aside, content, kind))

    def _written[Result](self, write: Callable[[], Result]) -> Result:
        try:
            return write()
        except OSError as error:
            fault = (
                f"Cannot store images: {error.strerror or error}. They are refused until there is "
                "room in the output folder."
            )
            self.board.update(storage_fault=fault)
            self.board.notice(fault)
            raise OutputError(fault) from None


def _check_pixels(images: list[Image]) -> None:
    """One that cannot be decoded would later make its whole scan unreadable."""
    if not all(image.is_whole for image in images):
        raise InputError("The image is truncated: it lacks some of its pixels.")
    if images and not (pixels := images[0].pixels).is_seekable:
        next(pixels.load([0]))
