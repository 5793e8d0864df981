"""Sends each temperature map back along the MRD stream that its images came by."""

import socket
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from threading import Condition, Thread
from typing import Self

import numpy as np

from inbore.arrays import Reals
from inbore.io.assembly.assembler import Assembled
from inbore.io.assembly.image import Image
from inbore.io.dicom.maps import NO_MEASUREMENT
from inbore.io.mrd.stream import CLOSE, TEXT, ImageHead, attributes_of, first_head, text_message
from inbore.io.quantities import QUANTITIES
from inbore.io.run.folder import StoredFile, file_of
from inbore.live import limits
from inbore.live.board import Board, Picture
from inbore.live.listener import hang_up

SERIES_INDEX = 900
_MAGNITUDE = 1
_QUANTITY = QUANTITIES["temperature_change"]
_WINDOW = 60
"""°C."""
_PATIENCE = 30.0
"""With a sender that has finished but does not read, s."""


class MapReturn:
    """It sends on a thread of its own, so a sender that does not read holds nothing up."""

    def __init__(self, connection: socket.socket, board: Board) -> None:
        self._connection, self._board = connection, board
        self.series: set[str] = set()
        """Those that came by this connection."""
        self._answered: set[int] = set()
        """The numbers of their files, some of which may be mapped twice."""
        self._queue: deque[tuple[Assembled, Reals] | bytes] = deque()
        self._changed = Condition()
        self._thread = Thread(target=self._send, name="inbore mrd maps", daemon=True)

    def __enter__(self) -> Self:
        self._board.listeners.add(self._offer)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        hang_up(self._connection)
        self._end(b"")

    def close(self) -> None:
        self._end(CLOSE)

    def fail(self, why: str) -> None:
        """With no close, which would say that all was stored."""
        self._end(text_message(TEXT, f"ERROR {why}\0".encode()))

    def _end(self, message: bytes) -> None:
        self._board.listeners.discard(self._offer)
        with self._changed:
            self._queue.append(message)
            self._changed.notify()
        self._thread.join(_PATIENCE)

    def _offer(self, picture: Picture) -> None:
        if file_of(picture.frame.images[0]).series in self.series:
            change = picture.maps.temperature_change
            with self._changed:
                if self._queue and len(self._queue) * change.nbytes >= limits.RETURN_BYTES:
                    self._queue.popleft()
                self._queue.append((picture.frame, change))
                self._changed.notify()

    def _send(self) -> None:
        with suppress(OSError):
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._queue)
                    item = self._queue.popleft()
                if isinstance(item, bytes):
                    self._connection.sendall(item)
                    return
                self._connection.sendall(b"".join(_messages(*item, self._answered)))


def _messages(frame: Assembled, change: Reals, answered: set[int]) -> Iterator[bytes]:
    """One for each of the sender's images of the first part and echo, and in its place."""
    planes: dict[StoredFile, list[tuple[Image, int]]] = defaultdict(list)
    for image in sorted(frame.images, key=lambda image: image.index):
        part, z, echo, coil = frame.layout.place(image)
        if part == echo == coil == 0 and file_of(image).number not in answered:
            planes[file_of(image)].append((image, z))
    steps = np.clip(np.rint(change / _QUANTITY.step), NO_MEASUREMENT + 1, -NO_MEASUREMENT - 1)
    stored = np.nan_to_num(steps, nan=NO_MEASUREMENT).astype("<i2")
    for file, own in planes.items():
        answered.add(file.number)
        pixels = stored[:, :, [z for _, z in own]].T[None]
        orientation = own[0][0].plane.orientation
        attributes = attributes_of(
            DataRole="Quantitative",
            SeriesDescription=f"inbore {_QUANTITY.description} (research only)",
            RescaleSlope=_QUANTITY.step,
            RescaleIntercept=0,
            RescaleType=_QUANTITY.unit[0],
            PixelPaddingValue=NO_MEASUREMENT,
            WindowCenter=0,
            WindowWidth=_WINDOW,
            Keep_image_geometry=1,
            **{"ImageRowDir": orientation[:3], "ImageColumnDir": orientation[3:]}
            if orientation
            else {},
        )
        like = first_head(file).header
        head = ImageHead.of(
            pixels, attributes, like, image_type=_MAGNITUDE, image_series_index=SERIES_INDEX
        )
        yield head.message(pixels.tobytes())
