"""The fat-water figures of docs/validation.md: `python validation/fatwater.py`.

It draws the paper's figures 4 to 11 in docs/images/.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from inbore import InboreError
from inbore.fatwater import scores, separate
from inbore.simulate import csi

import real_scans
from bodies import body
from figures import save
from spectra import TIMES, error_over_bound

SEED = 161_803
"""No constant of the methods was chosen on scenes of this seed, or those after it."""
SHIFTS = np.linspace(-3.54, 3.54, 51)
PROTOCOLS = [
    ((1.2, 2.8, 4.4), 1.5),
    ((2.87, 6.07, 9.27), 1.5),
    ((1.2, 2.0, 2.8), 3),
    ((1.74, 4.82, 7.9, 10.98), 1.5),
    ((1.3, 2.1, 3.6, 4.5, 6.1), 3),
    ((1.2, 3.2, 5.2, 7.2, 9.2, 11.2), 1.5),
    ((1.2, 2.2, 3.2, 4.2, 5.2, 6.2), 3),
]


def metrics(method, scene, seed=SEED, **options):
    """As (species, metric). A refusal scores 0."""
    phantom = csi(seed=seed, **scene)
    try:
        labels = separate(phantom.series, method, **options).labels
    except InboreError:
        return np.zeros((2, 3))
    return np.array(list(scores(labels, phantom.labels).values()))


def sweep(axes, title, name, values, **fixed):
    """`name` is an option of kmeans, or a parameter of the phantom."""
    if name in ("block_size", "expansion"):
        found = np.array([metrics("kmeans", {}, **{name: value}) for value in values])
    else:
        scenes = [fixed | {name: value} for value in values]
        found = np.array([metrics("kmeans", scene) for scene in scenes])
        auto = np.array([metrics("auto", scene)[:, 0].min() for scene in scenes])
        axes.plot(values, auto, "k", linewidth=2.5, alpha=0.35, label="auto, the lower Dice")
        print(f"{title}: auto's least Dice is {auto.min():.3f}, at {values[auto.argmin()]:.3g}")
    for (s, species), (m, metric) in product(
        enumerate(("water", "fat")), enumerate(("Dice", "sensitivity", "specificity"))
    ):
        style = f"C{s}" + ("-", "--", ":")[m]
        axes.plot(values, found[:, s, m], style, label=f"kmeans, {species} {metric}")
    axes.set(title=title, ylim=(-0.03, 1.03))
    print(title, "(kmeans' least metric)")
    print("  ", *(f"{v:.3g}: {f.min():.3f} " for v, f in zip(values, found, strict=True)))


def aliasing(axes):
    ppm = np.linspace(-2.37, 2.37, 300)
    for row, shift in enumerate((0, -1.42, -2.27, -2.83)):
        echoes = csi(snr=1e6, radial_shift=0, uniform_shift=shift).series.data[171, 171].ravel()
        spectrum = np.abs(np.exp(-2j * np.pi * np.outer(ppm * 63.87, TIMES)) @ echoes)
        axes.plot(ppm, 0.8 * spectrum / spectrum.max() - row, "k")
    axes.set_yticks([0, -1, -2, -3], ["0", "−1.42", "−2.27", "−2.83"])
    axes.set(title="Figure 7: a mixed voxel's spectrum (ppm)", ylabel="Uniform shift (ppm)")


def paper_figures():
    figure = Figure(figsize=(13, 10), layout="constrained")
    axes = figure.subplots(3, 3).ravel()
    sweep(axes[0], "Figure 4: SNR", "snr", range(5, 21))
    sweep(axes[1], "Figure 5: radial shift (ppm)", "radial_shift", SHIFTS)
    sweep(axes[2], "Figure 6: uniform shift (ppm)", "uniform_shift", SHIFTS, radial_shift=0)
    aliasing(axes[3])
    sweep(axes[4], "Figure 8: block size (voxels)", "block_size", [8, 16, 32, 64, 128])
    sweep(axes[5], "Figure 9: expansion (ppm)", "expansion", np.linspace(0, 1, 11))
    sweep(axes[6], "Figure 10: water fraction", "water_fraction", np.linspace(0.05, 0.95, 19))
    sweep(axes[7], "Figure 11: water's T1 (s)", "water_t1", np.linspace(0.5, 2.5, 5))
    axes[8].legend(*axes[0].get_legend_handles_labels(), loc="center", title="A refusal scores 0")
    axes[8].set_axis_off()
    save(figure, "fatwater", 80)


def every_shift():
    print("auto's least Dice over 51 shifts, each with its own noise (water, fat)")
    for snr, kind in product((10, 5), ("radial_shift", "uniform_shift")):
        scenes = [{"snr": snr, "radial_shift": 0} | {kind: shift} for shift in SHIFTS]
        dice = [metrics("auto", scene, SEED + i)[:, 0] for i, scene in enumerate(scenes)]
        print(f"  SNR {snr}, {kind}", np.min(dice, axis=0).round(4))


def pole_fit():
    print("Steiglitz-McBride's RMS error over the bound (amplitude, frequency, R2*; by line)")
    for snr in (20, 10):
        print(f"  SNR {snr}", *error_over_bound(snr, seed=SEED).round(3))


def score_or_nan(one):
    try:
        return one.score(separate(one.series))
    except InboreError:
        return np.nan


def abdomens():
    print("20 abdomens a cell: median % within 0.1, those under 90%, those refused")
    for times, tesla in PROTOCOLS:
        line = f"  {tesla} T, {times}".ljust(48)
        for field_ppm, ramp in [(0.5, None), (1.0, None), (0.5, (0.4, 2.0, 0.3))]:
            settings = {"field_ppm": field_ppm, "ramp": ramp}
            found = np.array(
                [score_or_nan(body(times, tesla, seed=SEED + i, **settings)) for i in range(20)]
            )
            line += (
                f"| {np.nanmedian(found):5.1f} {np.sum(found < 90):2} {np.isnan(found).sum():2} "
            )
        print(line)


def real():
    for case in (12, 17):
        result = separate(real_scans.dixon(f"case{case}"))
        print(f"ISMRM case {case}: {real_scans.challenge_score(case, result.fat_fraction):.2f}")
    liver = real_scans.dixon("liver", phase_sign=1)
    for readout in ("detect", "monopolar"):
        fraction = separate(liver, readout=readout, trust_sign=True).fat_fraction[real_scans.LIVER]
        print(f"Liver, readout {readout}: {np.median(fraction):.3f}")
    bottles = separate(real_scans.dixon("phantom")).fat_fraction
    print("Bottles:", *(f"{np.median(bottles[box]):.3f}" for box in real_scans.BOTTLES))
    for name in ("case12", "case17", "liver", "phantom", "thorax"):
        series = real_scans.dixon(name)
        try:
            found = separate(replace(series, phase_sign=None)).parameters["phase_sign"].value
        except InboreError:
            found = "undecided"
        print(f"The sign from the data of {name}: {found}")
    thorax = separate(real_scans.dixon("thorax"))
    swapped = np.sum(thorax.fat_fraction[66:90, 18:64] > 0.6)
    print(f"Thorax: {swapped} of {np.count_nonzero(thorax.labels)} read as fat at the dome's edge")
    differences, ratios = real_scans.against_hlsvdpropy()
    print("Against hlsvdpropy (median, 95th percentile; by line)")
    print("  Hz", *np.percentile(differences, (50, 95), axis=0).T.round(3))
    print("  amplitude, %", *np.percentile(100 * abs(ratios - 1), (50, 95), axis=0).T.round(2))


if __name__ == "__main__":
    paper_figures()
    every_shift()
    pole_fit()
    abdomens()
    if real_scans.DATA.is_dir():
        real()
