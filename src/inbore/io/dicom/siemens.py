"""Siemens: VB to VE, with their mosaics, and XA."""

import math
import re
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from inbore.io.assembly.geometry import directions
from inbore.io.assembly.image import Meaning, Plane, Vector
from inbore.io.dicom.standard import Standard, shared_meaning
from inbore.io.dicom.tags import Tags
from inbore.io.phase_scale import ONE_TURN, PhaseScale

_STORED = PhaseScale(math.pi / 2048, "Siemens' convention: 4096 to a turn", widest=ONE_TURN)
_RESCALED = PhaseScale(math.pi / 4096, "Siemens' convention: ±4096 is ±π", widest=ONE_TURN)
# The reconstruction's loop counters. The first is the coil, or X for all of them.
_ICE_DIMS = re.compile(rb"(X|\d+)(_(X|\d+)){6}")
_SEVERAL_COILS = re.compile(r"^T:|[;,-]")


class Siemens(Standard):
    def __init__(self) -> None:
        self._mosaics: dict[object, dict[str, list[Any]]] = {}

    def customary_phase(self, tags: Tags, rescale: tuple[float, float]) -> Meaning:
        if rescale[1] == -4096:
            return shared_meaning("phase", *rescale, _RESCALED)
        if rescale == (1, 0) and not tags.integer("PixelRepresentation"):
            return shared_meaning("phase", 1.0, -2048.0, _STORED)
        return super().customary_phase(tags, rescale)

    def coil(self, tags: Tags) -> str:
        counters = tags.text("SiemensIceDims").encode()
        if not counters:
            # Parsing the whole CSA header would take as long as the rest of the file.
            header = tags.blob("SiemensCsaHeader")
            start = header.find(b"ICE_Dims\0")
            counters = header[start + 84 : start + 164] if start >= 0 else b""
        if (match := _ICE_DIMS.search(counters)) and match[1] != b"X":
            return match[1].decode()
        name = tags.text("SiemensCoils") or tags.text("SiemensXaCoils")
        return "" if _SEVERAL_COILS.search(name) else name

    def tiles(self, tags: Tags) -> int:
        if "MOSAIC" not in tags.values("ImageType"):
            return 0
        counts = tags.values("SiemensMosaicCount") or self._csa(tags).get("NumberOfImagesInMosaic")
        across = math.ceil(math.sqrt(counts[0])) if counts else 0
        if not counts or not across or (tags.integer("Rows") or 0) % across:
            raise ValueError("it is a mosaic, and the private tags that describe it are gone")
        return int(counts[0])

    def slices(self, tags: Tags, plane: Plane, position: Vector) -> tuple[Plane, list[Vector]]:
        count = self.tiles(tags)
        if not count:
            return plane, [position]
        # Sagittal slices may run against the normal, and only the CSA header says so.
        normal = self._csa(tags).get("SliceNormalVector") or directions(plane)[2]
        return _unpacked(plane, position, count, tuple(normal))

    def _csa(self, tags: Tags) -> dict[str, list[Any]]:
        """Of the series' first mosaic with this orientation."""
        key = tags.text("SeriesInstanceUID"), tags.values("ImageOrientationPatient")
        if key not in self._mosaics:
            with warnings.catch_warnings(action="ignore"):  # nibabel warns on this import.
                from nibabel.nicom import csareader
            header = tags.blob("SiemensCsaHeader")
            try:
                found = csareader.read(header)["tags"] if header else {}
            except csareader.CSAError, AssertionError:
                raise ValueError("its CSA header is corrupt") from None
            self._mosaics[key] = {name: tag["items"] for name, tag in found.items()}
        return self._mosaics[key]


@lru_cache(maxsize=16)
def _unpacked(
    mosaic: Plane, corner: Vector, count: int, normal: Vector
) -> tuple[Plane, list[Vector]]:
    """The header places the whole mosaic as if it were centred on the first slice."""
    across = math.ceil(math.sqrt(count))
    tile = mosaic._replace(width=mosaic.width // across, height=mosaic.height // across)
    margins = np.array([mosaic.width - tile.width, mosaic.height - tile.height]) / 2
    axes = directions(mosaic)
    first = corner + (margins * mosaic.pixel_size) @ axes[:2]
    step = axes[2] * np.sign(axes[2] @ normal) * (mosaic.slice_spacing or mosaic.thickness or 1)
    return tile, [tuple((first + z * step).tolist()) for z in range(count)]
