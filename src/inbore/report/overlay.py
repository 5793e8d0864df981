"""Temperature drawn over anatomy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from nibabel.orientations import aff2axcodes

from inbore.arrays import Reals
from inbore.numerics.cells import bounding_box
from inbore.thermometry import Thermometry

UNMEASURED_TINT = (0.42, 0.62, 0.36)
_GREY = 0.55
_LEAST_RANGE = 5.0
"""°C. An unheated scan must look unheated."""

# Clear at zero, so that the anatomy shows.
_COLOURS = LinearSegmentedColormap.from_list(
    "temperature change",
    [
        (0.0, (0.75, 1.0, 1.0, 1.0)),
        (0.18, (0.0, 0.65, 1.0, 1.0)),
        (0.38, (0.1, 0.15, 0.85, 0.9)),
        (0.49, (0.1, 0.15, 0.85, 0.0)),
        (0.51, (0.75, 0.05, 0.05, 0.0)),
        (0.62, (0.75, 0.05, 0.05, 0.9)),
        (0.82, (1.0, 0.55, 0.0, 1.0)),
        (1.0, (1.0, 1.0, 0.5, 1.0)),
    ],
)


@dataclass(frozen=True)
class Overlay:
    """One crop, grey scale and colour scale for every picture of a result."""

    heat: Thermometry
    x: slice
    y: slice
    white: float
    scale: Normalize

    @classmethod
    def of(cls, heat: Thermometry) -> "Overlay":
        white = float(np.percentile(heat.magnitude, 99.5)) or 1.0
        shown = np.isfinite(heat.temperature_change).any(axis=3) | (heat.magnitude > 0.25 * white)
        _, y, x = bounding_box((shown if shown.any() else ~shown).T)
        x, y = (
            slice(max(span.start - 4, 0), min(span.stop + 4, count))
            for span, count in zip((x, y), shown.shape, strict=False)
        )
        limit = float(np.fmax(np.ceil(abs(heat.hot_spot.peak)), _LEAST_RANGE))
        return cls(heat, x, y, white, Normalize(-limit, limit))

    @property
    def aspect(self) -> float:
        """A voxel's height over its width."""
        if self.heat.affine is None:
            return 1.0
        width, height = np.linalg.norm(self.heat.affine[:3, :2], axis=0)
        return float(height / width)

    def picture(self, z: int, frame: int) -> Reals:
        """RGB, (y, x, 3)."""
        degrees = self.heat.temperature_change[self.x, self.y, z, frame].T
        grey = (
            np.clip(self.heat.magnitude[self.x, self.y, z].T / self.white, 0, 1)[..., None] ** 0.7
        )
        colour = _COLOURS(self.scale(np.nan_to_num(degrees)))
        opacity = colour[..., 3:]
        measured = opacity * colour[..., :3] + (1 - opacity) * _GREY * grey
        return np.asarray(np.where(np.isnan(degrees)[..., None], grey * UNMEASURED_TINT, measured))

    def draw(self, axes: Axes, z: int, frame: int) -> None:
        """With voxel indices on the axes, and the patient's directions where they are known."""
        x, y = self.x, self.y
        extent = (x.start - 0.5, x.stop - 0.5, y.start - 0.5, y.stop - 0.5)
        picture = self.picture(z, frame)
        axes.imshow(
            picture, origin="lower", extent=extent, aspect=self.aspect, interpolation="none"
        )
        affine = self.heat.affine
        towards = ["", ""] if affine is None else [f", towards {c}" for c in aff2axcodes(affine)]
        axes.set(xlabel=f"x (voxels{towards[0]})", ylabel=f"y (voxels{towards[1]})")

    def mosaic(self, panels: Sequence[tuple[str, int, int]]) -> Figure:
        """Labelled (label, slice, frame) pictures, as one image so that it draws quickly."""
        width, height = self.x.stop - self.x.start, self.y.stop - self.y.start
        columns = min(len(panels), 4)
        rows = -(-len(panels) // columns)
        image = np.ones((rows * height, columns * width, 3))
        tall = np.clip(9.3 * rows * height * self.aspect / (columns * width), 2, 3.5 * rows)
        figure = Figure(figsize=(10.5, tall + 0.2))
        axes = figure.add_axes((0.005, 0.02, 0.89, 0.96))
        for index, (label, z, frame) in enumerate(panels):
            left, bottom = index % columns * width, (rows - 1 - index // columns) * height
            image[bottom : bottom + height, left : left + width] = self.picture(z, frame)
            corner = left + 0.02 * width, bottom + 0.97 * height
            axes.text(*corner, label, color="white", va="top", bbox={"color": "black", "pad": 1})
        axes.imshow(image, origin="lower", aspect=self.aspect, interpolation="none")
        axes.set_axis_off()
        self.colour_bar(figure, figure.add_axes((0.91, 0.1, 0.015, 0.8)))
        return figure

    def colour_bar(self, figure: Figure, axes: Axes) -> None:
        axes.set_facecolor((_GREY * 0.8,) * 3)
        mappable = ScalarMappable(self.scale, _COLOURS)
        figure.colorbar(mappable, cax=axes, label="Temperature change (°C)")
