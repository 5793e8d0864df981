"""Classic images, gathered as the frames of one enhanced MR image."""

from collections.abc import Sequence

from pydicom import uid

from inbore.io.dicom.writing import Elements, unique_id
from inbore.io.labels import part_of

_COMPONENTS = {"mag": "MAGNITUDE", "phase": "PHASE"}
_MIXED = ["ORIGINAL", "PRIMARY", "T1", "MIXED"]
_RENAMED = {
    "EchoTime": "EffectiveEchoTime",
    "ImagingFrequency": "TransmitterFrequency",
    "TemporalPositionIdentifier": "TemporalPositionIndex",
    "SequenceName": "PulseSequenceName",
}
_SHARED = {
    "MRImagingModifierSequence": ["TransmitterFrequency"],
    "MRTimingAndRelatedParametersSequence": ["RepetitionTime", "FlipAngle"],
}
_PER_FRAME = {
    "MREchoSequence": ["EffectiveEchoTime"],
    "MRImageFrameTypeSequence": ["FrameType", "ComplexImageComponent"],
    "FrameContentSequence": [
        "FrameAcquisitionDateTime",
        "TemporalPositionIndex",
        "StackID",
        "InStackPositionNumber",
        "DimensionIndexValues",
    ],
    "PlanePositionSequence": ["ImagePositionPatient"],
    "PlaneOrientationSequence": ["ImageOrientationPatient"],
    "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness", "SpacingBetweenSlices"],
    "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept", "RescaleType"],
    "SiemensFrameSequence": ["SiemensIceDims"],
    "PhilipsFrameSequence": ["PhilipsDynamicTime", "ImageType", "EchoNumbers"],
}
_DIMENSIONS = {
    "StackID": "FrameContentSequence",
    "InStackPositionNumber": "FrameContentSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
    "EffectiveEchoTime": "MREchoSequence",
}
_MAPPING = "RealWorldValueMappingSequence"
_CLASSIC_ONLY = ("AcquisitionDate", "AcquisitionTime", _MAPPING)


def enhanced(images: Sequence[Elements]) -> Elements:
    frames = [
        {_RENAMED.get(name, name): value for name, value in image.items()}
        | {
            "FrameType": image["ImageType"][:4],
            "ComplexImageComponent": _COMPONENTS[part_of(image["ImageType"]) or "mag"],
            "FrameAcquisitionDateTime": image["AcquisitionDate"] + image["AcquisitionTime"],
            "StackID": "1",
        }
        for image in images
    ]
    _index(frames)
    organisation = {"DimensionOrganizationUID": unique_id(images[0]["StudyInstanceUID"])}
    grouped = (name for names in (_SHARED | _PER_FRAME).values() for name in names)
    components = {frame["ComplexImageComponent"] for frame in frames}
    return (
        frames[0]
        | dict.fromkeys([*grouped, *_RENAMED.keys() - {"SequenceName"}, *_CLASSIC_ONLY])
        | {
            "ImageType": frames[0]["FrameType"] if len(components) == 1 else _MIXED,
            "SOPClassUID": uid.EnhancedMRImageStorage,
            "NumberOfFrames": len(frames),
            "DimensionOrganizationSequence": [organisation],
            "DimensionIndexSequence": [
                organisation | {"DimensionIndexPointer": name, "FunctionalGroupPointer": group}
                for name, group in _DIMENSIONS.items()
            ],
            "ComplexImageComponent": components.pop() if len(components) == 1 else "MIXED",
            "SharedFunctionalGroupsSequence": [_groups(frames[0], _SHARED)],
            "PerFrameFunctionalGroupsSequence": [
                _groups(frame, _PER_FRAME) | {_MAPPING: frame.get(_MAPPING)} for frame in frames
            ],
        }
    )


def _index(frames: list[Elements]) -> None:
    """Numbers the values along each dimension, in the order that they come."""
    slices: dict[object, int] = {}
    dimensions: dict[str, dict[object, int]] = {name: {} for name in _DIMENSIONS}
    for frame in frames:
        position = tuple(frame["ImagePositionPatient"])
        frame["InStackPositionNumber"] = slices.setdefault(position, len(slices) + 1)
        frame["DimensionIndexValues"] = [
            seen.setdefault(frame[name], len(seen) + 1) for name, seen in dimensions.items()
        ]
        frame["DimensionIndexValues"][2] = frame["TemporalPositionIndex"]


def _groups(frame: Elements, groups: dict[str, list[str]]) -> Elements:
    return {
        group: [{name: frame[name] for name in names}]
        for group, names in groups.items()
        if names[0] in frame
    }
