"""The figures of a thermometry report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from inbore.arrays import Reals
from inbore.report.overlay import PLAIN_COLOURS, RISE_COLOURS, UNMEASURED_TINT, Overlay, Scale
from inbore.report.picture import Picture
from inbore.thermometry import Status, Thermometry

__all__ = ["Overlay", "dose", "frames", "motion", "overview", "regions", "slices", "species"]

_MOST_SLICES, _MOST_FRAMES, _MOST_REGIONS = 12, 8, 10
_SPECIES_LABELS = {
    "absolute_temperature": "Absolute temperature (°C)",
    "water_r2star_change": "Water: change in R2* (1/s)",
    "water_amplitude_change": "Water: change in amplitude",
    "fat_r2star_change": "Fat: change in R2* (1/s)",
    "fat_amplitude_change": "Fat: change in amplitude",
}


def overview(overlay: Overlay) -> Picture:
    """The hot spot's slice at its peak, beside its curve or, for one frame, its profile."""
    heat, spot = overlay.heat, overlay.heat.hot_spot
    (x, y, z), volume = spot.voxel, heat.hottest.temperature_change
    figure = Picture(figsize=(10.5, 4.6))
    axes = figure.add_axes((0.06, 0.18, 0.36, 0.74))
    overlay.draw(axes, volume, z)
    axes.plot(x, y, "o", markersize=7, markerfacecolor="none", markeredgecolor="black")
    axes.set_title(f"Slice {z}, {_moment(heat, spot.frame)}")
    overlay.scale.bar(figure, figure.add_axes((0.435, 0.18, 0.015, 0.74)))
    unmeasured = Patch(color=UNMEASURED_TINT, label="no measurement")
    figure.legend(handles=[unmeasured], loc="lower left", frameon=False)

    graph = figure.add_axes((0.6, 0.18, 0.38, 0.74))
    if len(heat.frames) > 1:
        _draw_hot_spot(graph, heat)
    else:
        graph.plot(volume[:, y, z], color="firebrick")
        graph.set(xlabel="x (voxels)", title=f"Profile through the hot spot, y = {y}")
    _in_degrees(graph)
    return figure


def dose(overlay: Overlay) -> Picture:
    """In the slice with most lesion: the peak temperature, any dose, and the uncertainty."""
    heat, z = overlay.heat, dose_slice(overlay.heat)
    body, uncertainty = heat.parameters["body_temperature"].value, heat.hottest.uncertainty
    top = float(np.nanmax(heat.peak_temperature, initial=body + 5))
    typical = np.median(uncertainty[np.isfinite(uncertainty)]) if heat.hottest.mapped_voxels else 1
    panels = [
        (heat.peak_temperature, Scale("Peak temperature (°C)", Normalize(body, top), RISE_COLOURS)),
        (
            uncertainty,
            Scale(
                f"Uncertainty in frame {heat.hottest_frame} (°C)",
                Normalize(0, 4 * float(typical)),
                PLAIN_COLOURS,
            ),
        ),
    ]
    if not heat.dose:
        return _row(overlay, panels, z)[0]
    panels.insert(1, (heat.dose.cem43, Scale("CEM43 (min)", LogNorm(1, 1e4), RISE_COLOURS)))
    figure, axes = _row(overlay, panels, z)
    for mask, colour in ((heat.dose.lesion, "blue"), (heat.dose.is_lower_bound, "cyan")):
        if 0 < np.count_nonzero(mask[:, :, z]) < mask[:, :, z].size:
            axes[1].contour(mask[:, :, z].T, [0.5], colors=colour, linewidths=1)
    return figure


def dose_slice(heat: Thermometry) -> int:
    if heat.dose and heat.dose.lesion.any():
        return int(heat.dose.lesion.sum(axis=(0, 1)).argmax())
    return heat.hot_spot.voxel[2]


def species(overlay: Overlay) -> Picture | None:
    """What else the echoes give, in the hottest frame."""
    panels, z = [], overlay.heat.hot_spot.voxel[2]
    for name, label in _SPECIES_LABELS.items():
        volume = overlay.heat.hottest.maps.get(name, np.full((1, 1, z + 1), np.nan))
        if len(values := volume[:, :, z][np.isfinite(volume[:, :, z])]):
            low, high = np.percentile(values, [0.5, 99.5])
            limit = max(-low, high, 0.1 if "amplitude" in name else 5)
            scale = Scale(label, Normalize(-limit, limit))
            if name == "absolute_temperature":
                scale = Scale(label, Normalize(low - 1, high + 1), PLAIN_COLOURS)
            panels.append((volume, scale))
    return _row(overlay, panels, z)[0] if panels else None


def regions(heat: Thermometry) -> Picture:
    figure = Picture(figsize=(10.5, 3.6))
    graph = figure.add_axes((0.07, 0.15, 0.7, 0.8))
    shown, lines = list(heat.curves.items())[:_MOST_REGIONS], []
    for _, curve in shown:
        lines += _against_time(graph, heat, curve.mean)
        _against_time(graph, heat, curve.greatest, ":", color=lines[-1].get_color())
    legend = figure.legend(lines, ["region"] * len(lines), loc="upper right", frameon=False)
    for text, (name, _) in zip(legend.get_texts(), shown, strict=True):
        text.set(text=name.encode("ascii", "replace").decode()[:24], parse_math=False)
    _in_degrees(graph)
    return figure


