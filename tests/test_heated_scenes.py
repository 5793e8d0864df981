"""The liver, the prostate and the table: their images against their truth."""

import inspect
import json
import shlex

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import inbore
from inbore.cli.simulate import heated
from inbore.errors import InputError
from inbore.simulate import liver, prostate, table

SCENES = [liver, prostate, table]
CLEAN = {"snr": np.inf, "drift": 0}
TINY = {"size": 32, "frames": 4, "baseline_frames": 2}
HERTZ_PER_PPM = 127.732
LINES = np.array([-3.80, -3.40, -2.60, -1.94, -0.39, 0.60])
SHARES = np.array([0.087, 0.693, 0.128, 0.004, 0.039, 0.048]) / 0.999


def change(scan, earlier):
    """Between two scans' images, (x, y, z, time, echo), with the coils combined."""
    return (scan * earlier.conj()).sum(axis=-1)


def hottest(scan):
    return np.unravel_index(np.nanargmax(scan.temperature_change), scan.temperature_change.shape)


def magnitude(scan, frame):
    return np.linalg.norm(scan.series.data[..., frame, 0, :], axis=-1)


@pytest.mark.parametrize("scene", SCENES)
def test_the_truth_lies_on_the_first_frame_and_the_snr_is_as_defined(scene):
    options = {"size": 80, "slices": 2, "frames": 4, "baseline_frames": 2, "coils": 3, "seed": 4}
    clean, noisy = (scene(snr=snr, **options) for snr in (np.inf, 20))
    body, signal = np.isfinite(clean.dose_cem43), magnitude(clean, 0)
    assert_array_equal(np.isfinite(clean.temperature_change).T, [body.T] * 4)
    typical = np.median(signal[body])
    assert signal[body].min() > 0.15 * typical
    assert signal[~ndimage.binary_dilation(body)].max() < 0.15 * typical
    noise = noisy.series.data - clean.series.data
    assert typical / np.array([noise.real.std(), noise.imag.std()]) == pytest.approx(20, rel=0.01)
    assert not clean.temperature_change[body][:, :2].any()
    assert clean.temperature_change[body][:, 2].max() > 1
    assert clean.baseline_frames == 2


@pytest.mark.parametrize(
    ("scene", "still", "sign"),
    [(liver, {"breath": 0, "local_field": 0}, 1), (table, {"travel": 0}, -1)],
)
def test_phase_and_magnitude_follow_the_truth(scene, still, sign):
    scan = scene(frames=5, baseline_frames=1, peak=15, phase_sign=sign, **still, **CLEAN)
    data, heat = scan.series.data, scan.temperature_change
    per_degree = -sign * 2 * np.pi * HERTZ_PER_PPM * 0.01 * scan.series.echo_times[0]
    measured = np.angle(change(data, data[..., :1, :, :])[..., 0]) / per_degree
    hot = heat > 3
    assert np.sqrt(np.mean((measured - heat)[hot] ** 2)) < 0.05
    assert np.nanmax(heat) == pytest.approx(15)
    signal = np.linalg.norm(data[..., 0, :], axis=-1)
    dimming = signal / signal[..., :1] - np.exp(-0.01 * heat)
    # Ringing from the edges round about alternates from voxel to voxel, so it cancels in fours.
    for errors, tolerance in ((measured - heat, 0.1), (dimming, 0.005)):
        in_fours = ndimage.uniform_filter(np.nan_to_num(errors), 2, axes=(0, 1))
        assert np.abs(in_fours[hot]).max() < tolerance


@pytest.mark.parametrize(
    ("scene", "options"), [(liver, {}), (liver, {"deformation": 3}), (table, {})]
)
def test_the_heat_is_imaged_where_the_displacement_says(scene, options):
    options = {"frames": 12, "baseline_frames": 4, "coils": 1, "seed": 2} | options | CLEAN
    warm, cold = (scene(peak=peak, **options) for peak in (8, 0))
    voxel = np.linalg.norm(warm.series.affine[:3, :3], axis=0)

    def summit(heat):
        return np.array(ndimage.center_of_mass(np.fmax(heat - 0.7 * np.nanmax(heat), 0)))

    shifts = -np.angle(change(warm.series.data, cold.series.data)[..., 0])
    assert np.abs(warm.displacement_mm[4:]).max() > 5
    for frame in range(4, 12):
        seen = shifts[..., frame] * (magnitude(cold, frame) > 300)
        moved = (summit(seen) - summit(warm.temperature_change[..., frame])) * voxel
        assert_allclose(moved, warm.displacement_mm[frame], atol=0.3)


