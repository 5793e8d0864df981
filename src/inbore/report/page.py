"""The self-contained report.html."""

import base64
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import jinja2

from inbore.fatwater import FatWater
from inbore.marker import Location
from inbore.marker.result import DOUBTFUL, PRESENT
from inbore.report import fatwater, marker, thermometry, thermometry_tables
from inbore.report.overlay import Overlay
from inbore.report.picture import Picture
from inbore.thermometry import Thermometry

Files = tuple[dict[str, Any], dict[str, bytes]]
"""The summary, and the report's files by name."""

_MOST_NOTES = 12
_NOTABLE_MOTION = 0.25
"""Voxels."""


def thermometry_files(heat: Thermometry) -> Files:
    content, overlay, notes = thermometry_tables.summary(heat), Overlay.of(heat), defaultdict(list)
    for doubt in content["doubtful_slices"]:
        notes[doubt["status"], doubt["reason"]].append(doubt)
    _, _, depth, frames = heat.shape
    figures = {
        "peaks": frames > 1 and thermometry.dose(overlay),
        "regions": heat.regions and thermometry.regions(heat),
        "motion": content["greatest_motion_voxels"] > _NOTABLE_MOTION and thermometry.motion(heat),
        "species": thermometry.species(overlay),
        "slices": depth > 1 and thermometry.slices(overlay),
        "frames": frames > 1 and heat.stacks and thermometry.frames(overlay),
    }
    files = _files(
        content,
        thermometry.overview(overlay),
        notes=list(notes.items())[:_MOST_NOTES],
        dose_slice=thermometry.dose_slice(heat),
        **{name: isinstance(each, Picture) and each.png() for name, each in figures.items()},
    )
    return content, files | {"curves.csv": thermometry_tables.curves_csv(heat).encode()}


def fatwater_files(tissue: FatWater) -> Files:
    content = fatwater.summary(tissue)
    return content, _files(
        content,
        fatwater.overview(tissue),
        doubtful=fatwater.DOUBTFUL,
        spectra=fatwater.spectra(tissue).png(),
        lines=None if tissue.water_frequency is None else fatwater.lines(tissue).png(),
        slices=fatwater.slices(tissue).png() if content["shape"][2] > 1 else None,
    )


def marker_files(found: Location) -> Files:
    content, offsets = marker.summary(found), found.parameters["bin_offsets"].value
    named = [
        (f"{kind} {number}", one)
        for kind, some in (("Marker", found.markers), ("Candidate", found.candidates))
        for number, one in enumerate(some, 1)
    ]
    files = _files(
        content,
        marker.overview(found),
        close_ups=[(title, marker.close_up(one, offsets).png()) for title, one in named],
        present=PRESENT,
        doubtful=DOUBTFUL,
    )
    files["markers.mrk.json"] = marker.markups("Marker", found.markers, found.statement)
    if found.hiding_places:
        places = marker.markups("Hiding place", found.hiding_places, found.statement)
        files["hiding_places.mrk.json"] = places
    return content, files


def _files(summary: Mapping[str, Any], overview: Picture, **others: Any) -> dict[str, bytes]:
    picture, template = overview.png(), _templates().get_template(f"{summary['job']}.html")
    page = template.render(summary=summary, overview=picture, **others)
    return {"overview.png": picture, "report.html": page.encode()}


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("inbore.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    environment.filters["shown"] = _shown
    environment.filters["rounded"] = _rounded
    environment.filters["figures"] = lambda value: "" if value is None else f"{value:.3g}"
    return environment


def _rounded(value: float | list[float] | None, digits: int) -> str:
    numbers = value if isinstance(value, list) else [value]
    return ", ".join(f"{number:z.{digits}f}" for number in numbers if number is not None)


def _embedded(image: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value)) or "none"
    return "none" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
