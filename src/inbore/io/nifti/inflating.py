"""A gzip file that is read a stretch at a time, without going back to its start for each."""

import io
from typing import Any

from isal.igzip import IGzipFile

from inbore.io.inputs import File

MOST_PLACES = 16
"""The places in one file, such as its echoes, from which reading may go on by turns."""


class _Seekable(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self._path, self._position = path, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position


class _Reopened(_Seekable):
    """It holds no descriptor between reads, since a scan may have more files than the limit."""

    def readinto(self, buffer: Any, /) -> int:
        with File(self._path).open() as stream:
            stream.seek(self._position)
            count: int = stream.readinto(buffer)  # type: ignore[attr-defined]
        self._position += count
        return count


class Inflated(_Seekable):
    """A read that begins where an earlier one ended takes up that one's decompressor."""

    def __init__(self, path: str, size: int) -> None:
        """`size` is the inflated bytes that are wanted."""
        super().__init__(path)
        self._size = size
        self._paused: dict[int, IGzipFile] = {}

    def read(self, size: int = -1, /) -> bytes:
        stream = self._resumed()
        content: bytes = stream.read(size)
        self._pause(stream, len(content))
        return content

    def readinto(self, buffer: Any, /) -> int:
        stream = self._resumed()
        count = stream.readinto(buffer)
        self._pause(stream, count)
        return count

    def _resumed(self) -> IGzipFile:
        if (stream := self._paused.pop(self._position, None)) is None:
            stream = IGzipFile(mode="rb", fileobj=_Reopened(self._path))
            stream.seek(self._position)
        return stream

    def _pause(self, stream: IGzipFile, count: int) -> None:
        self._position += count
        if self._position >= self._size:
            stream.read(1)  # The checksum is tested on reaching the end.
            self._paused = {}
            return
        self._paused[self._position] = stream
        if len(self._paused) > 2 * MOST_PLACES:
            del self._paused[next(iter(self._paused))]
