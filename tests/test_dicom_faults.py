"""Damaged, incomplete and misleading DICOM."""

import re
import shutil
import tempfile
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import inbore
from inbore.errors import InputError, MissingParameterError
from inbore.io import write_dicom
from inbore.io.vendors import VENDORS

from exports import assert_same, edit, export, where

SEVERAL_FILES = [vendor for vendor in VENDORS if vendor != "philips-enhanced"]


def refusal(folder, **options):
    with pytest.raises(InputError) as caught:
        inbore.read(folder, **options)
    return str(caught.value)


def needed(paths, vendor):
    """GE's magnitudes are not read."""
    return [path for index, path in enumerate(paths) if vendor != "ge" or index % 3]


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("kept", [0, 100, 140, 200, 500, -300, -2])
def test_a_truncated_file_is_named(tmp_path, vendor, kept):
    _, paths = export(tmp_path, vendor, (10, 8, 3, 4 if vendor in SEVERAL_FILES else 1, 2, 1))
    victim = needed(paths, vendor)[len(paths) // 3]
    victim.write_bytes(victim.read_bytes()[:kept])
    assert re.search(rf"{victim.name} is truncated", refusal(tmp_path))


@settings(max_examples=150)
@given(
    vendor=st.sampled_from(["siemens-mosaic", "siemens-xa", "philips"]), seed=st.integers(0, 9999)
)
def test_a_corrupt_header_gives_a_series_or_our_own_error(vendor, seed):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        _, paths = export(Path(folder), vendor, (4, 4, 2, 2, 1, 1))
        victim = paths[rng.integers(len(paths))]
        content = np.frombuffer(victim.read_bytes(), np.uint8).copy()
        content[rng.integers(132, len(content), 4)] = rng.integers(0, 256, 4)
        victim.write_bytes(content)
        for found in inbore.io.survey(folder):
            assert (found.series is None) == isinstance(found.problem, InputError)


@pytest.mark.parametrize("vendor", SEVERAL_FILES)
def test_a_lost_file_is_named_by_its_neighbour(tmp_path, vendor):
    _, paths = export(tmp_path, vendor)
    needed(paths, vendor)[len(paths) // 4].unlink()
    assert re.search(r"Frame 1 is incomplete: the .* is missing. .*scan_\d+.dcm", refusal(tmp_path))


@pytest.mark.parametrize("slices", [3, 5])
def test_a_slice_missing_from_every_frame(tmp_path, slices):
    _, paths = export(tmp_path, shape=(6, 5, slices, 2, 1, 1))
    for path in where(paths, ImagePositionPatient=pydicom.dcmread(paths[2]).ImagePositionPatient):
        path.unlink()
    assert re.search(r"slice is missing between .*dcm and .*dcm.*8 mm", refusal(tmp_path))


def test_an_outermost_slice_missing_is_noted_if_the_header_counts_them(tmp_path):
    _, paths = export(tmp_path, "philips", (6, 5, 4, 1, 1, 1))
    assert "counts 4 slices, but there are 3" in inbore.read(paths[:6]).notes[0]


def test_an_echo_missing_from_every_frame(tmp_path):
    _, paths = export(tmp_path, shape=(6, 5, 2, 1, 4, 1))
    for path in where(paths, EchoNumbers=2):
        path.unlink()
    assert re.search(r"Echo 2 is missing after .*dcm", refusal(tmp_path))


@pytest.mark.parametrize("vendor", ["siemens", "philips"])
@pytest.mark.parametrize("frames", [1, 4])
@pytest.mark.parametrize(
    "fault",
    [
        {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
        {"PixelSpacing": [2.1, 1.5]},
        {"Rows": 10, "Columns": 8},
        {"ImagePositionPatient": [1, 2, 3]},
        {"EchoTime": 9.0},
        {"Rows": 7},
        {"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]},
    ],
)
def test_a_file_that_does_not_fit_is_named(tmp_path, vendor, frames, fault):
    _, paths = export(tmp_path, vendor, (10, 8, 3, frames, 2, 1))
    edit(paths[5], **fault)
    assert paths[5].name in refusal(tmp_path)


def test_slices_that_move_during_the_scan(tmp_path):
    def move(dataset):
        normal = np.cross(*np.reshape(dataset.ImageOrientationPatient, (2, 3)))
        dataset.ImagePositionPatient = np.round(dataset.ImagePositionPatient + normal, 5).tolist()

    _, paths = export(tmp_path)
    edit(paths[24:], move)
    assert re.search(r"scan_\d+.dcm is the .*slices were moved", refusal(tmp_path))


@pytest.mark.parametrize("milliseconds", [0.016, 16000])
def test_an_echo_time_in_the_wrong_unit(tmp_path, milliseconds):
    series, paths = export(tmp_path, shape=(6, 5, 1, 2, 1, 1))
    edit(paths, EchoTime=milliseconds)
    assert re.search(r"scan_\d+.dcm .*implausible in milliseconds", refusal(tmp_path))
    assert_same(inbore.read(tmp_path, echo_times=[0.016]), series)


@pytest.mark.parametrize("vendor", VENDORS)
def test_exact_duplicates_are_dropped(tmp_path, vendor):
    series, paths = export(tmp_path, vendor)
    for path in paths[::2]:
        shutil.copy(path, path.with_suffix(".copy"))
    found = inbore.read(tmp_path)
    assert_same(found, series)
    assert "duplicates" in found.notes[0]


def test_a_twin_with_other_pixels_is_no_duplicate(tmp_path):
    _, paths = export(tmp_path)
    edit(shutil.copy(paths[7], tmp_path / "twin"), PixelData=bytes(160))
    assert "twin" in refusal(tmp_path)


@pytest.mark.parametrize("vendor", SEVERAL_FILES)
@pytest.mark.parametrize("kept", [None, 300, -20])
def test_an_interrupted_last_volume_is_left_out_and_reported(tmp_path, vendor, kept, caplog):
    series, paths = export(tmp_path, vendor)
    content = paths[-1].read_bytes()
    paths[-1].unlink()
    if kept:
        paths[-1].write_bytes(content[:kept])
    found = inbore.read(tmp_path)
    assert_same(found, series, slice(3))
    assert "frame 3 is incomplete" in found.notes[0]
    assert "frame 3 is incomplete" in caplog.text
    assert not kept or paths[-1].name in caplog.text


def test_a_phase_series_that_stops_long_before_its_magnitude(tmp_path):
    _, paths = export(tmp_path, shape=(6, 5, 1, 8, 1, 1))
    for path in paths[7::2]:
        path.unlink()
    assert "Frame 3 is incomplete: the phase" in refusal(tmp_path)


@pytest.mark.parametrize("claim", [{"NumberOfFrames": 10**9}, {"Rows": 65535, "Columns": 65535}])
def test_a_header_that_claims_too_much_allocates_nothing(tmp_path, claim):
    _, paths = export(tmp_path)
    inbore.read(tmp_path)
    edit(paths, **claim)
    tracemalloc.start()
    message = refusal(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert re.search(r"scan_\d+.dcm.*limit is 2,147,483,648", message)
    assert peak < 2**21


def relabelled(unit):
    def change(dataset):
        dataset.RealWorldValueMappingSequence[0].MeasurementUnitsCodeSequence[0].CodeValue = unit

    return change


@pytest.mark.parametrize(
    ("vendor", "change", "tags", "what"),
    [
        ("siemens", None, {"SequenceName": "*swi3d1r"}, "filtered"),
        ("siemens", None, {"SeriesDescription": "Pha_Images"}, "filtered"),
        ("siemens", None, {"ImageType": ["ORIGINAL", "PRIMARY", "P", "SWI"]}, "filtered"),
        ("siemens", None, {"SequenceName": "*fm2d2r"}, "difference"),
        ("siemens", None, {"SequenceName": "*fl2d1_v150in"}, "velocity"),
        ("siemens", None, {"ImageType": ["DERIVED", "PRIMARY", "P", "ND"]}, "derived"),
        ("siemens", None, {"LossyImageCompression": "01"}, "lossy"),
        ("philips", relabelled("cm/s"), {}, "cm/s"),
        ("philips", relabelled("Hz"), {}, "Hz"),
    ],
)
def test_derived_phase_is_never_taken_for_raw(tmp_path, vendor, change, tags, what):
    series, paths = export(tmp_path, vendor, (6, 5, 2, 3, 1, 1))
    edit(paths[1::2], change, **tags)
    if "SequenceName" in tags:
        edit(paths, **tags)
    for options in ({}, {"phase_scale": 0.001}):
        found = inbore.read(tmp_path, **options)
        np.testing.assert_allclose(found.data, np.abs(series.data), atol=0.51)
        with pytest.raises(MissingParameterError, match=what):
            inbore.thermometry.estimate(found)


def test_phase_at_only_the_second_of_two_echoes_is_a_difference(tmp_path):
    _, paths = export(tmp_path)
    for path in where(paths, SeriesNumber=6, EchoNumbers=1):
        path.unlink()
    assert "difference" in inbore.read(tmp_path).why_no_phase


def test_phase_with_no_magnitude(tmp_path):
    _, paths = export(tmp_path)
    assert re.search(r"scan_\d+.dcm is the phase", refusal(paths[1::2]))


def test_a_mention_of_swi_is_weighed_with_the_phase_itself(tmp_path):
    raw = inbore.simulate.hifu(size=64, frames=2, seed=1).series
    raw.data[:] *= np.exp(0.2j * np.arange(64)).reshape(-1, 1, 1, 1, 1)
    smooth = gaussian_filter(raw.data, (2, 2, 0, 0, 0, 0))
    filtered = replace(raw, data=raw.data * np.exp(-1j * np.angle(smooth)))

    def read(series, name):
        return inbore.read(write_dicom(series, tmp_path, name=name))

    assert read(raw, "t2_swi_tra").has_phase
    assert "filtered" in read(filtered, "t2_swi_tra").why_no_phase
    assert "flat about zero" in read(filtered, "t2_tra").notes[0]


@pytest.mark.parametrize(("echo", "note"), [(1, "Echo 1 is missing"), (4, "header counts 4")])
def test_a_missing_first_or_last_echo_is_reported(tmp_path, echo, note):
    _, paths = export(tmp_path, shape=(6, 5, 2, 1, 4, 1))
    edit(paths, EchoTrainLength=4)
    assert note in inbore.read(set(paths) - set(where(paths, EchoNumbers=echo))).notes[0]


def test_an_echo_missing_from_a_split_export_or_from_two_parts(tmp_path):
    _, paths = export(tmp_path / "split", "siemens-xa-split", (6, 5, 1, 1, 3, 1))
    assert "Echo 2 is missing" in refusal(paths[:2] + paths[4:])
    _, paths = export(tmp_path / "ge", "ge", (6, 5, 1, 1, 3, 1))
    assert f"{paths[6].name} is missing its real" in refusal(paths[:7])


def test_a_truncated_enhanced_file_keeps_its_whole_frames(tmp_path):
    series, (path,) = export(tmp_path, "philips-enhanced")
    path.write_bytes(path.read_bytes()[:-10])
    found = inbore.read(tmp_path)
    assert_same(found, series, slice(3))
    assert f"{path.name} is truncated" in found.notes[0]


def test_a_copy_with_a_new_instance_number_is_still_a_duplicate(tmp_path):
    series, paths = export(tmp_path)
    edit(shutil.copy(paths[7], tmp_path / "twin"), InstanceNumber=999, SOPInstanceUID="1.2.3")
    assert_same(inbore.read(tmp_path), series)


def test_magnitude_and_phase_are_not_believed_against_the_headers(tmp_path):
    _, paths = export(tmp_path / "scan", shape=(20, 20, 1, 1, 1, 1))
    edit(paths, RescaleSlope=None, RescaleIntercept=None)
    assert "swapped" in refusal((), magnitude=paths[1], phase=paths[0])
    twin = shutil.copy(paths[0], tmp_path / "twin")
    assert not inbore.read(magnitude=paths[0], phase=twin).has_phase
    edit(paths[1], PatientID="another")
    assert "different patients" in refusal((), magnitude=paths[0], phase=paths[1])


def test_labels_that_only_look_derived(tmp_path):
    series, paths = export(tmp_path, "philips")
    edit(paths, RealWorldValueMappingSequence=None, SequenceName="therm_v2")
    edit(paths[1::2], RescaleType="milliradials")
    edit(paths[::2], ImageType=["DERIVED", "PRIMARY", "M_FFE", "M"], RescaleType="a.u.")
    assert_same(inbore.read(tmp_path), series)