def test_the_breath_goes_a_fifth_deeper_and_is_irregular():
    depths = np.linalg.norm(liver(size=32, coils=1).displacement_mm, axis=1)
    assert [depths[0], depths[:20].max(), depths[20:].max()] == pytest.approx([0, 12, 14.4])
    peaks = np.flatnonzero((depths[1:-1] > depths[:-2]) & (depths[1:-1] > depths[2:])) + 1
    assert (peaks < 20).sum() >= 4
    assert np.ptp(np.diff(peaks)) >= 1
    assert np.ptp(depths[peaks]) > 3


def test_the_table_travels_75_mm_towards_the_head_and_back():
    scan = table(size=32)
    along = scan.displacement_mm[:, 1]
    assert not scan.displacement_mm[: scan.baseline_frames].any()
    assert [along.min(), along.max(), along[-1]] == pytest.approx([0, 75, 0])
    edges = [np.flatnonzero(magnitude(scan, f)[16] > 300).mean() for f in (0, along.argmax())]
    assert_allclose(scan.series.affine[:3, 1] * np.diff(edges), [0, 0, 75], atol=4)
    heating = (hottest(scan)[3] - scan.baseline_frames + 1) * 0.366
    assert heating == pytest.approx(50, abs=0.2)


def test_the_local_field_follows_the_breath_and_reaches_the_heat():
    options = {"size": 64, "frames": 12, "baseline_frames": 6, "breath": 0, "coils": 1} | CLEAN
    scan, without = liver(**options), liver(**options, local_field=0)
    depths = np.linalg.norm(liver(**options | {"breath": 1}).displacement_mm, axis=1)
    shifts = np.angle(change(scan.series.data, without.series.data))[..., 0]
    ppm = shifts / (2 * np.pi * HERTZ_PER_PPM * 0.02)
    assert_allclose(ppm[np.isfinite(scan.dose_cem43)].max(axis=0), 0.05 * depths, atol=0.003)
    assert 0.001 < ppm[hottest(scan)[:3]].max() < 0.015


def test_drift_is_tilted_and_grows():
    options = TINY | {"travel": 0, "peak": 0, "snr": np.inf}
    data = table(**options, drift=0.1).series.data
    ppm = np.angle(change(data, data[..., :1, :, :]))[:, :, 0, :, 0]
    ppm /= 2 * np.pi * HERTZ_PER_PPM * 0.0162
    assert_allclose(ppm[16, 16], np.linspace(0, 0.1, 4), atol=1e-3)
    slope = np.hypot(ppm[20, 16, 3] - ppm[12, 16, 3], ppm[16, 20, 3] - ppm[16, 12, 3]) / 8
    assert 16 * slope == pytest.approx(0.05, rel=0.05)


def test_a_void_takes_the_cores_signal_for_good():
    options = {"frames": 8, "baseline_frames": 2, "frame_interval": 10.0, "breath": 0} | CLEAN
    scan = liver(void=True, **options)
    left = magnitude(scan, 7) / magnitude(scan, 0)
    greatest = scan.temperature_change.max(axis=-1)
    assert np.nanmax(scan.temperature_change[..., 7]) < 33
    assert left[greatest > 42].max() < 0.1
    assert left[greatest < 25].min() > 0.7
    assert (scan.dose_cem43 >= 240).sum() >= 100


@pytest.fixture(scope="module")
def gland():
    return prostate(frames=6, baseline_frames=1, frame_interval=30.0, warming=3, **CLEAN)


def test_heat_moves_water_and_dims_fat(gland):
    data, heat, times = gland.series.data, gland.temperature_change[..., 3], gland.series.echo_times
    ratio = change(data[..., 3, :, :], data[..., 0, :, :])
    ratio /= change(data[..., 0, :, :], data[..., 0, :, :])
    water, fat = (
        ndimage.binary_erosion(gland.fat_fraction[..., 0] == pure)[..., None] & (heat > 5)
        for pure in (0, 1)
    )
    assert water.sum() > 30
    assert fat.sum() > 5
    degrees = np.unwrap(np.angle(ratio))[..., -1] / (-2 * np.pi * HERTZ_PER_PPM * 0.01 * times[-1])
    assert np.abs(degrees - heat)[water].mean() < 0.1
    assert np.abs(degrees[fat]).mean() < 0.1
    assert_allclose(np.abs(ratio[fat][:, 0]), np.exp(-0.007 * heat[fat]), atol=0.01)
    r2star = np.log(np.abs(ratio[..., 0] / ratio[..., -1])) / np.ptp(times)
    assert np.median(r2star[water & (heat > 25)]) == pytest.approx(15, abs=1)
    assert np.median(r2star[water & (heat < 8)]) == pytest.approx(0, abs=0.5)
    assert np.nanmin(gland.temperature_change[..., -1]) == pytest.approx(3, abs=1e-3)


