"""The DICOM layouts that inbore can write. The command's help needs them without pydicom."""

from typing import Literal, get_args

Vendor = Literal[
    "siemens",
    "siemens-mosaic",
    "siemens-xa",
    "siemens-xa-split",
    "ge",
    "philips",
    "philips-enhanced",
]
VENDORS: tuple[Vendor, ...] = get_args(Vendor)
