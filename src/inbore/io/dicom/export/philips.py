"""Philips: magnitude and phase in one series."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from inbore.io.dicom.export.enhanced import enhanced
from inbore.io.dicom.export.exposures import Frames, Stored, timed, twelve_bits
from inbore.io.dicom.writing import value_mapping


def classic(frames: Frames, shape: Sequence[int]) -> Iterator[Stored]:
    labels = {
        "mag": (["M_FFE", "M"], value_mapping(("1", "no units"), 1.0, 0.0, (0, 4095))),
        "phase": (
            ["PHASE MAP", "P"],
            value_mapping(("mrad", "milliradian"), 6284 / 4095, -3142.0, (0, 4095)),
        ),
    }
    number = 0
    for images in frames:
        for image, part in product(images, images[0].parts):
            number += 1
            # The whole of a dynamic has one time.
            image = replace(image, elapsed=images[0].elapsed)
            own = labels[part][1] | {
                "Manufacturer": "Philips",
                "SeriesNumber": image.elements["SeriesNumber"] * 100 + 1,
                "ImageType": ["ORIGINAL", "PRIMARY", *labels[part][0], "FFE"],
                "InstanceNumber": number,
                "AcquisitionNumber": image.elements["SeriesNumber"],
                **timed(image.start + image.elapsed),
                "TemporalPositionIdentifier": image.frame + 1,
                "PhilipsSliceCount": shape[2],
                "PhilipsDynamicTime": image.elapsed,
            }
            yield image.elements | own, twelve_bits(image, part, 4095)


def one_file(frames: Frames, shape: Sequence[int]) -> Iterator[Stored]:
    images = list(classic(frames, shape))
    yield enhanced([own for own, _ in images]), np.array([pixels for _, pixels in images])
