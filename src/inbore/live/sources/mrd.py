"""An MRD image stream, on which the maps go back to the sender."""

import socket
import time
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import count
from typing import IO

from inbore.errors import InboreError, InputError
from inbore.io.mrd.decoder import MrdDecoder
from inbore.io.mrd.files import MALFORMED, images_in_stream
from inbore.io.mrd.stream import (
    CLOSE,
    HEADER,
    ImageHead,
    exactly,
    first_head,
    messages,
    text_message,
)
from inbore.live import limits
from inbore.live.access import Access
from inbore.live.intake import Intake
from inbore.live.listener import listening
from inbore.live.publishers.mrd import MapReturn
from inbore.live.store import Received, Store, series_digest
from inbore.live.worker import Worker

_PLACE = ("repetition", "slice", "contrast", "image_type", "image_series_index", "position")


def receiving_mrd(
    intake: Intake, worker: Worker, access: Access, port: int
) -> AbstractContextManager[int]:
    """Gives the port's number. A sender's close is answered once all its images are on disk."""
    return listening(access, intake.board, port, "--mrd-port", partial(_serve, intake, worker))


def _serve(intake: Intake, worker: Worker, connection: socket.socket) -> None:
    with connection.makefile("rb") as stream, MapReturn(connection, intake.board) as maps:
        try:
            _receive(stream, intake, maps)
            worker.flush()
            maps.close()
        except EOFError, OSError:
            intake.board.notice("An MRD sender went away without closing. Its images are kept.")
        except (InboreError, *MALFORMED) as error:
            intake.board.notice(f"Dropped an MRD sender: {error}")
            maps.fail(str(error))


def _receive(stream: IO[bytes], intake: Intake, maps: MapReturn) -> None:
    xml, decoder = b"", MrdDecoder(b"", None)
    series_of: dict[int, str] = {}
    """By measurement."""
    for message in messages(stream, limits.MESSAGE_BYTES):
        if isinstance(message, bytes):
            xml, decoder, series_of = message, MrdDecoder(message, None), {}
            continue
        if message.length > limits.MESSAGE_BYTES:
            raise ValueError(
                f"an image claims {message.length:,} bytes, and the limit is "
                f"{limits.MESSAGE_BYTES:,}"
            )
        pixels, arrived = exactly(stream, message.length), time.monotonic()
        content = b"".join((text_message(HEADER, xml), message.message(pixels), CLOSE))
        if not _is_image(content, decoder, intake):
            intake.set_aside(content, "mrd")
            continue
        if (measurement := int(message.header["measurement_uid"])) not in series_of:
            series_of[measurement] = _series(intake.store, xml, message, content)
            maps.series.add(series_of[measurement])
        intake.keep(content, series_of[measurement], "mrd", arrived)


def _is_image(content: bytes, decoder: MrdDecoder, intake: Intake) -> bool:
    try:
        return bool(list(images_in_stream(Received("The image", content), lambda _: decoder)))
    except (InputError, *MALFORMED) as error:
        intake.board.notice(f"Set aside a damaged image from an MRD sender: {error}")
        return False


def _series(store: Store, xml: bytes, head: ImageHead, content: bytes) -> str:
    """Nothing in a stream need name its scan. A sender that returns with the same header goes on
    with the last one, unless that already has another image in this one's place."""
    if known := store.series_of(content):
        return known
    names = (series_digest(xml, int(head.header["measurement_uid"]), n) for n in count())
    last = None
    while store.has_series(unused := next(names)):
        last = unused
    if last is None:
        return unused
    indices = []
    for file in store.files(last):
        with suppress(*MALFORMED, EOFError):
            earlier = first_head(file).header
            if all((earlier[name] == head.header[name]).all() for name in _PLACE):
                indices.append(earlier["image_index"])
    # A place that repeats within one scan shows a sender that counts images, and not repetitions.
    counts_on = len(indices) > 1 and head.header["image_index"] > max(indices)
    return unused if indices and not counts_on else last
