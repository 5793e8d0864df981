"""`inbore fatwater`, `inbore simulate csi`, and the files that they write."""

import json

import nibabel
import numpy as np
import pydicom
import pytest

import inbore
from inbore.fatwater import scores, separate

from bodies import body


def load(path):
    return np.asarray(nibabel.load(path).dataobj)


@pytest.mark.parametrize("method", ["auto", "kmeans"])
def test_the_phantom_from_files_to_report(run, tmp_path, method):
    scan, out = tmp_path / "scan", tmp_path / "out"
    assert run("simulate", "csi", "-o", scan, "--radial-shift-ppm", 1, "--snr", 25)[0] == 0
    code, printed = run("fatwater", scan, "-o", out, "--method", method)
    assert code == 0, printed
    truth = inbore.simulate.csi(radial_shift=1, snr=25)
    assert scores(load(out / "labels.nii.gz"), truth.labels)["fat"].dice > 0.99
    summary = json.loads((out / "summary.json").read_text("utf-8"))
    assert {path.name for path in out.glob("*.nii.gz")} == {f"{n}.nii.gz" for n in summary["maps"]}
    assert {"fat_fraction", "fat_t2star", "water_frequency"} <= summary["maps"].keys()
    assert summary["typical_voxels"].keys() == {"water", "fat", "both"}
    assert (out / "report.html").read_text("utf-8").count("data:image/png") == 3
    assert nibabel.load(out / "water.nii.gz").affine == pytest.approx(truth.series.affine)


@pytest.mark.parametrize("vendor", ["siemens", "ge", "philips"])
def test_each_vendors_dicom_gives_the_same_fat_fraction(run, tmp_path, vendor):
    scan, out = tmp_path / "scan", tmp_path / "out"
    run("simulate", "csi", "-o", scan, "--format", "dicom", "--vendor", vendor, "--snr", 200)
    code, printed = run("fatwater", scan, "-o", out, "--dicom")
    assert code == 0, printed
    truth, fraction = inbore.simulate.csi(), load(out / "fat_fraction.nii.gz")
    mixed = np.median(fraction[load(out / "labels.nii.gz") == 3])
    assert mixed == pytest.approx(np.median(truth.fat_fraction[truth.labels == 3]), abs=0.02)
    image = pydicom.dcmread(out / "dicom" / "fat_fraction_000001.dcm")
    stored = image.pixel_array[image.pixel_array != image.PixelPaddingValue] * image.RescaleSlope
    assert stored.mean() == pytest.approx(100 * np.nanmean(fraction), abs=0.01)  # In percent.
    numbers = {pydicom.dcmread(path).SeriesNumber for path in (out / "dicom").iterdir()}
    assert len(numbers) == 5
    assert run("fatwater", scan, "-o", out, "--overwrite")[0] == 0
    assert not (out / "dicom").exists()


def test_overwriting_leaves_no_map_of_the_earlier_result(tmp_path):
    inbore.write(separate(inbore.simulate.csi().series), tmp_path)
    result = separate(body().series)
    with pytest.raises(inbore.errors.OutputError, match="overwrite"):
        inbore.write(result, tmp_path)
    inbore.write(result, tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.glob("*.nii.gz")} == {f"{n}.nii.gz" for n in result.maps}
    np.testing.assert_array_equal(load(tmp_path / "r2star.nii.gz"), result.r2star)


def test_a_scan_of_one_echo_is_refused_and_nothing_is_written(run, tmp_path):
    run("simulate", "hifu", "-o", tmp_path / "scan", "--frames", 3)
    code, printed = run("fatwater", tmp_path / "scan", "-o", tmp_path / "out")
    assert code == 1
    assert "echo" in printed
    assert not (tmp_path / "out").exists()
