"""The figures and the summary of a fat-water report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from nibabel.orientations import aff2axcodes

from inbore.fatwater import FatWater, Label
from inbore.fatwater.result import UNITS
from inbore.fatwater.spectrum import MAIN_LINE
from inbore.numerics.cells import bounding_box
from inbore.physics import hertz_per_ppm
from inbore.report.picture import Picture
from inbore.report.planes import UNMEASURED
from inbore.report.tables import heading

DOUBTFUL = 0.8
"""A confidence below this is counted in the summary."""
_LABEL_COLOURS = (UNMEASURED, "#2166ac", "#f2b701", "#7b3294")


class _Panel(NamedTuple):
    name: str
    title: str
    colours: Any
    limits: tuple[float | None, float | None] = (0, None)
    """None follows the map."""
    factor: float = 1.0


_OVERVIEW = (
    _Panel("water", "Water", "gray"),
    _Panel("fat", "Fat", "gray"),
    _Panel("fat_fraction", "Fat fraction", "viridis", (0, 1)),
    _Panel("labels", "Labels", ListedColormap(_LABEL_COLOURS), (-0.5, 3.5)),
    _Panel("field_map", "Field (Hz)", "Spectral_r", (None, None)),
    _Panel("r2star", "R2* (1/s)", "magma"),
    _Panel("confidence", "Confidence", "cividis", (0, 1)),
)
_LINES = tuple(
    panel
    for species in ("water", "fat")
    for panel in (
        _Panel(
            f"{species}_frequency", f"{species.title()} frequency (Hz)", "Spectral_r", (None, None)
        ),
        _Panel(f"{species}_t2star", f"{species.title()} T2* (ms)", "magma", factor=1000),
        _Panel(f"{species}_amplitude", f"{species.title()} amplitude", "viridis"),
    )
)


def summary(tissue: FatWater) -> dict[str, Any]:
    labelled, confidence = tissue.labels > 0, tissue.confidence
    return heading("fatwater", tissue, tissue.labels.shape, tissue.frame_times) | {
        "maps": {name: {"unit": UNITS[name]} for name in tissue.maps},
        "labels": tissue.counts,
        "doubtful_voxels": None
        if confidence is None
        else int(np.count_nonzero(labelled & (confidence < DOUBTFUL))),
        "shown_slice": shown_slice(tissue),
        "typical_voxels": {
            label.name.lower(): list(one.voxel) for label, one in tissue.typical.items()
        },
    }


def shown_slice(tissue: FatWater) -> int:
    """Of those with nearly the most tissue, the middle one."""
    areas = np.count_nonzero(tissue.labels[..., 0], axis=(0, 1))
    fullest = np.flatnonzero(areas >= 0.8 * areas.max())
    return int(fullest[len(fullest) // 2])


def overview(tissue: FatWater) -> Picture:
    return _panels(tissue, [panel for panel in _OVERVIEW if panel.name in tissue.maps], 4)


def lines(tissue: FatWater) -> Picture:
    return _panels(tissue, _LINES, 3)


def slices(tissue: FatWater) -> Picture:
    """The fat fraction of up to twelve, since a swap may lie in any."""
    depth = tissue.labels.shape[2]
    shown = np.unique(np.linspace(0, depth - 1, 12).round().astype(int)).tolist()
    panels = [_OVERVIEW[2]._replace(title=f"Slice {z}") for z in shown]
    return _panels(tissue, panels, 4, shown)


def spectra(tissue: FatWater) -> Picture:
    """Each voxel's echoes, transformed, about its own water frequency."""
    figure = Picture(figsize=(10.5, 2.9))
    figure.subplots_adjust(0.05, 0.17, 0.99, 0.82, 0.12)
    scale, times = hertz_per_ppm(tissue.parameters["field_strength"].value, 1), tissue.echo_times
    band = (len(times) - 1) / np.ptp(times) / scale
    ppm = np.linspace(-5.5, 2, 400)
    fat_line = getattr(tissue.parameters.get("fat_shift"), "value", MAIN_LINE)
    kinds = {Label.WATER: "water", Label.FAT: "fat", Label.BOTH: "mixed"}
    for axes, (label, kind) in zip(figure.subplots(1, 3), kinds.items(), strict=True):
        if (typical := tissue.typical.get(label)) is None:
            axes.set_axis_off()
            axes.text(0.5, 0.5, f"No {kind} voxel", ha="center", color="0.4")
            continue
        place = (*typical.voxel, 0)
        hertz = ppm * scale + tissue.field_map[place]
        spectrum = np.abs(np.exp(-2j * np.pi * np.outer(hertz, times)) @ typical.echoes)
        axes.plot(ppm, spectrum / spectrum.max(), color="0.15")
        for centre, colour in zip((0, fat_line), _LABEL_COLOURS[1:], strict=False):
            axes.axvline(centre, color=colour)
            for alias in centre + band * np.array([-2, -1, 1, 2]):
                axes.axvline(alias, color=colour, linestyle=":")
        title = (
            f"Typical {kind} voxel {typical.voxel}\nfat fraction {tissue.fat_fraction[place]:.2f}"
        )
        axes.set(xlim=ppm[[0, -1]], ylim=(0, 1.05), yticks=[], xlabel="ppm from water", title=title)
    return figure


def _panels(
    tissue: FatWater, panels: Sequence[_Panel], columns: int, planes: Sequence[int] = ()
) -> Picture:
    labelled = tissue.labels[..., 0].T > 0
    _, y, x = bounding_box(labelled if labelled.any() else ~labelled)
    affine = np.diag([1, -1, 1, 1]) if tissue.affine is None else tissue.affine
    across, up = np.linalg.norm(affine[:3, :2], axis=0)
    rows, width = -(-len(panels) // columns), 10.5 / columns
    tall = float(
        np.clip(0.74 * width * (y.stop - y.start) * up / (x.stop - x.start) / across, 0.8, 3.2)
    )
    figure = Picture(figsize=(10.5, rows * (tall + 0.45)))
    for index, panel in enumerate(panels):
        left, bottom = index % columns / columns, (rows - 1 - index // columns + 0.03) / rows
        height = tall / (tall + 0.45) / rows
        axes = figure.add_axes((left + 0.005, bottom, 0.74 / columns, height))
        bar = figure.add_axes((left + 0.77 / columns, bottom, 0.035 / columns, height))
        z = planes[index] if planes else shown_slice(tissue)
        _draw(axes, bar, tissue.maps[panel.name][x, y, z, 0].T * panel.factor, panel)
        axes.set_aspect(up / across)
        if aff2axcodes(affine)[1] in "AS":  # The front, or the head, at the top.
            axes.invert_yaxis()
    return figure


def _draw(axes: Axes, bar: Axes, values: Any, panel: _Panel) -> None:
    finite = values[np.isfinite(values)]
    own = np.percentile(finite, (2, 98)) if finite.size else (0, 1)
    low, high = (own[end] if limit is None else limit for end, limit in enumerate(panel.limits))
    picture = axes.imshow(values, panel.colours, vmin=low, vmax=high, interpolation="none")
    axes.set(title=panel.title, xticks=[], yticks=[], facecolor=UNMEASURED)
    scale = axes.figure.colorbar(picture, cax=bar)
    bar.tick_params(labelsize=8)
    if panel.name == "labels":
        scale.set_ticks(list(Label), labels=[label.name.lower() for label in Label])
