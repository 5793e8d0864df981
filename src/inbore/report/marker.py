"""The figures and the summary of a marker report, and its points for 3D Slicer."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from nibabel.affines import apply_affine

from inbore.arrays import Reals
from inbore.io.assembly.geometry import RAS_FROM_LPS
from inbore.marker import HidingPlace, Location, Marker
from inbore.marker.result import UNITS
from inbore.report.picture import Picture
from inbore.report.planes import Plane, planes_through
from inbore.report.tables import heading

_SCHEMA = (
    "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.0.json#"
)
_MARKER, _CANDIDATE, _HIDING, _SITE = "#ff3b30", "#ffb000", "#32c5ff", "#7ddc6b"
_MAPS = {
    "normalised_cost": ("En", "viridis", (0, 1.5)),
    "field_map": ("Field (Hz)", "Spectral_r", (-1500, 1500)),
}


def summary(found: Location) -> dict[str, Any]:
    return heading("marker", found, found.anatomy.shape, None) | {
        "verdict": found.verdict,
        "statement": found.statement,
        "markers": [_plain(marker, found) for marker in found.markers],
        "candidates": [_plain(marker, found) for marker in found.candidates],
        "hiding_places": [_plain(place, found) for place in found.hiding_places],
        "maps": {name: {"unit": UNITS[name]} for name in found.maps},
    }


def markups(name: str, points: Sequence[Marker | HidingPlace], statement: str) -> bytes:
    control_points = [
        {
            "label": f"{name} {number}",
            "description": statement,
            "position": apply_affine(RAS_FROM_LPS, point.position_ras_mm).round(3).tolist(),
            "positionStatus": "defined",
        }
        for number, point in enumerate(points, 1)
    ]
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "locked": True,
        "controlPoints": control_points,
    }
    return (json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n").encode()


def overview(found: Location) -> Picture:
    """The slice through the best place, beside the method's own map if it has one."""
    figure, maps = Picture(figsize=(10.5, 5.6)), found.maps
    figure.subplots_adjust(0.07, 0.2, 0.95, 0.93, 0.25)
    for axes, name in zip(figure.subplots(1, len(maps), squeeze=False)[0], maps, strict=True):
        plane = max(
            planes_through(maps[name], found.affine, _focus(found)), key=lambda p: p.values.size
        )
        if name in _MAPS:
            title, colours, limits = _MAPS[name]
            figure.colorbar(plane.draw(axes, colours, limits), ax=axes, label=title, shrink=0.7)
        else:
            plane.draw(axes, "gray", (0, float(np.percentile(plane.values, 99.8)) or 1))
        axes.set_title(plane.title)
        _annotate(axes, plane, found)
    if legend := dict(zip(*figure.axes[0].get_legend_handles_labels()[::-1], strict=True)):
        figure.legend(
            legend.values(),
            legend,
            loc="upper left",
            fontsize=9,
            facecolor="0.2",
            labelcolor="white",
            markerscale=0.6,
        )
    figure.text(0.5, 0.015, found.statement, ha="center", va="bottom", wrap=True)
    return figure


def close_up(marker: Marker, offsets: Sequence[float]) -> Picture:
    """Measured beside modelled: three planes of the bins together, and then bin by bin."""
    view = marker.view
    volumes = {"Measured": view.measured} | (
        {} if view.modelled is None else {"Modelled": view.modelled}
    )
    # A method that models one bin shows that one.
    modelled = np.flatnonzero(np.isfinite(list(volumes.values())[-1]).any(axis=(0, 1, 2)))
    shown = modelled[np.unique(np.linspace(0, len(modelled) - 1, 4).round().astype(int))]
    figure = Picture(
        figsize=(10.5, 1.95 * len(volumes) + 1.85 * len(volumes) * (len(shown) > 1) + 0.9)
    )
    rows = figure.subplots(len(volumes) * (1 + (len(shown) > 1)), 4, squeeze=False)
    figure.subplots_adjust(
        0.07, 0.5 / figure.get_figheight(), 0.99, 1 - 0.3 / figure.get_figheight(), 0.3, 0.55
    )
    combined = {
        name: np.linalg.norm(values[..., modelled], axis=3) for name, values in volumes.items()
    }

    def panels() -> Iterator[tuple[Axes, str, Plane, float]]:
        for row, name in enumerate(volumes):
            for axes, plane in zip(
                rows[row],
                planes_through(combined[name], view.affine, marker.position_ras_mm),
                strict=False,
            ):
                yield axes, f"{name}, {plane.name}", plane, float(combined["Measured"].max())
            for axes, b in zip(
                rows[len(volumes) + row] if len(shown) > 1 else [], shown, strict=False
            ):
                planes = planes_through(volumes[name][..., b], view.affine, marker.position_ras_mm)
                yield (
                    axes,
                    f"{name}, {offsets[b]:+g} Hz",
                    max(planes, key=lambda p: p.values.size),
                    float(view.measured.max()),
                )

    for axes in rows.flat:
        axes.set_axis_off()
    for axes, title, plane, brightest in panels():
        axes.set_axis_on()
        plane.draw(axes, "gray", (0, brightest))
        axes.set_title(title, fontsize=10)
        axes.plot(*plane.place(marker.position_ras_mm), "+", color=_MARKER, markersize=7)
    return figure


def _annotate(axes: Axes, plane: Plane, found: Location) -> None:
    """Every place, seen along the plane's normal."""
    for label, markers, colour in (
        ("Marker", found.markers, _MARKER),
        ("Candidate", found.candidates, _CANDIDATE),
    ):
        for number, marker in enumerate(markers, 1):
            place = plane.place(marker.position_ras_mm)
            axes.plot(*place, "o", color=colour, fillstyle="none", markersize=16, label=label)
            axes.annotate(str(number), place, (9, 7), textcoords="offset points", color=colour)
    circles = [
        ("Hiding place", each.position_ras_mm, each.radius_mm + 1, _HIDING)
        for each in found.hiding_places
    ]
    if (near := found.parameters["near"].value) is not None:
        circles.append(("Searched", near, found.parameters["radius"].value, _SITE))
    for label, centre, radius, colour in circles:
        axes.add_patch(
            Circle(
                plane.place(centre), radius, fill=False, color=colour, linestyle="--", label=label
            )
        )


def _focus(found: Location) -> Reals:
    places: list[Marker | HidingPlace] = [*found.markers, *found.candidates, *found.hiding_places]
    if places:
        return places[0].position_ras_mm
    middle = apply_affine(found.affine, (np.array(found.anatomy.shape) - 1) / 2)
    return np.asarray(found.parameters["near"].value or middle)


def _plain(point: Marker | HidingPlace, found: Location) -> dict[str, Any]:
    voxel = apply_affine(np.linalg.inv(found.affine), point.position_ras_mm)
    values = {name: value for name, value in vars(point).items() if name != "view"} | {
        "voxel": voxel
    }
    return {
        name: None if value is None else np.round(np.float64(value), 3).tolist()
        for name, value in values.items()
    }