def motion(heat: Thermometry) -> Picture:
    figure = Picture(figsize=(10.5, 2.4))
    graph = figure.add_axes((0.07, 0.22, 0.91, 0.72))
    moved = np.array([frame.motion if frame.mapped_voxels else np.nan for frame in heat.frames])
    _against_time(graph, heat, moved, color="0.3")
    for status, colour in ((Status.BASELINE, "tab:blue"), (Status.REFERENCELESS, "tab:orange")):
        own = np.where([frame.status is status for frame in heat.frames], moved, np.nan)
        if np.isfinite(own).any():
            _against_time(graph, heat, own, ".", color=colour, label=status)
    graph.set_ylabel("Motion (voxels)")
    graph.legend(frameon=False, loc="upper left", ncols=2)
    graph.set_ylim(0, 1.3 * np.nanmax(moved))
    return figure


def slices(overlay: Overlay) -> Picture:
    """The slices round the hot spot, at its peak."""
    heat = overlay.heat
    depth, volume = heat.shape[2], heat.hottest.temperature_change
    first = max(0, min(heat.hot_spot.voxel[2] - _MOST_SLICES // 2, depth - _MOST_SLICES))
    shown = range(first, min(depth, first + _MOST_SLICES))
    return overlay.mosaic([(f"slice {z}", volume, z) for z in shown])


def frames(overlay: Overlay) -> Picture:
    """The hot spot's slice at evenly spaced frames."""
    heat = overlay.heat
    shown = np.unique(np.linspace(0, len(heat.frames) - 1, _MOST_FRAMES).round().astype(int))
    z, stack = heat.hot_spot.voxel[2], heat.stacks["temperature_change"]
    return overlay.mosaic([(_moment(heat, frame), stack[..., frame], z) for frame in shown])


def _row(
    overlay: Overlay, panels: Sequence[tuple[Reals, Scale]], z: int
) -> tuple[Picture, list[Axes]]:
    width = 1 / max(len(panels), 3)
    figure, every = Picture(figsize=(10.5, 10.5 * width + 0.8)), []
    strip = 0.8 / figure.get_figheight()
    for index, (volume, scale) in enumerate(panels):
        left = index * width + 0.01
        every.append(figure.add_axes((left, strip, width - 0.02, 0.99 - strip)))
        overlay.draw(every[-1], volume, z, scale)
        every[-1].set_axis_off()
        bar = figure.add_axes((left + 0.015, 0.7 * strip, width - 0.05, 0.18 * strip))
        scale.bar(figure, bar, "horizontal")
        bar.xaxis.label.set_fontsize(10 if len(panels) < 5 else 8.5)
    return figure, every


def _draw_hot_spot(graph: Axes, heat: Thermometry) -> None:
    spot, marker = heat.hot_spot, "o" if len(heat.frames) <= 60 else ""
    style = {"marker": marker, "markersize": 4, "color": "firebrick"}
    if heat.stacks:
        _against_time(graph, heat, spot.curve, label="this voxel", **style)
        style = {"linestyle": ":", "color": "0.3"}
    _against_time(graph, heat, heat.frame_peak, label="each frame's own peak", **style)
    unusable = [frame.statuses[spot.voxel[2]] is Status.UNUSABLE for frame in heat.frames]
    if any(unusable):
        # Over the full height: a mark at any one level would read as a temperature.
        height, when = graph.get_xaxis_transform(), _when(heat)[unusable]
        graph.vlines(when, 0, 1, [UNMEASURED_TINT], transform=height, label="unusable frame")
    graph.set_title(f"Hot spot, voxel {spot.voxel}")
    graph.legend(frameon=False, loc="best" if len(heat.frames) < 1000 else "upper left")


def _against_time(
    graph: Axes, heat: Thermometry, values: Reals, *form: str, **style: Any
) -> list[Line2D]:
    """With a break at each pause."""
    breaks = [scan.frames.start for scan in heat.scans[1:]]
    when, values = (np.insert(each.astype(float), breaks, np.nan) for each in (_when(heat), values))
    if heat.frame_times is None:
        graph.xaxis.set_major_locator(MaxNLocator(integer=True))
    graph.set_xlabel("Frame (times are unknown)" if heat.frame_times is None else "Time (s)")
    return graph.plot(when, values, *form, **style)


def _when(heat: Thermometry) -> Reals:
    return np.arange(float(len(heat.frames))) if heat.frame_times is None else heat.frame_times


def _in_degrees(graph: Axes) -> None:
    low, high = graph.get_ylim()
    graph.set(ylabel="Temperature change (°C)", ylim=(min(low, -1), max(high, 1)))
    graph.grid(alpha=0.3)


def _moment(heat: Thermometry, frame: int) -> str:
    time = heat.frames[frame].time
    return f"frame {frame}" + ("" if time is None else f" ({time:g} s)")
