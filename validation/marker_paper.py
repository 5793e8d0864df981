"""The marker paper's simulations and phantoms: `python validation/marker_paper.py`.

It draws the paper's figures 1 and 2 in docs/images/.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import ttest_ind

from inbore.marker import PAPER_PROTOCOL, Implant, Protocol, locate
from inbore.marker.acquisition import Acquisition
from inbore.marker.dimms import costs, model_signals
from inbore.marker.imprint import Imprint
from inbore.simulate import biopsy

from figures import save

ALONG_B0, TRUE, MIDDLE = (0, 0, 1), Implant(), (24, 24, 4)
ANGLES = list(product((0, 45, 90, 135), repeat=2))
HOURGLASS = replace(TRUE, shape="hourglass")
REPEATS = 5


def gel(seed=0, **scene):
    usual = {"implant": TRUE, "axis": ALONG_B0, "air": "none", "snr": 20}
    return biopsy(anatomy="gel", slices=8, seed=seed, **usual | scene)


def dimms(scan, **options):
    """With the paper's model: a 3 mm titanium rod along B0."""
    return locate(scan.series, "dimms", near=scan.site_ras_mm, **{"axis": ALONG_B0} | options)


def en(options=None, **scene):
    """In the marker's slice, as a mean over noise."""
    maps = (dimms(gel(seed, **scene), **options or {}).normalised_cost for seed in range(REPEATS))
    return np.mean([np.nanmin(values[:, :, MIDDLE[2]]) for values in maps])


def direction(phi, theta):
    phi, theta = np.radians([phi, theta])
    return np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)


def geometries(voxel, window, hourglass=HOURGLASS):
    """The +700 Hz images of a rod and an hourglass; and E for the same and the other geometry."""
    affine = np.eye(4)
    affine[:3, :3] = np.eye(3)[:, [0, 2, 1]] * voxel
    acquisition = Acquisition.of(Protocol.of(PAPER_PROTOCOL), affine, (1, window, window))
    imprints = (Imprint.graded(implant, acquisition, 40, 1) for implant in (TRUE, hourglass))
    models = np.array(
        [model_signals(imprint, 0, 2, [acquisition.b0], window)[0] for imprint in imprints]
    )
    random, same, different = np.random.default_rng(0), [], []
    for own, _ in product((0, 1), range(10)):
        noise = random.normal(0, 1 / 20, (2, window, window))
        (energies,) = costs(
            np.hypot(models[own] + noise[0], noise[1]), np.full((1, 2), window // 2), models
        )
        same.append(energies[own] / window**2)
        different.append(energies[1 - own] / window**2)
    print(
        f"Voxels of {voxel} mm: mean E a voxel {np.mean(same):.5f} for the same geometry and "
        f"{np.mean(different):.5f} for the other; p = {ttest_ind(same, different).pvalue:.2g}"
    )
    return models


def figure_1():
    figure = Figure(figsize=(13, 9), layout="constrained")
    panels = iter(figure.subplots(3, 4).flat)
    sweeps = {
        "A: susceptibility (ppm)": {
            x: en(implant=replace(TRUE, susceptibility=x)) for x in range(100, 261, 20)
        },
        "B: length (mm)": {x: en(implant=replace(TRUE, length=x)) for x in range(1, 6)},
        "C: orientation (phi, theta)": {f"{a},{b}": en(axis=direction(a, b)) for a, b in ANGLES},
        "D: window (voxels)": {x: en({"window": x}) for x in range(3, 20, 2)},
        "E: SNR": {x: en(snr=x) for x in (3, 5, 10, 20, 50, 150)},
    }
    for title, values in sweeps.items():
        print(title, {key: round(float(value), 2) for key, value in values.items()})
        axes = next(panels)
        axes.plot(list(map(str, values)), list(values.values()), "o-")
        axes.axhline(0.7, color="0.6", linestyle=":")
        axes.set(title=title, ylabel="En", ylim=(0, 1))
        axes.tick_params("x", rotation=90 * (len(values) > 8))
    print("At the paper's lowest SNR, 1.5:", dimms(gel(snr=1.5)).statement)
    axes = next(panels)
    heat = axes.imshow(dimms(gel()).normalised_cost[16:33, 16:33, MIDDLE[2]].T, origin="lower")
    figure.colorbar(heat)
    axes.set(title="F: En round the marker", xticks=[], yticks=[])
    for axes in (next(panels), next(panels)):
        axes.set_axis_off()
    for voxel, window in (((2, 0.8, 0.8), 9), ((0.1, 0.1, 0.1), 71)):
        for name, model in zip(("rod", "hourglass"), geometries(voxel, window), strict=True):
            axes = next(panels)
            axes.imshow(model, "gray", vmin=0, vmax=2, origin="lower")
            axes.set(title=f"G: {name}, {voxel[1]} mm", xticks=[], yticks=[])
    print("With an hourglass of the rod's volume:")
    wider = replace(HOURGLASS, diameter=TRUE.diameter * (TRUE.volume / HOURGLASS.volume) ** 0.5)
    geometries((2, 0.8, 0.8), 9, wider)
    geometries((0.1, 0.1, 0.1), 71, wider)
    save(figure, "marker_figure_1", 80)


def figure_2():
    phantoms = {
        "Marker": {},
        "Air": {"air": "floating", "markers": 0},
        "Marker in air": {"air": "surrounding"},
    }
    figure = Figure(figsize=(7, 10), layout="constrained")
    for row, (name, scene) in zip(figure.subplots(3, 2), phantoms.items(), strict=True):
        scans = [gel(seed, **scene) for seed in range(9)]
        scores = [(found.markers + found.candidates)[0].score for found in map(dimms, scans)]
        verdicts = [locate(scan.series).verdict for scan in scans]
        print(
            f"{name}: En {np.median(scores):.2f} ({min(scores):.2f} to {max(scores):.2f}); "
            f"present in {np.sum(np.less(scores, 0.7))} of 9 by dimms and "
            f"{verdicts.count('present')} by auto"
        )
        for axes, b in zip(row, (2, 3), strict=True):
            axes.imshow(
                scans[0].series.data[12:37, 12:37, MIDDLE[2], 0, b, 0].real.T,
                "gray",
                vmin=0,
                origin="lower",
            )
            axes.set(
                title=f"{name}, {PAPER_PROTOCOL['SpectralBinOffsets'][b]:+g} Hz",
                xticks=[],
                yticks=[],
            )
    save(figure, "marker_figure_2", 60)


if __name__ == "__main__":
    figure_1()
    figure_2()
