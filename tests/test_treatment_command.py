"""A treatment through the command line: its files, and what its report says."""

import csv
import json

import nibabel
import numpy as np
import pytest

import inbore
from inbore.io import write_dicom


@pytest.fixture(scope="module")
def sonications(tmp_path_factory):
    """Two that begin 100 s apart, of 22 s each."""
    folder, series = (
        tmp_path_factory.mktemp("study"),
        inbore.simulate.hifu(size=64, frames=12).series,
    )
    for number in (0, 1):
        place = {"series_number": 10 + 2 * number, "start_time": 40_000 + 100 * number}
        write_dicom(series, folder, name=f"sonication{number}", study="one", **place)
    return folder


def volume(folder, name):
    return nibabel.load(folder / f"{name}.nii.gz").get_fdata()


def test_scans_given_together_are_one_treatment(run, sonications, tmp_path):
    both, one = tmp_path / "both", tmp_path / "one"
    code, said = run("thermometry", sonications, "-o", both)
    assert (code, run("thermometry", sonications, "-o", one, "--series", 10)[0]) == (0, 0)
    np.testing.assert_allclose(volume(both, "dose_cem43"), 2 * volume(one, "dose_cem43"), rtol=1e-4)
    assert volume(both, "uncertainty").shape == (64, 64, 1, 24)

    summary = json.loads((both / "summary.json").read_text("utf-8"))
    assert [scan["pause_s"] for scan in summary["scans"]] == [None, 78]
    assert summary["dose"]["lesion_volume_mm3"] == pytest.approx(
        volume(both, "lesion").sum() * 2.5 * 2.5 * 3
    )
    assert "2 of 2 scans ended hot" in said
    page = (both / "report.html").read_text("utf-8")
    for words in ("2 of 2 scans ended hot", "<td>78.0</td>", "Arrhenius", "shows no heating"):
        assert words in page


def test_body_temperature_scales_the_dose(run, sonications, tmp_path):
    for celsius in (37, 39):
        arguments = "-o", tmp_path / str(celsius), "--body-temperature", celsius
        assert run("thermometry", sonications, "--series", 10, *arguments)[0] == 0
    cool, warm = (np.nanmax(volume(tmp_path / name, "dose_cem43")) for name in ("37", "39"))
    assert warm / cool == pytest.approx(4, rel=0.01)


def test_a_regions_name_stays_text(run, sonications, tmp_path):
    name = '+<script>$\\x{",é'
    assert (
        run("thermometry", sonications, "-o", tmp_path, "--curve-voxels", f"{name}=37,29,2")[0] == 0
    )
    assert "<script>$" not in (tmp_path / "report.html").read_text("utf-8")
    with (tmp_path / "curves.csv").open(encoding="utf-8") as file:
        means = [float(row[f"mean_c {name}"]) for row in csv.DictReader(file)]
    x, y = np.indices((64, 64))
    expected = volume(tmp_path, "temperature_change")[np.hypot(x - 37, y - 29) <= 2, 0].mean(axis=0)
    assert means == pytest.approx(expected, abs=0.001)


def test_several_echoes_give_each_species_maps(run, tmp_path):
    scene = "--size", 64, "--frames", 8, "--baseline-frames", 2
    assert run("simulate", "prostate", "-o", tmp_path / "scan", *scene)[0] == 0
    assert run("thermometry", tmp_path / "scan", "-o", tmp_path / "out")[0] == 0
    for name in ("absolute_temperature", "water_r2star_change", "fat_amplitude_change"):
        assert np.isfinite(volume(tmp_path / "out", name)[..., -1]).any()
    assert "3.748 − 0.01085" in (tmp_path / "out" / "report.html").read_text("utf-8")
