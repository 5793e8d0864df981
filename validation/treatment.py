"""The figures of docs/validation.md for motion, fat and dose: `python validation/treatment.py`."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_erosion

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import inbore
from inbore.thermometry import estimate

import real_scans
from breathing import Treatment, breathing
from emulsions import SIX_LINES, phantom
from scenes import last_map, rms

SEEDS = range(7100, 7110)
"""No constant was chosen on these."""


def liver(seed, **settings):
    """The package's own scene, scored two voxels and more from air."""
    scan = inbore.simulate.liver(seed=seed, **settings)
    heat = scan.temperature_change[:, :, 0]
    body = binary_erosion(np.isfinite(heat[..., 0]), iterations=2)
    return Treatment(scan.series, np.nan_to_num(heat), body, scan.baseline_frames)


def breathing_bodies():
    print("Breathing, mean (worst) of 10 scenes. Errors are of the mapped voxels.")
    for name, scene in (("liver", liver), ("formulae", breathing)):
        for case, settings in (
            ("SNR 25", {}),
            ("SNR 12", {"snr": 12}),
            ("deformed", {"deformation": 3}),
        ):
            rows = []
            for seed in SEEDS:
                one = scene(seed, **settings)
                result = estimate(one.series, baseline_frames=one.baseline_frames)
                is_mapped = np.isfinite(result.temperature_change[:, :, 0]).all(axis=-1)
                lost, one.body = one.body & ~is_mapped, one.body & is_mapped
                hot_lost = np.count_nonzero(lost & (one.heat.max(axis=-1) > 5))
                rows.append([*one.scores(result).values(), lost.sum() / one.body.sum(), hot_lost])
            mean, low, high = np.mean(rows, 0), np.min(rows, 0), np.max(rows, 0)
            print(
                f"  {name}, {case}: hot {mean[0]:.2f} ({high[0]:.2f}), body {mean[1]:.2f} "
                f"({high[1]:.2f}), Dice {mean[2]:.3f} ({low[2]:.3f}), two sigma {low[3]:.1%} to "
                f"{high[3]:.1%}; ever NaN: {mean[5]:.2%} of the body, {high[6]:.0f} hot voxels"
            )


def moving_table():
    print("The table: the greatest error of the hot spot's curve, °C, in 5 scenes")
    for method in ("auto", "reweighted-l1"):
        worst = []
        for seed in SEEDS[:5]:
            scan = inbore.simulate.table(seed=seed)
            heat = estimate(scan.series, method, baseline_frames=scan.baseline_frames)
            voxel, curve = heat.hot_spot.voxel, heat.hot_spot.curve
            if method != "auto":  # It follows no motion, so it is read where the focus has gone.
                truth = np.nan_to_num(scan.temperature_change).max(axis=-1)
                voxel = np.unravel_index(truth.argmax(), truth.shape)
                steps = scan.displacement_mm / np.linalg.norm(scan.series.affine[:3, :3], axis=0)
                places = np.rint(voxel + steps).astype(int).T
                curve = heat.temperature_change[*places, np.arange(len(steps))]
            worst.append(
                np.abs(curve - scan.temperature_change[voxel])[scan.baseline_frames :].max()
            )
        print(f"  {method}:", *np.round(worst, 2))


def fat_water_phantom():
    print("The fat-water phantom, 5 scenes: worst bias, and mean RMS, in pure and mixed water")
    six = {"times": 0.0013 + 0.0015 * np.arange(6), "tesla": 3, "lines": SIX_LINES, "snr": 40}
    for name, settings in (("16 echoes, SNR 20", {}), ("SNR 10", {"snr": 10}), ("6 echoes", six)):
        scenes = [phantom(seed, size=256, **settings) for seed in SEEDS[:5]]
        for method, options in (("auto", {}), ("fat-referenced", {}), ("auto", {"echo": 5})):
            errors = [one.errors(estimate(one.series, method, **options)) for one in scenes]
            table = np.array(
                [
                    [(np.nanmean(e), rms(e[e == e]), np.isnan(e).mean()) for e in each]
                    for each in errors
                ]
            )
            bias, error, lost = np.abs(table[..., 0]).max(0), *table[..., 1:].mean(0).T
            print(f"  {name}, {method} {options}:", bias.round(2), error.round(2), lost.round(4))


def injected_heat():
    print("20 °C injected into real scans: RMS error above half height; false lesion voxels")
    for name, (series, centre) in real_scans.injection_sites().items():
        for voxels in (0, 2.3):
            errors, false = [], 0
            for seed in SEEDS[:5]:
                place = np.random.default_rng(seed).uniform(-5, 5, 2) + centre
                heat = real_scans.gaussian(series.grid_shape, place, 5, 20)
                heated = partial(real_scans.with_heat, series, frames=6, voxels=voxels, seed=seed)
                errors.append(rms((last_map(estimate(heated(heat))) - heat)[heat > 10]))
                false += np.count_nonzero(estimate(heated(0 * heat)).lesion)
            print(f"  {name}, moving {voxels}: at most {np.max(errors):.2f}; {false}")


if __name__ == "__main__":
    breathing_bodies()
    moving_table()
    fat_water_phantom()
    if real_scans.DATA.is_dir():
        injected_heat()
