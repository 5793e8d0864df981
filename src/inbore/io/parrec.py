"""Philips' PAR/REC export, into images."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import parrec
from numpy.typing import NDArray

from inbore.errors import InboreError, InputError
from inbore.io.assembly.geometry import RAS_FROM_LPS
from inbore.io.assembly.image import Acquisition, Image, Meaning, Plan, Plane, seconds
from inbore.io.assembly.pairing import group_images
from inbore.io.assembly.scans import scan_of
from inbore.io.inputs import File
from inbore.io.labels import PROCESSED, VELOCITY, Part, derivation, is_localiser
from inbore.io.limits import check_size
from inbore.io.occasion import day_number
from inbore.io.phase_scale import philips_scale
from inbore.io.scan import Scan, unreadable
from inbore.io.text import identifying_words, masked

_PARTS: dict[int, Part] = {0: "mag", 1: "real", 2: "imag", 3: "phase"}
_PHASE_CONTRAST, _COMPUTED = 4, 5
"""Values of "scanning sequence"."""


@dataclass(frozen=True, slots=True, eq=False)
class _RecPixels:
    path: str
    offset: int
    shape: tuple[int, int]
    item_size: int
    whole_planes: int
    is_seekable = True

    @property
    def name(self) -> str:
        return self.path

    def load(self, planes: Sequence[int]) -> Iterator[NDArray[Any]]:
        try:
            content = File(self.path).read(self.offset, math.prod(self.shape) * self.item_size)
            values = np.frombuffer(content, f"<u{self.item_size}").reshape(self.shape)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {self.path}: {error}. Export it again.") from None
        return (values for _ in planes)


def parrec_scans(paths: list[str]) -> list[Scan]:
    """Either file of a pair stands for both."""
    scans = []
    for stem in dict.fromkeys(Path(path).with_suffix("") for path in paths):
        try:
            images = _images(*(_beside(stem, suffix) for suffix in (".PAR", ".REC")))
        except InputError as error:
            # FSL names its motion files .par too.
            is_stray = not any(_opens_as_par(path) for path in paths if path.startswith(str(stem)))
            scans.append(unreadable(stem.name, "PAR/REC", error, is_stray))
            continue
        for scan in map(scan_of, group_images(images)):
            scans.append(replace(scan, aliases=[*scan.aliases, stem.name]))
    return scans


def _opens_as_par(path: str) -> bool:
    return path.lower().endswith(".rec") or File(path).read(0, 1) == b"#"


def _beside(stem: Path, suffix: str) -> Path:
    for path in (stem.with_name(stem.name + ending) for ending in (suffix, suffix.lower())):
        if path.is_file():
            return path
    raise InputError(f"{stem}{suffix} is missing. A scan is a PAR file with its REC file.")


def _images(par: Path, rec: Path) -> list[Image]:
    try:
        with warnings.catch_warnings(action="ignore"), par.open(encoding="latin-1") as stream:
            general, lines = parrec.parse_PAR_header(stream)
            return _decoded(general, lines, rec)
    except InboreError:
        raise
    except (OSError, ValueError, LookupError, StopIteration, parrec.PARRECError) as error:
        raise InputError(f"Cannot read {par} as PAR/REC: {error}. Export it again.") from None


def _decoded(general: dict[str, Any], lines: NDArray[Any], rec: Path) -> list[Image]:
    words = identifying_words(general.get("patient_name", ""))
    description = masked(general["protocol_name"], words)
    protocol = {"Manufacturer": "Philips", "SeriesDescription": description}
    acquisition = Acquisition(
        "PAR/REC",
        general["acq_nr"],
        rec,
        protocol,
        is_localiser((), description),
        Plan(general["max_slices"], general["max_echoes"], general["max_dynamics"]),
        frozenset(),
        words,
        identity={"PatientName": general.get("patient_name", "")},
    )
    width, height = lines["recon resolution"][0].tolist()
    item_size = int(lines["image pixel size"][0]) // 8
    if np.ptp(lines["recon resolution"], axis=0).any() or item_size not in (1, 2):
        raise ValueError("its images differ in size, or are not of 8 or 16 bits")
    check_size((width, height), rec)
    size, available = width * height * item_size, rec.stat().st_size

    @cache
    def placed(slice_number: int) -> tuple[Plane, tuple[float, ...]]:
        return _geometry(general, lines, slice_number)

    images = []
    for line in lines:
        offset = int(line["index in REC file"]) * size
        whole = int(0 <= offset <= available - size)
        images.append(
            Image(
                acquisition,
                _RecPixels(str(rec), offset, (height, width), item_size, whole),
                0,
                _meaning(line, description),
                *placed(int(line["slice number"])),
                echo_time=seconds(float(line["echo_time"])),
                echo_number=int(line["echo number"]),
                repetition=int(line["dynamic scan number"]),
                elapsed=float(line["dyn_scan_begin_time"]) + float(line["trigger_time"]) / 1000,
                instance=int(line["index in REC file"]),
                day=day_number(general.get("exam_date", "")),
            )
        )
    return images


def _meaning(line: Any, description: str) -> Meaning:
    part, sequence = _PARTS.get(int(line["image_type_mr"])), int(line["scanning sequence"])
    slope, intercept = float(line["rescale slope"]), float(line["rescale intercept"])
    scale = philips_scale(intercept) if part == "phase" else None
    derived: str | None
    if part is None or sequence == _COMPUTED:
        derived = PROCESSED
    elif sequence == _PHASE_CONTRAST:
        derived = VELOCITY
    elif part == "phase" and not scale:
        derived = "a map in some other unit"
    else:
        derived = derivation(part, (), description, "")
    return Meaning(part or "mag", slope, intercept, scale, derived)


def _geometry(
    general: dict[str, Any], lines: NDArray[Any], slice_number: int
) -> tuple[Plane, tuple[float, ...]]:
    line = lines[lines["slice number"] == slice_number][:1].copy()
    (width, height), pixel_size = line["recon resolution"][0], line["pixel spacing"][0]
    thickness = float(line["slice thickness"][0])
    spacing = thickness + float(line["slice gap"][0])
    angulation = line["image angulation"][0]
    line["slice number"] = 1
    one_slice = general | {"max_slices": 1, "angulation": angulation, "off_center": np.zeros(3)}
    affine = RAS_FROM_LPS @ parrec.PARRECHeader(one_slice, line, True).get_affine()
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    # From (ap, fh, rl). The general header has one more digit, which is taken where they agree.
    centre = line["image offcentre"][0][[2, 0, 1]]
    along = (slice_number - (general["max_slices"] + 1) / 2) * spacing
    finer = general["off_center"][[2, 0, 1]] + along * axes[:, 2]
    if np.allclose(finer, centre, atol=0.03):
        centre = finer
    orientation = tuple(axes[:, :2].T.ravel().tolist())
    plane = Plane(
        int(width), int(height), orientation, tuple(pixel_size.tolist()), thickness, spacing
    )
    return plane, tuple((affine[:3, 3] + centre).tolist())
