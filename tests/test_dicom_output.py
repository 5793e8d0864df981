"""Maps written as DICOM, simulated DICOM, and where the patient's details may go."""

import gzip
import json
import logging
import os
import shutil
import subprocess
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import inbore
from inbore.io import write_dicom

from exports import dcm2niix, edit, greatest_shift, oblique, turned_like, where
from scenes import rms

PATIENT = {
    "PatientName": "Zébulon^Quentin",
    "PatientID": "MRN7741902",
    "PatientBirthDate": "19480321",
    "AccessionNumber": "ACC556677",
    "ReferringPhysicianName": "Xanthippe",
}
SECRETS = ("bulon", "quentin", "7741902", "19480321", "556677", "xanthippe")


@pytest.fixture
def scan(tmp_path):
    """With the patient's name in its files' names and its description, as scanners allow."""
    series = inbore.simulate.hifu(size=48, slices=2, frames=5).series
    paths = write_dicom(
        replace(series, affine=oblique()), tmp_path / "scan", name="ZÉBULON_QUENTIN"
    )
    edit(paths, **PATIENT)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-99])
    return tmp_path / "scan"


def test_maps_are_in_the_scans_study_and_in_degrees(run, scan, tmp_path):
    assert run("thermometry", scan, "-o", tmp_path / "out", "--dicom")[0] == 0
    heat = nibabel.load(tmp_path / "out" / "temperature_change.nii.gz").get_fdata()
    source = pydicom.dcmread(min(scan.iterdir()))
    (tmp_path / "temperature_change").mkdir()
    for path in (tmp_path / "out" / "dicom").glob("temperature_change_*"):
        path.copy_into(tmp_path / "temperature_change")
    maps = [pydicom.dcmread(path) for path in sorted((tmp_path / "temperature_change").iterdir())]
    assert len({image.SOPInstanceUID for image in maps}) == len(maps) == 8
    assert len({image.SeriesInstanceUID for image in [*maps, source]}) == 2
    for image, expected in zip(maps, heat.T.reshape(8, 48, 48), strict=True):
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID", *PATIENT):
            assert image[keyword].value == source[keyword].value
        assert image.RescaleType == "Cel"
        assert_array_equal(image.pixel_array == image.PixelPaddingValue, np.isnan(expected))
        degrees = pydicom.pixels.apply_rescale(image.pixel_array, image)
        assert np.nanmax(np.abs(degrees - expected)) <= 0.00501
    assert_allclose(maps[0].ImagePositionPatient, source.ImagePositionPatient, atol=1e-6)
    assert [image.AcquisitionTime[:6] for image in maps[:3]] == ["120000", "120000", "120002"]

    series = inbore.read(scan)
    (path,) = dcm2niix(tmp_path / "temperature_change", tmp_path / "nifti")
    values, affine = turned_like(nibabel.load(path), series)
    assert greatest_shift(affine, series.affine, series.grid_shape) < 0.01
    assert np.nanmax(np.abs(values - heat)) <= 0.00501


def test_maps_are_valid_dicom(run, scan, tmp_path):
    if not shutil.which("dciodvfy") and not os.environ.get("CI"):
        pytest.skip("dicom3tools is not installed")
    run("thermometry", scan, "-o", tmp_path / "out", "--dicom")
    checked = subprocess.run(
        ["dciodvfy", min((tmp_path / "out" / "dicom").iterdir())], capture_output=True, check=False
    )
    assert b"MRImage" in checked.stderr
    assert [line for line in checked.stderr.splitlines() if line.startswith(b"Error")] == []


def test_results_inside_the_study_are_passed_over_and_stale_maps_go(run, scan):
    assert run("thermometry", scan, "-o", scan / "out", "--dicom")[0] == 0
    (scan / "out" / "dicom" / "mine.txt").write_text("kept")
    assert run("thermometry", scan, "-o", scan / "out", "--overwrite")[0] == 0
    assert [path.name for path in (scan / "out" / "dicom").iterdir()] == ["mine.txt"]


def test_dicom_maps_need_a_dicom_scan(run, tmp_path):
    run("simulate", "hifu", "-o", tmp_path / "scan", "--size", 32, "--frames", 3)
    code, printed = run("thermometry", tmp_path / "scan", "-o", tmp_path / "out", "--dicom")
    assert code == 1
    assert "read from DICOM" in printed
    assert not (tmp_path / "out").exists()


