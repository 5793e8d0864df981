"""Maps drawn over anatomy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from nibabel.orientations import aff2axcodes

from inbore.arrays import Reals
from inbore.numerics.cells import bounding_box, grown
from inbore.report.picture import Picture
from inbore.thermometry import Thermometry

UNMEASURED_TINT = (0.42, 0.62, 0.36)
_GREY = 0.55
_LEAST_RANGE = 5.0
"""°C. An unheated scan must look unheated."""

# Clear at zero, so that the anatomy shows.
CHANGE_COLOURS = LinearSegmentedColormap.from_list(
    "change",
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
RISE_COLOURS = LinearSegmentedColormap.from_list("rise", CHANGE_COLOURS(np.linspace(0.5, 1, 128)))
PLAIN_COLOURS = colormaps["magma"]


class Scale(NamedTuple):
    label: str
    norm: Normalize
    colours: Colormap = CHANGE_COLOURS

    def bar(self, figure: Picture, axes: Axes, orientation: str = "vertical") -> None:
        axes.set_facecolor((_GREY * 0.8,) * 3)
        mappable = ScalarMappable(self.norm, self.colours)
        figure.colorbar(mappable, cax=axes, label=self.label, orientation=orientation)


@dataclass(frozen=True)
class Overlay:
    """One crop, grey scale and temperature scale for every picture of a result."""

    heat: Thermometry
    x: slice
    y: slice
    white: float
    scale: Scale

    @classmethod
    def of(cls, heat: Thermometry) -> Overlay:
        white = float(np.percentile(heat.magnitude, 99.5)) or 1.0
        shown = (np.isfinite(heat.peak_temperature) | (heat.magnitude > 0.25 * white)).T
        _, y, x = grown(bounding_box(shown if shown.any() else ~shown), 4, shown.shape)
        limit = float(np.fmax(np.ceil(abs(heat.hot_spot.peak)), _LEAST_RANGE))
        return cls(heat, x, y, white, Scale("Temperature change (°C)", Normalize(-limit, limit)))

    @property
    def aspect(self) -> float:
        """A voxel's height over its width."""
        if self.heat.affine is None:
            return 1.0
        width, height = np.linalg.norm(self.heat.affine[:3, :2], axis=0)
        return float(height / width)

    @property
    def senses(self) -> tuple[int, int]:
        """Whether x runs to the right and y upwards (1) or not (-1), as radiologists view them."""
        if self.heat.affine is None:
            return 1, 1
        across, up, _ = aff2axcodes(self.heat.affine)
        return -1 if across in ("R", "A") else 1, -1 if up in ("P", "I") else 1

    def picture(self, volume: Reals, z: int, scale: Scale | None = None) -> Reals:
        """RGB, (y, x, 3)."""
        values, scale = volume[self.x, self.y, z].T, scale or self.scale
        grey = np.clip(self.heat.magnitude[self.x, self.y, z].T / self.white, 0, 1)[..., None]
        grey **= 0.7
        colour = scale.colours(scale.norm(np.clip(np.nan_to_num(values), scale.norm.vmin, None)))
        opacity = colour[..., 3:]
        measured = opacity * colour[..., :3] + (1 - opacity) * _GREY * grey
        return np.asarray(np.where(np.isnan(values)[..., None], grey * UNMEASURED_TINT, measured))

    def draw(self, axes: Axes, volume: Reals, z: int, scale: Scale | None = None) -> None:
        """With voxel indices on the axes, and the patient's directions where they are known."""
        x, y = ((span.start - 0.5, span.stop - 0.5) for span in (self.x, self.y))
        picture, (across, up) = self.picture(volume, z, scale), self.senses
        axes.imshow(
            picture, origin="lower", extent=(*x, *y), aspect=self.aspect, interpolation="none"
        )
        affine = self.heat.affine
        towards = ["", ""] if affine is None else [f", towards {c}" for c in aff2axcodes(affine)]
        axes.set(xlim=x[::across], ylim=y[::up])
        axes.set(xlabel=f"x (voxels{towards[0]})", ylabel=f"y (voxels{towards[1]})")

    def mosaic(self, panels: Sequence[tuple[str, Reals, int]]) -> Picture:
        """Labelled (label, volume, slice) pictures, as one image so that it draws quickly."""
        width, height = self.x.stop - self.x.start, self.y.stop - self.y.start
        columns, (across, up) = min(len(panels), 4), self.senses
        rows = -(-len(panels) // columns)
        image = np.ones((rows * height, columns * width, 3))
        tall = np.clip(9.3 * rows * height * self.aspect / (columns * width), 2, 3.5 * rows)
        figure = Picture(figsize=(10.5, tall + 0.2))
        axes = figure.add_axes((0.005, 0.02, 0.89, 0.96))
        for index, (label, volume, z) in enumerate(panels):
            left, bottom = index % columns * width, (rows - 1 - index // columns) * height
            picture = self.picture(volume, z)[::up, ::across]
            image[bottom : bottom + height, left : left + width] = picture
            corner = left + 0.02 * width, bottom + 0.97 * height
            axes.text(*corner, label, color="white", va="top", bbox={"color": "black", "pad": 1})
        axes.imshow(image, origin="lower", aspect=self.aspect, interpolation="none")
        axes.set_axis_off()
        self.scale.bar(figure, figure.add_axes((0.91, 0.1, 0.015, 0.8)))
        return figure