def test_fat_has_six_lines_at_their_place_from_water(gland):
    times, fraction = gland.series.echo_times, gland.fat_fraction[..., 0]
    assert ((fraction > 0.3) & (fraction < 0.7)).sum() > 200
    echoes = np.abs(gland.series.data[:, :, 0, 0, :, 0])
    places = LINES + 3.4 - (3.748 - 0.01085 * 37)
    fat = np.exp(2j * np.pi * HERTZ_PER_PPM * np.outer(times, places)) @ SHARES
    for least, most, tolerance in ((1, 1, 0.01), (0.35, 0.65, 0.05)):
        chosen = (least <= fraction) & (fraction <= most)
        share = fraction[chosen, None]
        expected = np.abs(1 - share + share * fat) * np.exp(-35 * times)
        errors = echoes[chosen] / echoes[chosen][:, :1] - expected / expected[:, :1]
        assert np.abs(np.median(errors, axis=0)).max() < tolerance


@pytest.mark.parametrize("scene", SCENES)
def test_a_seed_fixes_the_scene(scene):
    first, again, other = (scene(**TINY, seed=seed) for seed in (1, 1, 2))
    assert_array_equal(first.series.data, again.series.data)
    assert not np.array_equal(np.isnan(first.dose_cem43), np.isnan(other.dose_cem43))


@pytest.mark.parametrize("scene", SCENES)
def test_impossible_scenes_are_refused(scene):
    impossible = {
        "size": [10**5, 1000, 16, 64.5],
        "frames": [1, 10**9, 19_000],
        "baseline_frames": [0, 500],
        "frame_interval": [0, np.nan],
        "echo_time": [20, np.nan],
        "slices": [0],
        "coils": [0],
        "echoes": [0],
        "echo_spacing": [0, 1.6],
        "peak": [np.inf, "hot"],
        "warming": [np.nan],
        "drift": [np.nan],
        "snr": [0],
        "field_strength": [0],
        "phase_sign": [0],
        "breath": [-1],
        "deformation": [50],
        "travel": [750],
        "seed": [-1],
    }
    for name in impossible.keys() & inspect.signature(scene).parameters.keys():
        for value in impossible[name]:
            with pytest.raises(InputError):
                scene(**{name: value})


@pytest.mark.parametrize("name", ["hifu", "liver", "prostate", "table"])
def test_the_command_has_the_functions_keywords_and_defaults(name):
    options = inspect.signature(getattr(heated, name)).parameters
    given = {"phase_sign": 1}
    for option in options.keys() - {"output", "overwrite", "file_format", "vendor", "phase_sign"}:
        keyword = option.replace("te_ms", "echo_time").removesuffix("_ms")
        keyword = keyword.removesuffix("_ppm").removesuffix("_voxels")
        default = options[option].default
        given[keyword] = default / 1000 if option.endswith("_ms") else default
    keywords = inspect.signature(getattr(inbore.simulate, name)).parameters
    assert given == pytest.approx({key: keyword.default for key, keyword in keywords.items()})


@pytest.mark.parametrize("layout", ["--format nifti", "--format dicom"])
@pytest.mark.parametrize(
    ("name", "options"), [("liver", {}), ("prostate", {"echoes": 3}), ("table", {})]
)
def test_the_files_read_back(run, tmp_path, name, options, layout):
    options, folder = TINY | options, tmp_path / "my scan"
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    code, printed = run("simulate", name, "-o", folder, *flags, *layout.split())
    assert code == 0
    assert shlex.split(printed.splitlines()[-1].replace("\\", "/")) == [
        *("inbore", "thermometry", folder.as_posix(), "-o", f"{folder.as_posix()}-maps"),
        *("--baseline-frames", "2"),
    ]
    scan, series = getattr(inbore.simulate, name)(**options), inbore.read(folder)
    written, read = (data / np.abs(data).max() for data in (scan.series.data, series.data))
    assert_allclose(read, written, atol=2e-3)
    for known in ("affine", "echo_times", "frame_times", "phase_sign"):
        assert_allclose(getattr(series, known), getattr(scan.series, known), atol=1e-5)
    for truth in ["temperature_change", "dose_cem43"] + ["fat_fraction"] * (name == "prostate"):
        stored = nibabel.load(folder / f"true_{truth}.nii.gz").get_fdata()
        assert_allclose(stored, getattr(scan, truth), rtol=1e-6)
    if name != "prostate":
        stored = json.loads((folder / "true_displacement_mm.json").read_text())
        assert_array_equal(stored, scan.displacement_mm)


def test_a_layout_that_cannot_hold_coils_is_refused(run, tmp_path):
    words = "simulate liver --size 32 --frames 3 --baseline-frames 1 --vendor ge -o"
    code, printed = run(*words.split(), tmp_path / "scan")
    assert code == 1
    assert "coils" in printed
    assert not list(tmp_path.rglob("*.dcm"))