def test_patient_details_are_in_no_other_output_and_no_log(run, scan, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    out = tmp_path / "out"
    series = inbore.read(scan)
    texts = [repr(series), repr(series.source), repr(series.protocol)]
    texts += [
        run("thermometry", scan, "-o", out / "heat", "--dicom")[1],
        run("convert", scan, "-o", out / "bids")[1],
        run("info", scan)[1],
        run("info", scan, "--json")[1],
    ]
    assert "interrupted" in json.loads((out / "heat" / "summary.json").read_text())["notes"][0]
    assert "interrupted" in (out / "heat" / "report.html").read_text("utf-8")
    where(sorted(scan.iterdir())[:8], AcquisitionNumber=2)[0].write_bytes(b"cut")
    texts += [run("thermometry", scan, "-o", out / "none")[1], caplog.text]
    for path in out.glob("*/*.*"):
        content = path.read_bytes()
        texts += [path.name, str(gzip.decompress(content) if path.suffix == ".gz" else content)]
    assert [secret for secret in SECRETS if secret in " ".join(texts).lower()] == []


def test_convert_drops_the_patients_details_from_a_sidecar(run, tmp_path):
    run("simulate", "hifu", "-o", tmp_path / "scan", "--size", 32, "--frames", 3)
    (tmp_path / "scan" / "hifu.json").write_text(json.dumps(PATIENT | {"FlipAngle": 25}))
    assert run("convert", tmp_path / "scan", "-o", tmp_path / "bids")[0] == 0
    sidecar = json.loads(min((tmp_path / "bids").glob("*.json")).read_text())
    assert sidecar["FlipAngle"] == 25
    assert not set(sidecar) & set(PATIENT)


@pytest.mark.parametrize("vendor", ["siemens", "ge", "philips"])
def test_simulated_dicom_is_read_with_no_options(run, tmp_path, vendor):
    scan, out = tmp_path / "scan", tmp_path / "out"
    words = ["simulate", "hifu", "-o", scan, "--format", "dicom", "--vendor", vendor, "--size", 48]
    assert run(*words, "--frames", 9)[0] == 0
    assert run(*words, "--frames", 5, "--slices", 2, "--overwrite")[0] == 0
    datasets = [pydicom.dcmread(path) for path in sorted(scan.glob("*.dcm"))]
    times = [(dataset.AcquisitionTime, dataset.get("TriggerTime", 0)) for dataset in datasets]
    assert times == sorted(times)
    assert run("thermometry", scan, "-o", out)[0] == 0
    truth = nibabel.load(scan / "true_temperature_change.nii.gz")
    heat = nibabel.load(out / "temperature_change.nii.gz")
    assert_allclose(heat.affine, truth.affine, atol=1e-5)
    error = heat.get_fdata() - truth.get_fdata()
    assert rms(error[np.isfinite(truth.get_fdata())]) < 0.3


@pytest.mark.parametrize("words", ["--vendor ge --phase-sign 1", "--vendor ge --format nifti"])
def test_simulate_refuses_what_dicom_cannot_hold(run, tmp_path, words):
    assert run("simulate", "hifu", "-o", tmp_path / "scan", *words.split())[0] == 1
    assert not (tmp_path / "scan").exists()


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("ZebulonQuentin_19.dcm", "******_19.dcm"),
        ("ROE_JANE.MR.HEAD.0009.0003.IMA", "***.MR.HEAD.0009.0003.IMA"),
    ],
)
def test_a_damaged_files_name_is_masked_however_it_is_spelt(scan, name, shown):
    (scan / name).write_bytes(min(scan.iterdir()).read_bytes()[:200])
    assert inbore.read(scan).notes[-1].endswith(f"such as {shown}.")


def test_a_map_is_never_converted_as_a_magnitude(run, scan, tmp_path):
    run("thermometry", scan, "-o", tmp_path / "out", "--dicom")
    code, printed = run("convert", tmp_path / "out" / "dicom", "-o", tmp_path / "bids")
    assert code == 1
    assert "a map in Cel" in printed
