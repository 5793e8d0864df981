"""Dipole modelling of multispectral signal (DIMMS): the paper's method, by its numbered steps."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inbore.arrays import Integers, Mask, Reals
from inbore.marker.acquisition import Acquisition
from inbore.marker.implant import AXES, Implant
from inbore.marker.imprint import Imprint
from inbore.marker.result import Finding, Marker
from inbore.marker.views import view_of

AIMED_OFFSET = 1000.0
"""Hz."""
_CLUSTERS = 5
_FEWEST_CANDIDATES = 3


def dimms(
    images: Reals,
    acquisition: Acquisition,
    allowed: Mask,
    implant: Implant,
    axis: Reals | None,
    window: int,
    threshold: float,
) -> Finding:
    """`images` have their bins aligned, and `axis` is along the slab's own axes."""
    axes = AXES if axis is None else axis[None]
    imprint = Imprint.graded(implant, acquisition, 20, 1.0)
    heat = np.full(acquisition.shape, np.nan, np.float32)
    bins, found = chosen_bins(acquisition), []
    for z in np.flatnonzero(allowed.any(axis=(1, 2))).tolist():
        b = bins[z]
        plane, places = images[b, z], np.argwhere(allowed[z])
        values = plane[allowed[z]]
        is_candidate = darkest_cluster(values)
        if np.count_nonzero(is_candidate) < _FEWEST_CANDIDATES:
            continue
        models = normalised(
            model_signals(imprint, z, b, axes, window), acquisition.slice_weights()[b, z], values
        )
        energies = costs(plane, places, models)
        relative = energies / (energies[is_candidate].mean(axis=0) + 1e-30)  # Eq. 2
        index, g = np.unravel_index(
            np.where(is_candidate[:, None], relative, np.inf).argmin(), relative.shape
        )
        heat[z][allowed[z]] = relative[:, g]
        found.append(
            (float(relative[index, g]), (b, z, *places[index].tolist()), axes[g], models[g])
        )
    maps = acquisition.to_series_axes(heat)
    if not found:
        return Finding(
            verdict="indeterminate", reason="no slice has dark voxels to try.", normalised_cost=maps
        )
    best = [_marker(images, acquisition, implant, *min(found, key=lambda each: each[0]))]
    if best[0].score < threshold:  # Step 9
        return Finding(verdict="present", markers=best, normalised_cost=maps)
    return Finding(verdict="absent", candidates=best, normalised_cost=maps)


def model_signals(
    imprint: Imprint, z: int, b: int, axes: Sequence[Reals] | Reals, window: int
) -> Reals:
    """Steps 1 to 3 and 6: s for a marker amid a window of even tissue, for each axis."""
    acquisition, side = imprint.acquisition, slice(-(window // 2), window // 2 + 1)
    place = np.array([z * acquisition.voxel[0], 0, 0])
    changes = [imprint((slice(z, z + 1), side, side), place, axis)[b, 0] for axis in axes]
    return np.asarray(np.abs(acquisition.slice_weights()[b, z] + np.array(changes)))


def chosen_bins(acquisition: Acquisition) -> Integers:
    """Step 4: for each slice, the bin whose offset from that slice's spins is nearest 1 kHz."""
    offsets = np.subtract.outer(acquisition.protocol.bin_offsets, acquisition.slice_frequencies)
    return np.asarray(np.abs(offsets - AIMED_OFFSET).argmin(axis=0))


def normalised(models: Reals, background: float, measured: Reals) -> Reals:
    """Step 5: the model's even tissue takes the mean of the measured signal."""
    return np.asarray(models * (measured.mean() / max(background, 1e-6)))


def darkest_cluster(values: Reals) -> Mask:
    """Step 7's search space, by Lloyd's k-means from evenly spaced centres."""
    ordered = np.sort(values)
    totals = np.append(0, np.cumsum(ordered, dtype=float))
    centres = np.linspace(ordered[0], ordered[-1], 2 * _CLUSTERS + 1)[1::2]
    for _ in range(100):
        cuts = np.r_[0, np.searchsorted(ordered, (centres[1:] + centres[:-1]) / 2), len(ordered)]
        counts = np.diff(cuts)
        centres, before = (
            np.where(counts, np.diff(totals[cuts]) / np.maximum(counts, 1), centres),
            centres,
        )
        if np.array_equal(centres, before):
            break
    return np.asarray(values < (centres[0] + centres[1]) / 2)


def costs(plane: Reals, places: Integers, models: Reals) -> Reals:
    """Eq. 1: E, as (place, model), over a window round each place."""
    side = models.shape[-1]
    windows = sliding_window_view(np.pad(plane, side // 2, "reflect"), (side, side))
    flat = models.reshape(len(models), -1)
    energies = []
    for some in np.array_split(places, len(places) // 4096 + 1):
        seen = windows[*some.T].reshape(len(some), -1).astype(float)
        energies.append(
            np.sum(seen**2, axis=1)[:, None] - 2 * seen @ flat.T + np.sum(flat**2, axis=1)
        )
    return np.concatenate(energies)


def _marker(
    images: Reals,
    acquisition: Acquisition,
    implant: Implant,
    score: float,
    index: tuple[int, ...],
    axis: Reals,
    model: Reals,
) -> Marker:
    b, z, y, x = index
    position, half = np.array([z, y, x]) * acquisition.voxel, len(model) // 2
    reach = np.maximum(6, (half + 0.5) * acquisition.voxel * [0, 1, 1])
    box = acquisition.box(position - reach, position + reach)
    modelled = np.full(images[:, *box].shape, np.nan, np.float32)
    down, along = (
        np.arange(s.start, s.stop) - middle for s, middle in zip(box[1:], (y, x), strict=True)
    )
    modelled[b, z - box[0].start][np.ix_(abs(down) <= half, abs(along) <= half)] = model[
        np.ix_(*(offsets[abs(offsets) <= half] + half for offsets in (down, along)))
    ]
    view = view_of(acquisition, box, images[:, *box], modelled)
    direction = None if implant.shape == "sphere" else acquisition.axes @ axis
    return Marker(acquisition.to_ras(position), direction, score, view)
