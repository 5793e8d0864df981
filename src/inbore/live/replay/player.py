"""Plays recordings into one of a monitor's inputs."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from inbore.errors import InputError
from inbore.live.replay.dicom import Send, dicom_frames, into_folder, to_provider
from inbore.live.replay.mrd import mrd_frames, to_server
from inbore.live.replay.takes import paced, takes_of
from inbore.series import Recording


@dataclass(frozen=True, kw_only=True)
class Destination:
    watch: Path | None = None
    dicom_port: int | None = None
    mrd_port: int | None = None
    host: str = "127.0.0.1"

    def __post_init__(self) -> None:
        if [self.watch, self.dicom_port, self.mrd_port].count(None) != 2:
            raise InputError("Name one destination: --watch DIR, --dicom-port N or --mrd-port N.")

    def opened(self) -> AbstractContextManager[Send]:
        if self.watch is not None:
            return into_folder(self.watch)
        if self.dicom_port is not None:
            return to_provider(self.host, self.dicom_port)
        return to_server(self.host, self.mrd_port or 0)


def play(
    recordings: Sequence[Recording], to: Destination, speed: float = 1.0, may_copy: bool = True
) -> Iterator[None]:
    """It yields after each frame. It `may_copy` DICOM files whose headers need no correction."""
    for take in takes_of(recordings):
        frames = dicom_frames(take, may_copy) if to.mrd_port is None else mrd_frames(take)
        with to.opened() as send:
            for contents in paced(take, frames, speed):
                for content in contents:
                    send(content)
                yield
