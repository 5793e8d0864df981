"""`inbore marker`, `inbore simulate biopsy`, their files, and what they refuse."""

import json
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from scipy.signal import resample

import inbore
from inbore.marker import locate

from markers import error, site, with_keys

SITE = "--anatomy", "site", "--slices", 8, "--air", "none", "--seed", 1


def load(path):
    return json.loads(path.read_text("utf-8"))


def test_from_files_to_report_and_slicer(run, tmp_path):
    scan, out = tmp_path / "scan", tmp_path / "out"
    assert run("simulate", "biopsy", "-o", scan, *SITE, "--air", "adjacent")[0] == 0
    assert nibabel.load(scan / "biopsy_part-mag.nii.gz").shape == (48, 48, 8, 4)
    code, printed = run("marker", scan, "-o", out)
    assert code == 0, printed
    summary, (true,) = load(out / "summary.json"), load(scan / "truth.json")["markers"]
    (found,) = summary["markers"]
    assert found["position_ras_mm"] == pytest.approx(true["position_ras_mm"], abs=0.2)
    affine = nibabel.load(out / "anatomy.nii.gz").affine
    assert (affine @ [*found["voxel"], 1])[:3] == pytest.approx(found["position_ras_mm"], abs=0.01)
    (markup,) = load(out / "markers.mrk.json")["markups"]
    assert markup["coordinateSystem"] == "LPS"
    (point,) = markup["controlPoints"]
    assert np.multiply(point["position"], [-1, -1, 1]) == pytest.approx(found["position_ras_mm"])
    page = (out / "report.html").read_text("utf-8")
    assert "afloat" in summary["statement"]
    assert all(summary["statement"] in text for text in (page, printed, point["description"]))
    assert page.count("data:image/png") == 2
    assert run("marker", scan, "-o", out)[0] == 1
    assert run("marker", scan, "-o", out, "--overwrite", "--method", "field-map")[0] == 0
    assert not (out / "hiding_places.mrk.json").exists()
    assert nibabel.load(out / "field_map.nii.gz").shape == (48, 48, 8)


@pytest.mark.parametrize("vendor", ["siemens", "ge", "philips-enhanced"])
def test_dicom_takes_its_protocol_from_a_file_or_the_preset(run, tmp_path, vendor):
    scan, out = tmp_path / "scan", tmp_path / "out"
    run("simulate", "biopsy", "-o", scan, *SITE, "--vendor", vendor)
    code, printed = run("marker", scan, "-o", out)
    assert code == 1
    assert "--protocol" in printed
    protocol = "dimms" if vendor == "ge" else scan / "protocol.json"
    code, printed = run("marker", scan, "-o", out, "--protocol", protocol)
    assert code == 0, printed
    found = load(out / "summary.json")["markers"][0]["position_ras_mm"]
    assert found == pytest.approx(site(seed=1).site_ras_mm, abs=0.2)


def test_dimms_and_an_empty_scan_have_reports_too(tmp_path):
    scan = site(seed=1)
    inbore.write(locate(scan.series, "dimms", near=scan.site_ras_mm), tmp_path / "dimms")
    assert np.isnan(nibabel.load(tmp_path / "dimms" / "normalised_cost.nii.gz").dataobj[0, 0, 0])
    nothing = locate(replace(scan.series, data=0 * scan.series.data, notes=("<b>note</b>",)))
    page = inbore.write(nothing, tmp_path / "empty").read_text("utf-8")
    assert "Indeterminate" in page
    assert "<b>" not in page
    assert load(tmp_path / "empty" / "markers.mrk.json")["markups"][0]["controlPoints"] == []
    assert nothing.plot().axes


@pytest.mark.parametrize("key", list(inbore.marker.PAPER_PROTOCOL))
def test_a_missing_key_is_named(key):
    with pytest.raises(inbore.errors.MissingParameterError, match=key):
        locate(replace(with_keys(site(seed=1).series, **{key: None}), field_strength=None))


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"SlabCenter": [0, 0, 0]}, "Spell it SlabCentre"),
        ({"demodulation": "bin"}, "Spell it Demodulation"),
        ({"RFProfile": None, "RF_Profile": "gaussian"}, "'RF_Profile'. Spell it RFProfile"),
        ({"RFProfile": "sinc"}, "RFProfile"),
        ({"SpectralBinOffsets": [-1000, -200, 700]}, "lists 3 bins, but the scan has 4"),
        ({"SpectralBinOffsets": [-1, -0.2, 0.7, 1.5]}, "SpectralBinOffsets .* in Hz"),
        ({"SpectralBinOffsets": [700, -200, 1500, -1000]}, "SpectralBinOffsets and their order"),
        ({"SlabGradient": "3,1"}, "SlabGradient .* decimal point"),
        ({"SlabGradient": 0.0031}, "SlabGradient"),
        ({"PixelBandwidth": 125_000}, "PixelBandwidth"),
        ({"ReadoutDirection": [1, 0, 0]}, "same axis"),
        ({"ReadoutDirection": [0, 1, 1]}, "ReadoutDirection .* none of the image's axes"),
        ({"SlabDirection": "x"}, "SlabDirection"),
    ],
)
def test_a_faulty_key_is_named(keys, named):
    with pytest.raises(inbore.InboreError, match=named):
        locate(with_keys(site(seed=1).series, **keys))


def test_keys_as_people_type_them():
    scan = site(seed=1)
    typed = with_keys(
        scan.series,
        Demodulation="Center",
        SlabGradient="3.1",
        ReadoutDirection=[0, 2, 0],
        PixelBandwidthUnits="Hz",
    )
    assert error(locate(typed), scan.site_ras_mm) == error(locate(scan.series), scan.site_ras_mm)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"near": (500, 0, 0)}, "--near .* outside the scan"),
        ({"near": (1, 2)}, "near"),
        ({"radius": 5}, "--near"),
        ({"window": 5}, "auto method does not use window"),
        ({"method": "dimms", "window": 8}, "odd"),
        ({"method": "dimms", "axis": (0, 0, 0)}, "axis"),
        ({"diameter": -1}, "diameter"),
        ({"susceptibility": 9}, "told from air"),
        ({"length": 20, "diameter": 10, "susceptibility": 5000}, "too far to model"),
        ({"shape": "coil"}, "shape"),
        ({"protocol": "mavric"}, "protocol"),
        ({"protocol": {"MagneticFieldStrength": 3}}, "MagneticFieldStrength is 3 T"),
    ],
)
def test_a_faulty_option_is_named(options, named):
    with pytest.raises(inbore.InboreError, match=named):
        locate(replace(site(seed=1).series, origins={}), **options)


def test_a_scan_with_no_orientation_is_refused(run, tmp_path):
    series = site(seed=1).series
    with pytest.raises(inbore.errors.MissingParameterError, match="orientation"):
        locate(replace(series, affine=None))
    image = nibabel.Nifti1Image(series.data[:, :, :, 0, :, 0].real, None)
    image.header.set_zooms((0.82, 0.82, 2, 1))
    image.to_filename(tmp_path / "scan.nii")
    code, printed = run(
        "marker", tmp_path / "scan.nii", "-o", tmp_path / "out", "--protocol", "dimms"
    )
    assert (code, "orientation" in printed) == (1, True)


def test_interpolated_images_are_refused():
    series = site(seed=1).series
    zipped = resample(resample(series.data.real, 96, axis=0), 96, axis=1)
    with pytest.raises(inbore.InboreError, match="interpolated"):
        locate(
            replace(
                series, data=zipped.astype("c8"), affine=series.affine @ np.diag([0.5, 0.5, 1, 1])
            )
        )
