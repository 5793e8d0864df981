"""What all the DICOM that inbore writes has in common."""

import hashlib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import DataElement, Dataset, FileMetaDataset, config, uid
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import data_element_generator
from pydicom.filewriter import write_data_element
from pydicom.valuerep import format_number_as_ds

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.io.assembly.geometry import RAS_FROM_LPS
from inbore.io.dicom.tags import PRIVATE
from inbore.io.occasion import DAY

Elements = dict[str, Any]
"""Values by keyword. A sequence is a list of these, and None is left out."""

_SOFTWARE = f"inbore {version('inbore')}"
_CHARACTERS = ["UTF8"]
_PRIVATE = PRIVATE | {"PhilipsFrameSequence": (0x2005140F, "SQ")}
_CREATORS = {
    "SiemensMosaicCount": "SIEMENS MR HEADER",
    "SiemensFrameSequence": "SIEMENS MR SDI 02",
    "SiemensIceDims": "SIEMENS MR SDI 02",
    "SiemensCsaHeader": "SIEMENS CSA HEADER",
    "SiemensCoils": "SIEMENS MR HEADER",
    "GeSequence": "GEMS_ACQU_01",
    "GeSliceCount": "GEMS_RELA_01",
    "GePart": "GEMS_PARM_01",
    "PhilipsSliceCount": "Philips Imaging DD 001",
    "PhilipsFrameSequence": "Philips MR Imaging DD 005",
    "PhilipsDynamicTime": "Philips MR Imaging DD 001",
}
# The standard wants these present even when they are unknown.
_BLANK = """
    Laterality
    PatientName PatientID PatientBirthDate PatientSex PatientPosition StudyDate StudyTime StudyID
    AccessionNumber ReferringPhysicianName PositionReferenceIndicator Manufacturer ScanOptions
    MRAcquisitionType RepetitionTime EchoTime EchoTrainLength SliceThickness
""".split()


def unique_id(*ingredients: object) -> str:
    """The same for the same content, so that writing twice makes no second copy in an archive."""
    digest = hashlib.sha256()
    for item in ingredients:
        digest.update(item.tobytes("F") if isinstance(item, np.ndarray) else repr(item).encode())
    return f"2.25.{int.from_bytes(digest.digest()[:16])}"


def clock(seconds: float) -> str:
    minutes, microseconds = divmod(round(seconds * 1e6) % round(DAY * 1e6), 60_000_000)
    return f"{minutes // 60:02}{minutes % 60:02}{microseconds / 1e6:09.6f}"


def placement(affine: Reals, z: int) -> Elements:
    lps = (RAS_FROM_LPS @ affine)[:3]
    sizes = np.linalg.norm(lps[:, :3], axis=0)
    axes = lps[:, :3] / sizes
    if not np.allclose(axes.T @ axes, np.eye(3), atol=0.01):
        raise InputError("The affine is sheared, and DICOM's axes are square. Resample the scan.")
    return {
        "ImagePositionPatient": (lps @ (0, 0, z, 1) + 0.0).tolist(),
        "ImageOrientationPatient": (axes[:, :2].T.ravel() + 0.0).tolist(),
        "PixelSpacing": [sizes[1], sizes[0]],
        "SliceThickness": sizes[2],
        "SpacingBetweenSlices": sizes[2],
    }


def save(path: Path | BytesIO, elements: Elements, pixels: NDArray[Any], bits: int = 16) -> None:
    """`pixels` is int16 or uint16, and ends in (row, column)."""
    common = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.MRImageStorage,
        "Modality": "MR",
        "SoftwareVersions": _SOFTWARE,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "Rows": pixels.shape[-2],
        "Columns": pixels.shape[-1],
        "BitsAllocated": 16,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes(),
    }
    dataset = _dataset(dict.fromkeys(_BLANK, "") | common | elements)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)


def _dataset(elements: Mapping[str, Any]) -> Dataset:
    found: list[Any] = []
    for name, value in elements.items():
        if value is None:
            continue
        tag, vr = _PRIVATE.get(name) or _public(name)
        if vr == "SQ":
            found.append(DataElement(tag, vr, [_dataset(item) for item in value]))
        elif isinstance(value, bytes):
            found.append(DataElement(tag, vr, value))
        else:
            found.append(_encoded(tag, vr, tuple(value) if isinstance(value, list) else value))
        if name in _CREATORS:
            found.append(_encoded(tag & 0xFFFF0000 | tag >> 8 & 0xFF, "LO", _CREATORS[name]))
    dataset = Dataset({element.tag: element for element in found}, parent_encoding=_CHARACTERS)
    dataset.set_original_encoding(False, True, _CHARACTERS)
    return dataset


@lru_cache(maxsize=1024)
def _encoded(tag: int, vr: str, value: Any) -> Any:
    """Most tags are the same in every file, and encoding is most of the cost of writing one."""
    if vr == "DS" and not isinstance(value, str):
        value = [format_number_as_ds(round(float(item), 9)) for item in np.ravel(value)]
    value = list(value) if isinstance(value, tuple) else value
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    # The patient's own details are copied as they are, faults and all.
    element = DataElement(tag, vr, value, validation_mode=config.IGNORE)
    write_data_element(buffer, element, _CHARACTERS)
    return next(data_element_generator(BytesIO(buffer.getvalue()), False, True))


@cache
def _public(keyword: str) -> tuple[int, str]:
    tag = tag_for_keyword(keyword)
    assert tag is not None, keyword
    # Of "US or SS" and "OB or OW", signed values and 16-bit pixels need the second.
    return tag, dictionary_VR(tag)[-2:]


def value_mapping(
    unit: tuple[str, str], slope: float, intercept: float, stored: tuple[int, int]
) -> Elements:
    """`unit` is a UCUM code and its meaning, and `stored` the range that is mapped."""
    code = {"CodeValue": unit[0], "CodingSchemeDesignator": "UCUM", "CodeMeaning": unit[1]}
    return {
        "RescaleSlope": slope,
        "RescaleIntercept": intercept,
        "RescaleType": unit[0] if unit[0] != "1" else "US",
        "RealWorldValueMappingSequence": [
            {
                "LUTExplanation": unit[1],
                "LUTLabel": "inbore",
                "MeasurementUnitsCodeSequence": [code],
                "RealWorldValueFirstValueMapped": stored[0],
                "RealWorldValueLastValueMapped": stored[1],
                "RealWorldValueSlope": slope,
                "RealWorldValueIntercept": intercept,
            }
        ],
    }
