"""The files of a result, and the promise never to leave half of them or lose another."""

import base64
import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

import inbore
from inbore.errors import OutputError
from inbore.report.overlay import Overlay
from inbore.series import Parameter
from inbore.thermometry import estimate

from scenes import Gel, series_of, timed

MAPS = """
    temperature_change uncertainty flags anatomy peak_temperature dose_cem43 arrhenius_damage lesion
    dose_is_lower_bound
""".split()
FILES = [*(f"{name}.nii.gz" for name in MAPS), "curves.csv", "overview.png", "report.html"]
FILES.append("summary.json")


@pytest.fixture(scope="module")
def heat():
    return estimate(inbore.simulate.hifu(size=48, slices=2, frames=6).series)


@pytest.fixture(scope="module")
def folder(heat, tmp_path_factory):
    return inbore.write(heat, tmp_path_factory.mktemp("result") / "a" / "b").parent


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_map_is_on_the_inputs_grid(heat, folder):
    assert set(contents(folder)) == set(FILES)
    image = nibabel.load(folder / "temperature_change.nii.gz")
    assert_array_equal(image.get_fdata(), heat.temperature_change)
    assert_allclose(image.affine, heat.affine, atol=1e-5)


def test_the_summary_gives_each_value_and_its_origin(heat, folder):
    summary = json.loads((folder / "summary.json").read_text("utf-8"))
    assert summary["parameters"]["echo_time"] == {
        "value": 0.016,
        "unit": "s",
        "origin": "simulation",
    }
    assert all(parameter["origin"] for parameter in summary["parameters"].values())
    assert summary["hot_spot"]["peak_c"] == pytest.approx(25, abs=1)
    assert summary["hot_spot"]["position_ras_mm"] == pytest.approx([12, -8, 0], abs=2)


def test_the_curves_are_the_maps_values(heat, folder):
    rows = list(csv.DictReader((folder / "curves.csv").read_text().splitlines()))
    assert [float(row["time_s"]) for row in rows] == [0, 2, 4, 6, 8, 10]
    curve = [float(row["hot_spot_c"]) for row in rows]
    assert_allclose(curve, heat.temperature_change[heat.hot_spot.voxel], atol=5e-4)


def test_the_report_is_self_contained(folder):
    page = (folder / "report.html").read_text("utf-8")
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(links) == 4
    assert all(link.startswith("data:image/png;base64,") for link in links)
    assert base64.b64decode(links[0].split(",")[1]) == (folder / "overview.png").read_bytes()
    assert imread(folder / "overview.png").shape[1] > 1000
    assert "<td>echo time</td><td>0.016 s</td><td>simulation</td>" in page


def test_the_plot_has_a_colour_bar_in_degrees_and_the_curve(heat):
    _, colour_bar, graph = heat.plot().axes
    assert "°C" in colour_bar.get_ylabel()
    assert_array_equal(graph.lines[0].get_ydata(), heat.hot_spot.curve)
    assert "peak +2" in repr(heat)
    assert heat.plot()._repr_png_().startswith(b"\x89PNG")


def test_unmeasured_tissue_never_looks_unheated():
    gel = Gel()
    result = estimate(series_of(gel.image()), region=gel.x > 0)
    overlay = Overlay.of(result)
    red, green, _ = overlay.picture(result.temperature_change[..., 0], 0).T
    unmeasured = (gel.mask & (gel.x < 0))[overlay.x, overlay.y]
    assert (green > 1.3 * red)[unmeasured].all()


def test_text_stays_text(heat, tmp_path):
    parameters = {**heat.parameters, "echo": Parameter("<b>", "", "<script>alert(1)</script>")}
    page = inbore.write(replace(heat, parameters=parameters), tmp_path).read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_an_unusable_frame_is_explained_and_has_empty_cells(tmp_path):
    gel = Gel(size=48)
    result = estimate(timed(gel.image(), gel.image(magnitude=0), gel.image(gel.spot())))
    assert "1 could not be mapped" in inbore.write(result, tmp_path).read_text("utf-8")
    assert (tmp_path / "curves.csv").read_text().splitlines()[2].startswith("1,,,,0,unusable,0,,")


def test_an_earlier_result_is_replaced_only_when_asked_and_other_files_stay(heat, folder, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(OutputError, match="--overwrite"):
        inbore.write(heat, tmp_path)
    assert contents(tmp_path) == {"notes.txt": b"mine", "report.html": b"earlier"}
    inbore.write(heat, tmp_path, overwrite=True)
    assert contents(tmp_path) == contents(folder) | {"notes.txt": b"mine"}


@pytest.mark.parametrize("failing", ["write_bytes", "rename"])
def test_a_failure_midway_leaves_the_earlier_result_whole(heat, tmp_path, monkeypatch, failing):
    for name in FILES:
        (tmp_path / name).write_text("earlier")
    original = getattr(Path, failing)

    def fail_on_the_new_report(path, argument):
        if path.name == "report.html" and path.parent.name.startswith(".inbore-"):
            raise OSError(28, "No space left on device")
        return original(path, argument)

    monkeypatch.setattr(Path, failing, fail_on_the_new_report)
    with pytest.raises(OutputError, match="No space left"):
        inbore.write(heat, tmp_path, overwrite=True)
    assert contents(tmp_path) == dict.fromkeys(FILES, b"earlier")


def test_a_blanked_peak_is_told_beside_the_headline(run, tmp_path):
    gel = Gel()
    inbore.io.write_series(series_of(gel.image(gel.spot(at=(0.95, 0)))), tmp_path, "scan")
    assert re.search(
        r"Blanked: .* \+(19|20)\.\d °C", run("thermometry", tmp_path, "-o", tmp_path)[1]
    )
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert summary["doubtful_slices"][0]["blanked"] == summary["blanked"]
    assert "°C are blanked" in (tmp_path / "report.html").read_text("utf-8")


def test_a_run_with_nothing_mapped_can_be_written(tmp_path):
    thermometer = inbore.thermometry.Thermometer()
    thermometer.update(series_of(np.zeros((16, 16), complex)))
    assert "No voxel could be" in inbore.write(thermometer.result(), tmp_path).read_text("utf-8")


def test_an_input_is_never_overwritten(run, tmp_path):
    inbore.io.write_series(series_of(Gel().image()), tmp_path, "anatomy")
    for path in tmp_path.glob("*_part-mag*"):
        path.rename(str(path).replace("_part-mag", ""))
    before = contents(tmp_path)
    assert "no earlier result" in run("thermometry", tmp_path, "-o", tmp_path, "--overwrite")[1]
    assert contents(tmp_path) == before


def test_a_file_is_no_folder(heat, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="not a folder"):
        inbore.write(heat, tmp_path / "file" / "out")


def test_a_lone_noisy_voxel_is_not_the_hot_spot():
    gel = Gel()
    spike = np.zeros(gel.mask.shape)
    spike[30, 30] = 15
    result = estimate(timed(gel.image(), gel.image(gel.spot(8, at=(0.5, 0)) + spike)), "baseline")
    assert result.hot_spot.voxel == pytest.approx((71, 47.5, 0), abs=1.5)
