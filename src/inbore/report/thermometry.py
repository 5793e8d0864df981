"""The figures of a thermometry report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from inbore.report.overlay import UNMEASURED_TINT, Overlay
from inbore.thermometry import Thermometry
from inbore.thermometry.patch import Status

__all__ = ["Overlay", "frames", "overview", "slices"]

_MOST_SLICES, _MOST_FRAMES = 12, 8


def overview(overlay: Overlay) -> Figure:
    """The hot spot's slice at its peak, beside its curve or, for one frame, its profile."""
    heat, spot = overlay.heat, overlay.heat.hot_spot
    x, y, z = spot.voxel
    figure = Figure(figsize=(10.5, 4.6))
    axes = figure.add_axes((0.06, 0.18, 0.36, 0.74))
    overlay.draw(axes, z, spot.frame)
    axes.plot(x, y, "o", markersize=7, markerfacecolor="none", markeredgecolor="black")
    axes.set_title(f"Slice {z}, {_moment(heat, spot.frame)}")
    overlay.colour_bar(figure, figure.add_axes((0.435, 0.18, 0.015, 0.74)))
    unmeasured = Patch(color=UNMEASURED_TINT, label="no measurement")
    figure.legend(handles=[unmeasured], loc="lower left", frameon=False)

    graph = figure.add_axes((0.6, 0.18, 0.38, 0.74))
    if len(heat.frames) > 1:
        _draw_curves(graph, heat)
    else:
        graph.plot(heat.temperature_change[:, y, z, 0], color="firebrick")
        graph.set(xlabel="x (voxels)", title=f"Profile through the hot spot, y = {y}")
    graph.set_ylabel("Temperature change (°C)")
    low, high = graph.get_ylim()
    graph.set_ylim(min(low, -1), max(high, 1))
    graph.grid(alpha=0.3)
    return figure


def slices(overlay: Overlay) -> Figure:
    """The slices round the hot spot, at its peak."""
    depth, spot = overlay.heat.magnitude.shape[2], overlay.heat.hot_spot
    first = max(0, min(spot.voxel[2] - _MOST_SLICES // 2, depth - _MOST_SLICES))
    shown = range(first, min(depth, first + _MOST_SLICES))
    return overlay.mosaic([(f"slice {z}", z, spot.frame) for z in shown])


def frames(overlay: Overlay) -> Figure:
    """The hot spot's slice at evenly spaced frames."""
    heat = overlay.heat
    shown = np.unique(np.linspace(0, len(heat.frames) - 1, _MOST_FRAMES).round().astype(int))
    z = heat.hot_spot.voxel[2]
    return overlay.mosaic([(_moment(heat, frame), z, frame) for frame in shown])


def _draw_curves(graph: Axes, heat: Thermometry) -> None:
    spot, times = heat.hot_spot, heat.frame_times
    when = np.arange(len(heat.frames)) if times is None else times
    marker = "o" if len(when) <= 60 else "."
    graph.plot(when, spot.curve, marker=marker, markersize=4, color="firebrick", label="this voxel")
    graph.plot(when, heat.frame_peak, ":", color="0.3", label="each frame's own peak")
    unusable = [frame.statuses[spot.voxel[2]] is Status.UNUSABLE for frame in heat.frames]
    if any(unusable):
        # Over the full height: a mark at any one level would read as a temperature.
        height = graph.get_xaxis_transform()
        graph.vlines(
            when[unusable], 0, 1, [UNMEASURED_TINT], transform=height, label="unusable frame"
        )
    if times is None:
        graph.xaxis.set_major_locator(MaxNLocator(integer=True))
    graph.set_xlabel("Frame (times are unknown)" if times is None else "Time (s)")
    graph.set_title(f"Hot spot, voxel {spot.voxel}")
    graph.legend(frameon=False, loc="best")


def _moment(heat: Thermometry, frame: int) -> str:
    time = heat.frames[frame].time
    return f"frame {frame}" + ("" if time is None else f" ({time:g} s)")
