"""GE: magnitude, real and imaginary in one series, whose clock stands still."""

from collections.abc import Iterator, Sequence

import numpy as np

from inbore.io.dicom import ge
from inbore.io.dicom.export.exposures import Frames, Stored, timed


def classic(frames: Frames, shape: Sequence[int]) -> Iterator[Stored]:
    number = 0
    for image in (image for images in frames for image in images):
        parts = ("mag", np.abs), ("real", np.real), ("imag", np.imag)
        for part, take in parts if "phase" in image.parts else parts[:1]:
            number += 1
            own = {
                "Manufacturer": "GE MEDICAL SYSTEMS",
                "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
                "GeSequence": "fgre",
                "GeSliceCount": shape[2],
                "GePart": ge.PARTS.index(part),
                "InstanceNumber": number,
                "AcquisitionNumber": 1,
                **timed(image.start // 1),
                "TemporalPositionIdentifier": image.frame + 1,
                "TriggerTime": image.elapsed * 1000,
            }
            yield image.elements | own, np.rint(take(image.values)).astype(np.int16)
