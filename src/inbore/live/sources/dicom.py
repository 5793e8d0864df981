"""A DICOM storage and verification provider."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any
from weakref import WeakSet

from pydicom import uid
from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from inbore.errors import InputError, OutputError
from inbore.live import limits
from inbore.live.access import Access
from inbore.live.intake import Intake
from inbore.live.listener import admits, hang_up

TITLE = "INBORE"
STORED, OUT_OF_RESOURCES = 0x0000, 0xA700
STORED_BUT_FAULTY = 0xB007
"""A warning: on a failure, a sender may stop its whole queue."""
# What an MR scanner sends. Each further class slows every association's start.
_CLASSES = (
    Verification,
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.MRSpectroscopyStorage,
    uid.SecondaryCaptureImageStorage,
    uid.RawDataStorage,
    uid.EnhancedSRStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
)
# In order of preference. Lossy compression would ruin the phase.
_SYNTAXES: list[str] = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]
_PDU_BYTES = 2**20
_STALL = 60.0
"""The longest silence within a message, s."""
_POLL = 0.02
"""s."""


@contextmanager
def receiving_dicom(intake: Intake, access: Access, port: int) -> Iterator[int]:
    """Gives the port's number. An image is acknowledged once it is on disk."""
    _config.LOG_HANDLER_LEVEL = "none"
    entity = AE(TITLE)
    entity.maximum_pdu_size, entity.maximum_associations = _PDU_BYTES, limits.CONNECTIONS
    entity.network_timeout = limits.SILENCE
    for sop_class in _CLASSES:
        entity.add_supported_context(sop_class, _SYNTAXES)

    connections: WeakSet[socket.socket] = WeakSet()

    class Server(ThreadedAssociationServer):
        def verify_request(self, request: Any, client_address: Any) -> bool:
            return admits(access, intake.board, client_address[0])

        def service_actions(self) -> None:
            """pynetdicom's would stop every thread for a full garbage collection."""

        def get_request(self) -> tuple[socket.socket, Any]:
            connection, address = super().get_request()
            connections.add(metered := _Metered(connection, intake))
            return metered, address

    handlers: list[Any] = [
        (evt.EVT_REQUESTED, _check_title, [intake, access]),
        (evt.EVT_C_STORE, _store, [intake]),
    ]
    with access.binding(port, "--dicom-port"):
        address = str(access.address), port
        server = entity.make_server(address, evt_handlers=handlers, server_class=Server)
    entity._servers.append(server)  # As start_server does, which takes no class of ours.
    Thread(target=server.serve_forever, args=[_POLL], name="inbore dicom", daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        for connection in list(connections):  # Or one that stalled within a message never ends.
            hang_up(connection)
        entity.shutdown()


class _Metered(socket.socket):
    """Cuts off a sender whose message is over the limit, which pynetdicom would hold whole."""

    def __init__(self, connection: socket.socket, intake: Intake) -> None:
        super().__init__(fileno=connection.detach())
        self.settimeout(_STALL)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._intake = intake
        self.received = 0
        """Bytes since the last image."""

    def shutdown(self, how: int, /) -> None:
        with suppress(OSError):  # Or pynetdicom would not go on to close it.
            super().shutdown(how)

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if self.received > limits.MESSAGE_BYTES:
            self._intake.board.notice(
                f"Dropped a DICOM sender whose message is over {limits.MESSAGE_BYTES:,} bytes."
            )
            return b""
        content = super().recv(size, flags)
        self.received += len(content)
        return content


def _check_title(event: Any, intake: Intake, access: Access) -> None:
    requestor = event.assoc.requestor
    if not admits(access, intake.board, requestor.address, requestor.primitive.calling_ae_title):
        # Permanently, by the service user: calling AE title not recognised.
        event.assoc.acse.send_reject(0x01, 0x01, 0x03)
        event.assoc.kill()


def _store(event: Any, intake: Intake) -> int:
    arrived, content = time.monotonic(), event.encoded_dataset()
    if connection := event.assoc.dul.socket.socket:
        connection.received = 0
    try:
        try:
            if not intake.dicom(content, arrived):
                intake.set_aside(content, "dcm")
        except InputError as error:
            intake.board.notice(f"Set aside a damaged image from a DICOM sender. {error}")
            intake.set_aside(content, "dcm")
            return STORED_BUT_FAULTY
    except OutputError:
        return OUT_OF_RESOURCES
    return STORED
