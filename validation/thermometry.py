"""The accuracy figures of docs/validation.md: `python validation/thermometry.py`.

It draws the paper's figures 3 to 6 in docs/images/.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.io import loadmat

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import inbore
from inbore.errors import BackgroundModelError
from inbore.physics import radians_per_degree
from inbore.thermometry import estimate

import oracle
import real_scans
from figures import save
from real_scans import gaussian
from scenes import RADIANS_PER_DEGREE, Gel, disc, last_map, rms, series_of
from studies import CELLS, errors_with_noise, geometric_mean, phase_bias

SEED = 314_159
"""No constant of the methods was chosen on scenes of this seed."""


def paper_figures():
    areas, offsets = np.linspace(0.05, 0.5, 10), np.linspace(0, 1, 11)

    def bias(*scene, **options):
        """NaN for a refusal."""
        try:
            return phase_bias(*scene, seed=SEED, **options)
        except BackgroundModelError:
            return np.nan

    def by_area(method, order, **options):
        return [bias(method, order, area, **options) for area in areas]

    methods = "masked-l2", "reweighted-l1", "auto"
    panels = {
        "Figure 3: size and order": {
            f"{method}, order {order}": by_area(method, order)
            for method, order in product(methods, (3, 5, 7))
        },
        "Figure 4: reweights, order 5": {"masked-l2": by_area("masked-l2", 5)}
        | {f"{n} reweights": by_area("reweighted-l1", 5, reweights=n) for n in (0, 2, 10, 25)},
        "Figure 5: masking, order 7": {method: by_area(method, 7) for method in methods}
        | {"reweighted-l1, masked": by_area("reweighted-l1", 7, masked=True)},
        "Figure 6: place, order 5, area 0.15": {
            method: [bias(method, 5, 0.15, offset=offset) for offset in offsets]
            for method in methods
        },
    }
    figure = Figure(figsize=(11, 8), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        moved = "place" in title
        print(title)
        for label, biases in curves.items():
            axes.semilogy(
                offsets if moved else areas,
                biases,
                "s--" if "l2" in label else "^:" if "auto" in label else "o-",
                label=label,
            )
            print(f"  {label:24}", *(f"{bias:.4f}" for bias in biases))
        axes.set(
            title=title,
            xlabel="Offset (radii)" if moved else "Relative area",
            ylabel="Phase bias (rad)",
        )
        axes.legend(fontsize="small")
    save(figure, "thermometry", 80)


def against_the_oracle():
    print("Departure from the oracle in 30 scenes, °C")
    for snr in (np.inf, 50, 20):
        departures = {"reweighted-l1": [], "the oracle, nudged by 1e-12 rad": []}
        for index in range(30):
            order = (3, 5, 7)[index % 3]
            scene = disc([SEED, index], order, 0.15, snr, offset=0.3)
            nudge = np.random.default_rng(index).normal(0, 1e-12, scene.mask.shape)
            expected, nudged = (
                oracle.phase_shift(phase, np.abs(scene.image), scene.mask, order)
                / RADIANS_PER_DEGREE
                for phase in (scene.unwrapped, scene.unwrapped + nudge)
            )
            ours = last_map(estimate(scene.series, "reweighted-l1", order))
            for rows, result in zip(departures.values(), (ours, nudged), strict=True):
                rows.append(np.abs(result - expected)[scene.mask])
        for name, rows in departures.items():
            worst = np.max(rows, axis=1)
            print(
                f"  SNR {snr:3}, {name}: worst rms {max(map(rms, rows)):.1e}; worst voxel: median "
                f"{np.median(worst):.1e}, most {worst.max():.1e}, {np.sum(worst > 0.05)} over 0.05"
            )


def with_noise():
    print(
        "Error under the spot, °C: reweighted-l1, auto, auto choosing its order; 40 scenes a cell"
    )
    errors = np.array([errors_with_noise(*cell, scenes=40, seed=SEED) for cell in CELLS])
    for cell, row in zip(CELLS, errors, strict=True):
        print("  SNR {}, order {}, area {:4}:".format(*cell), *(f"{error:6.3f}" for error in row))
    gains = errors[:, :1] / errors[:, 1:]
    print(
        "  gain: geometric mean",
        geometric_mean(gains).round(1),
        "least",
        gains.min(axis=0).round(1),
    )


def false_heat(series, **options):
    """The number of voxels mapped, and of those beyond 5 °C. A refusal maps none."""
    try:
        temperature = estimate(series, **options).temperature_change
    except BackgroundModelError:
        return 0, 0
    return np.count_nonzero(np.isfinite(temperature)), np.count_nonzero(np.abs(temperature) > 5)


def rough_fields():
    print("Unheated discs with a smooth random field, 270 scenes")
    counts = {"auto": [], "reweighted-l1": []}
    for index, (width, radians, _) in enumerate(product((8, 12, 20), (0.3, 0.6, 1.5), range(30))):
        gel = Gel([SEED, index], size=128)
        field = ndimage.gaussian_filter(gel.rng.normal(size=gel.mask.shape), width)
        series = series_of(gel.image(phase=radians * field / field.std()))
        for method, rows in counts.items():
            rows.append(np.divide(false_heat(series, method=method), gel.mask.sum()))
    for method, rows in counts.items():
        mapped, hot = np.transpose(rows)
        print(f"  {method}: {mapped.mean():.0%} mapped; {np.sum(hot > 0.02)} have 2% beyond 5 °C")


def acceptance_scans():
    tube = estimate(inbore.read(real_scans.COOLING_TUBE)).temperature_change
    for name, centre in (("tube", (128, 85)), ("far gel", (128, 170))):
        print(f"Cooling tube, {name}:", real_scans.tube_means(tube, centre).round(2))

    rng = np.random.default_rng(SEED)
    print("Head, 15 °C at 40 places: error of the mean above half height, °C")
    for width in (4, 8, 12, 16):
        errors = []
        for centre in 128 + rng.uniform(-1, 1, (40, 2)) * (50, 35):
            heat = gaussian((256, 256), centre, width)
            error = (last_map(estimate(real_scans.head(heat))) - heat)[heat > 7.5]
            errors.append(abs(np.nanmean(error)) if np.isfinite(error).mean() > 0.5 else np.nan)
        within = np.sum(np.array(errors) <= 0.5)
        print(
            f"  width {width:2}: median {np.nanmedian(errors):.2f}, worst {np.nanmax(errors):.2f}, "
            f"{within} within 0.5, {np.isnan(errors).sum()} blanked"
        )
    print("Unheated head (mapped, beyond 5 °C):", *false_heat(real_scans.head()))
    for echo in range(12):
        series = real_scans.liver(echo)
        region = last_map(estimate(series, region=inbore.VoxelBall((105, 90), 15)))
        measured = region[np.isfinite(region)]
        print(
            f"Liver, echo {echo:2}: whole slice {false_heat(series)[0]} mapped; "
            f"region {len(measured)} mapped, {rms(measured):.1f} °C rms"
        )


def short_echo_scans():
    """Unheated scans that were not made for thermometry. The last echo is used."""
    scans = {"brain": inbore.read(real_scans.DATA / "formats" / "philips_dcm2niix")}
    for name in ("ismrm2012_case12", "ismrm2012_case17"):
        stored = loadmat(real_scans.DATA / "fatwater" / f"{name}.mat", simplify_cells=True)[
            "imDataParams"
        ]
        known = {"echo_times": stored["TE"], "field_strength": stored["FieldStrength"]}
        scans[name] = series_of(stored["images"], "x y z echo", **known)
    stored = loadmat(real_scans.DATA / "fatwater" / "phantom_16echo_bipolar.mat", squeeze_me=True)
    known = {"echo_times": stored["te"], "field_strength": float(stored["Tesla"])}
    scans["bottles"] = series_of(stored["data"], "x y echo", **known)
    stored = loadmat(
        real_scans.DATA / "fatwater" / "thorax_uneven_echoes.mat", simplify_cells=True
    )["imDataParams"]
    known = {
        "echo_times": stored["TE"],
        "field_strength": stored["FieldStrength"],
        "phase_sign": -1,
    }
    scans["thorax"] = series_of(
        stored["images"].reshape(*stored["images"].shape[:2], -1, len(stored["TE"])),
        "x y z echo",
        **known,
    )
    print("Short-echo scans (voxels mapped, beyond 5 °C)")
    for name, series in scans.items():
        echo = len(series.echo_times) - 1
        period = (
            2 * np.pi / abs(radians_per_degree(series.echo_times[echo], series.field_strength, 1))
        )
        print(
            f"  {name}, {period:.0f} °C a turn: auto",
            *false_heat(series, echo=echo),
            "reweighted-l1",
            *false_heat(series, method="reweighted-l1", echo=echo),
        )


if __name__ == "__main__":
    paper_figures()
    against_the_oracle()
    with_noise()
    rough_fields()
    if real_scans.DATA.is_dir():
        acceptance_scans()
        short_echo_scans()
