"""Siemens: magnitude and phase as series N and N + 1."""

import struct
from collections.abc import Iterator, Sequence
from itertools import groupby, product

import numpy as np

from inbore.io.dicom.export.enhanced import enhanced
from inbore.io.dicom.export.exposures import (
    Exposure,
    Frames,
    Stored,
    twelve_bits,
)
from inbore.io.labels import Part


def classic(frames: Frames, shape: Sequence[int]) -> Iterator[Stored]:
    for images in frames:
        yield from (_stored(image, part, shape, False) for image in images for part in image.parts)


def mosaic(frames: Frames, shape: Sequence[int]) -> Iterator[Stored]:
    width, height, depth = shape[:3]
    across = int(np.ceil(np.sqrt(depth)))
    for volume in _volumes(frames, shape, False):
        elements = volume[0][0]
        tiles = np.zeros((across**2, height, width), np.uint16)
        tiles[:depth] = [pixels for _, pixels in volume]
        first, last = (np.array(volume[z][0]["ImagePositionPatient"]) for z in (0, -1))
        axes = np.reshape(elements["ImageOrientationPatient"], (2, 3))
        normal = np.cross(*axes) * (-1 if np.cross(*axes) @ (last - first) < 0 else 1)
        margins = np.multiply((width, height), elements["PixelSpacing"][::-1]) * (across - 1) / 2
        csa = {"NumberOfImagesInMosaic": ("US", [depth]), "SliceNormalVector": ("FD", [*normal])}
        own = {
            "ImageType": [*elements["ImageType"], "MOSAIC"],
            "ImagePositionPatient": (first - margins @ axes).tolist(),
            "InstanceNumber": elements["AcquisitionNumber"],
            "SiemensMosaicCount": depth,
            "SiemensCsaHeader": _csa_header({**csa}),
        }
        tiled = tiles.reshape(across, across, height, width).swapaxes(1, 2)
        yield elements | own, tiled.reshape(across * height, across * width)


def xa(frames: Frames, shape: Sequence[int]) -> Iterator[Stored]:
    for volume in _volumes(frames, shape, True):
        count = volume[0][0]["AcquisitionNumber"]
        elements = enhanced([own | {"TemporalPositionIdentifier": count} for own, _ in volume])
        yield elements | {"InstanceNumber": count}, np.array([pixels for _, pixels in volume])


def xa_split(frames: Frames, shape: Sequence[int]) -> Iterator[Stored]:
    for images in frames:
        for image, part in product(images, images[0].parts):
            elements, pixels = _stored(image, part, shape, True)
            own = {
                "SeriesNumber": elements["SeriesNumber"] * 1000 + image.echo + 1,
                "ImageType": [*elements["ImageType"], "MFSPLIT"],
            }
            yield elements | own, pixels


def _volumes(frames: Frames, shape: Sequence[int], is_xa: bool) -> Iterator[list[Stored]]:
    for images in frames:
        ordered = sorted(images, key=lambda image: (image.echo, image.coil))
        for _, group in groupby(ordered, key=lambda image: (image.echo, image.coil)):
            slices = list(group)
            for part in images[0].parts:
                yield [_stored(image, part, shape, is_xa) for image in slices]


def _stored(image: Exposure, part: Part, shape: Sequence[int], is_xa: bool) -> Stored:
    counters = (image.coil + 1 if shape[5] > 1 else "X", image.echo + 1, 1, 1, image.frame + 1)
    ice_dims = "_".join(map(str, (*counters, 1, 1, 1, 1, 1, image.z + 1, 1, 100)))
    elements = image.elements | {
        "Manufacturer": "Siemens Healthineers" if is_xa else "SIEMENS",
        "SoftwareVersions": "syngo MR XA30" if is_xa else "syngo MR E11",
        "SequenceName": f"*fl2d{shape[4]}",
        "ImageType": ["ORIGINAL", "PRIMARY", "M" if part == "mag" else "P", "ND"],
        "SeriesNumber": image.elements["SeriesNumber"] + (part == "phase"),
        "AcquisitionNumber": image.frame + 1,
        "InstanceNumber": image.frame * shape[2] + image.z + 1,
    }
    if part == "phase":
        elements |= {"RescaleSlope": 2, "RescaleIntercept": -4096, "RescaleType": "US"}
    if is_xa:
        elements |= {"SiemensIceDims": ice_dims, "EchoNumbers": None}
    else:
        elements["SiemensCsaHeader"] = _csa_header({"ICE_Dims": ("LO", [ice_dims])})
        elements["SiemensCoils"] = f"H{image.coil + 1}" if shape[5] > 1 else "HE1-4"
    return elements, twelve_bits(image, part, 4096)


def _csa_header(tags: dict[str, tuple[str, Sequence[object]]]) -> bytes:
    content = b"SV10\4\3\2\1" + struct.pack("<2I", len(tags), 77)
    for name, (vr, values) in tags.items():
        content += struct.pack(
            "<64si4s3i", name.encode(), len(values), vr.encode(), 0, len(values), 77
        )
        for text in (f"{value}\0".encode() for value in values):
            content += struct.pack("<4i", len(text), len(text), 77, len(text))
            content += text + bytes(-len(text) % 4)
    return content + bytes(4)
