"""The commands, as users type them."""

import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import inbore
from inbore import VoxelBall, WorldBall
from inbore.cli import progress

from scenes import rms


@pytest.fixture
def scan(run, tmp_path):
    assert run("simulate", "hifu", "-o", tmp_path / "scan", "--size", 64, "--frames", 5)[0] == 0
    return tmp_path / "scan"


def load(path):
    return nibabel.load(path).get_fdata()


def test_a_simulated_scan_is_read_with_no_options(run, scan, tmp_path):
    code, printed = run("thermometry", scan, "-o", tmp_path / "out")
    assert code == 0
    assert "report.html" in printed
    truth = load(scan / "true_temperature_change.nii.gz")
    error = load(tmp_path / "out" / "temperature_change.nii.gz") - truth
    assert rms(error[np.isfinite(truth)]) < 0.3
    summary = json.loads((tmp_path / "out" / "summary.json").read_text("utf-8"))
    assert summary["frame_times_s"] == [0, 2, 4, 6, 8]

    code, printed = run("thermometry", scan, "-o", tmp_path / "out")
    assert code == 1
    assert "--overwrite" in printed


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (
            "--method baseline --baseline-frames 2 --no-unwrap --alpha -0.009 --min-snr 3 --echo 0",
            {
                "method": "baseline",
                "baseline_frames": 2,
                "unwrap": False,
                "alpha": -0.009,
                "min_snr": 3,
            },
        ),
        (
            "--method masked-l2 --order 3 --hot-spot-mm 12,-8,0,20 --frame-width-voxels 9 --fit-3d",
            {
                "method": "masked-l2",
                "order": 3,
                "hot_spot": WorldBall((12, -8, 0), 20),
                "frame_width": 9,
            },
        ),
        (
            "--method reweighted-l1 --reweights 4 --epsilon 0.02 --tolerance 0.01 --carry-over "
            "--change-penalty 0.1 --coils joint --region-voxels 32,32,20",
            {
                "method": "reweighted-l1",
                "reweights": 4,
                "epsilon": 0.02,
                "tolerance": 0.01,
                "carry_over": True,
                "change_penalty": 0.1,
                "coils": "joint",
                "region": VoxelBall((32, 32), 20),
            },
        ),
        (
            "--method finite-difference --reweights 2 --tune-target-voxels 36,29,0,7",
            {
                "method": "finite-difference",
                "reweights": 2,
                "tune_target": VoxelBall((36, 29, 0), 7),
            },
        ),
    ],
)
def test_options_mean_what_they_mean_in_python(run, scan, tmp_path, words, options):
    assert run("thermometry", scan, "-o", tmp_path / "out", *words.split())[0] == 0
    expected = inbore.thermometry.estimate(inbore.read(scan), **options).temperature_change
    assert_array_equal(load(tmp_path / "out" / "temperature_change.nii.gz"), expected)


def test_masks_and_bases_come_from_nifti_files(run, scan, tmp_path):
    series = inbore.read(scan)
    x, y, _ = np.indices(series.grid_shape)
    volumes = {"region": x > 15, "fat-mask": y > 48, "hot-spot": np.hypot(x - 37, y - 29) < 7}
    volumes["basis"] = np.stack([np.sin(x / 3), np.cos(y / 4)], axis=-1).astype(np.float32)
    words = ["--baseline-frames", 0]
    for name, values in volumes.items():
        inbore.io.write_nifti(scan / f"{name}.nii", values, series.affine)
        words += [f"--{name}", scan / f"{name}.nii"]
    assert run("thermometry", scan, "-o", tmp_path / "out", *words)[0] == 0
    options = {name.replace("-", "_"): values for name, values in volumes.items()}
    options["basis"] = np.moveaxis(volumes["basis"], -1, 0)
    expected = inbore.thermometry.estimate(series, baseline_frames=0, **options)
    assert_array_equal(
        load(tmp_path / "out" / "temperature_change.nii.gz"), expected.temperature_change
    )


def test_the_options_that_an_error_names_cure_it(run, scan, tmp_path):
    for sidecar in scan.glob("*.json"):
        sidecar.unlink()
    code, printed = run("thermometry", scan, "-o", tmp_path / "out")
    assert code == 1
    assert not (tmp_path / "out").exists()
    remedies = {"--te-ms": 16, "--field-strength": 3, "--phase-sign": -1}
    assert all(option in printed for option in remedies)
    words = [word for pair in remedies.items() for word in pair]
    code, printed = run("thermometry", scan, "-o", tmp_path / "out", *words)
    assert code == 0
    assert "Greatest change: -2" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--region-voxels 1,2", "X,Y,RADIUS"),
        ("--region-voxels a,b,c", "numbers"),
        ("--region-voxels 30,30,-4", "positive radius"),
        ("--region-voxels 30,30,9 --region-mm 0,0,0,9", "only one"),
        ("--region absent.nii", "absent.nii"),
        ("--te-ms 0.016", "milliseconds"),
    ],
)
def test_a_mistake_is_an_error_with_no_traceback(run, scan, tmp_path, words, message):
    code, printed = run("thermometry", scan, "-o", tmp_path / "out", *words.split())
    assert code == 1
    assert printed.startswith("Error: ")
    assert message in printed


def test_a_long_run_reports_its_progress(run, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    assert "Mapping frames: 3 of 5" in run("thermometry", scan, "-o", tmp_path / "out")[1]


def test_the_demo_in_a_process_of_its_own(tmp_path):
    subprocess.run([sys.executable, "-m", "inbore", "demo"], cwd=tmp_path, check=True)
    folder = tmp_path / "inbore-demo" / "thermometry"
    summary = json.loads((folder / "summary.json").read_text("utf-8"))
    assert summary["hot_spot"]["peak_c"] == pytest.approx(25, abs=1)
    assert (folder / "report.html").stat().st_size > 50_000
    marker = json.loads((folder.parent / "marker" / "summary.json").read_text("utf-8"))
    assert (marker["verdict"], len(marker["markers"])) == ("present", 1)


def test_help_loads_no_heavy_library():
    script = "import sys, inbore.cli; print({'numpy', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
