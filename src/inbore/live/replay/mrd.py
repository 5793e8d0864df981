"""A scan as an MRD stream of complex images, as a Siemens scanner stamps them."""

import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any
from xml.etree import ElementTree

import numpy as np

from inbore.errors import OutputError
from inbore.io.assembly.geometry import RAS_FROM_LPS
from inbore.io.dicom.writing import unique_id
from inbore.io.headers import VENDOR_SIGNS
from inbore.io.mrd.decoder import SIEMENS_TICK
from inbore.io.mrd.stream import CLOSE, HEADER, ImageHead, exactly, messages, text_message
from inbore.live import limits
from inbore.live.listener import hang_up
from inbore.live.replay.takes import Take
from inbore.physics import HERTZ_PER_TESLA
from inbore.series import Series

_COMPLEX = 5


def mrd_frames(take: Take) -> Iterator[list[bytes]]:
    """The first frame's messages begin with the header."""
    header = take.header
    header.require("echo_times", "field_strength", "phase_sign")
    _, _, depth, _, echoes, _ = header.data.shape
    contents = [text_message(HEADER, _xml(take) + b"\0")]
    for repetition, frame in enumerate(take.recording.frames()):
        data = frame.data[:, :, :, 0].T
        data = data if header.phase_sign == VENDOR_SIGNS["Siemens"] else data.conj()
        for z, echo in product(range(depth), range(echoes)):
            pixels = data[:, echo, z : z + 1]
            head = ImageHead.of(
                pixels,
                b"",
                image_type=_COMPLEX,
                repetition=repetition,
                slice=z,
                contrast=echo,
                acquisition_time_stamp=round((take.start + take.times[repetition]) / SIEMENS_TICK),
                **_placement(header, z),
            )
            contents.append(head.message(pixels.tobytes()))
        yield contents
        contents = []


def _xml(take: Take) -> bytes:
    header = take.header
    assert header.echo_times is not None
    assert header.field_strength is not None
    sections: dict[str, list[tuple[str, object]]] = {
        "studyInformation": [("studyInstanceUID", unique_id(take.study, "study"))],
        "measurementInformation": [
            ("measurementID", take.number),
            ("protocolName", "replay"),
            ("frameOfReferenceUID", unique_id(take.study, "frame of reference")),
        ],
        "acquisitionSystemInformation": [("systemVendor", "SIEMENS")],
        "experimentalConditions": [
            ("H1resonanceFrequency_Hz", round(header.field_strength * HERTZ_PER_TESLA))
        ],
        "sequenceParameters": [("TE", 1000 * time) for time in header.echo_times.tolist()],
    }
    root = ElementTree.Element("ismrmrdHeader", xmlns="http://www.ismrm.org/ISMRMRD")
    for section, values in sections.items():
        parent = ElementTree.SubElement(root, section)
        for name, value in values:
            ElementTree.SubElement(parent, name).text = str(value)
    return bytes(ElementTree.tostring(root))


def _placement(header: Series, z: int) -> dict[str, Any]:
    width, height, _ = header.grid_shape
    if header.affine is None:
        return {}
    lps = (RAS_FROM_LPS @ header.affine)[:3]
    sizes = np.linalg.norm(lps[:, :3], axis=0)
    return {
        "position": lps @ ((width - 1) / 2, (height - 1) / 2, z, 1),
        "field_of_view": sizes * (width, height, 1),
        **dict(zip(("read_dir", "phase_dir", "slice_dir"), (lps[:, :3] / sizes).T, strict=True)),
    }


@contextmanager
def to_server(host: str, port: int) -> Iterator[Callable[[bytes], None]]:
    """The maps that come back are dropped. It ends when the server says that all is stored."""
    try:
        with socket.create_connection((host, port), limits.SILENCE) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            with ThreadPoolExecutor(1) as reader:
                closed = reader.submit(_read_to_close, connection)
                try:
                    yield connection.sendall
                    connection.sendall(CLOSE)
                    is_stored = closed.result()
                finally:
                    hang_up(connection)
    except OSError as error:
        raise OutputError(
            f"Cannot send MRD to port {port} of {host}: {error.strerror or error}. Start inbore "
            "monitor with that --mrd-port, and check its --allow."
        ) from None
    if not is_stored:
        raise OutputError("The monitor did not confirm that it stored all. See its terminal.")


def _read_to_close(connection: socket.socket) -> bool:
    with connection.makefile("rb") as stream, suppress(EOFError, OSError, ValueError):
        for message in messages(stream, limits.MESSAGE_BYTES):
            if isinstance(message, ImageHead):
                exactly(stream, message.length, limits.MESSAGE_BYTES)
        return True
    return False
