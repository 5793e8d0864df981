"""A scan as DICOM files, into a folder or to a storage provider."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from itertools import count
from pathlib import Path

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, _config
from pynetdicom.association import Association

from inbore.errors import OutputError
from inbore.io.dicom.export import siemens
from inbore.io.dicom.export.exposures import Appointment, exposures
from inbore.io.dicom.export.files import identifiers
from inbore.io.dicom.pixels import DicomPixels
from inbore.io.dicom.writing import Elements, save, unique_id
from inbore.io.folder import explained
from inbore.io.headers import VENDOR_SIGNS
from inbore.io.inputs import File
from inbore.io.loading import StreamedScan
from inbore.live.durable import write_durably
from inbore.live.replay.takes import Take
from inbore.live.sources.dicom import STORED, TITLE
from inbore.live.store import digest_of

Send = Callable[[bytes], None]
CALLING_TITLE = "INBORE_REPLAY"


def dicom_frames(take: Take, may_copy: bool) -> Iterator[list[bytes]]:
    """The scanner's own files if it `may_copy` them, and else files as Siemens writes them."""
    if may_copy and (frames := _own_files(take)):
        for files in frames:
            yield [file.read(0, -1) for file in files]
        return
    header, numbers = take.header, count(1)
    header.require("echo_times", "field_strength", "phase_sign")
    scan = Appointment(take.study, "replay", take.number, take.start)
    scan_id = unique_id(scan)
    for images in exposures(header, take.recording, VENDOR_SIGNS["Siemens"], scan):
        contents = []
        for elements, pixels in siemens.classic(iter([images]), header.data.shape):
            elements |= identifiers(scan_id, elements, next(numbers))
            elements |= _unplaced(elements) if header.affine is None else {}
            save(buffer := BytesIO(), elements, pixels, 12)
            contents.append(buffer.getvalue())
        yield contents


def _own_files(take: Take) -> list[list[File]]:
    """Empty unless the scan is DICOM with no file that spans frames."""
    frames = []
    for images in take.recording.store.images if isinstance(take.recording, StreamedScan) else ():
        files = [i.pixels.file for i in images if isinstance(i.pixels, DicomPixels)]
        frames.append([file for file in dict.fromkeys(files) if isinstance(file, File)])
    everything = [file for files in frames for file in files]
    return frames if everything and len(set(everything)) == len(everything) else []


def _unplaced(elements: Elements) -> Elements:
    """A made-up size of voxel would give a made-up lesion volume."""
    absent = dict.fromkeys(("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))
    return absent | {"SliceLocation": elements["ImagePositionPatient"][2]}


@contextmanager
def into_folder(folder: Path) -> Iterator[Send]:
    numbers = count(1)

    def send(content: bytes) -> None:
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_durably(folder / f"{next(numbers):07}-{digest_of(content)}.dcm", content)

    yield send


@contextmanager
def to_provider(host: str, port: int) -> Iterator[Send]:
    """One association, which is made anew for each further kind of object."""
    _config.LOG_HANDLER_LEVEL = "none"
    entity, association = AE(CALLING_TITLE), None

    def send(content: bytes) -> None:
        nonlocal association
        dataset = dcmread(BytesIO(content), force=True)
        syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
        known = {(c.abstract_syntax, c.transfer_syntax[0]) for c in entity.requested_contexts}
        if association is None or (dataset.SOPClassUID, syntax) not in known:
            entity.add_requested_context(dataset.SOPClassUID, syntax)
            if syntax.is_deflated:
                entity.add_requested_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)
            ending.close()
            association = ending.enter_context(_associated(entity, host, port))
        answer = association.send_c_store(dataset) if association.is_established else Dataset()
        if (status := answer.get("Status")) != STORED:
            why = "the connection was lost" if status is None else f"its status is {status:#06x}"
            raise OutputError(f"The monitor did not store an image: {why}. See its terminal.")

    with ExitStack() as ending:
        yield send


@contextmanager
def _associated(entity: AE, host: str, port: int) -> Iterator[Association]:
    remedy = "Start inbore monitor with that --dicom-port, and check its --allow."
    try:
        association = entity.associate(host, port, ae_title=TITLE)
    except OSError as error:
        raise OutputError(f"Cannot reach {host}: {error.strerror or error}. {remedy}") from None
    if not association.is_established:
        raise OutputError(f"Nothing takes DICOM on port {port} of {host}. {remedy}")
    assert association.dul.socket is not None
    # pynetdicom leaves its socket open if the peer has gone.
    with association.dul.socket.socket or socket.socket() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            yield association
        finally:
            association.release()
