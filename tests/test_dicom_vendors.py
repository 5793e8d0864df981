"""Each vendor's DICOM: written, disturbed as archives disturb it, and read back."""

import os
import shutil
import subprocess
import tempfile
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.dataset import Dataset

import inbore
from inbore.errors import InputError
from inbore.io import write_dicom
from inbore.io.vendors import VENDORS

from exports import (
    assert_same,
    dcm2niix,
    edit,
    export,
    greatest_shift,
    oblique,
    scan,
    scatter,
    turned_like,
    where,
)
from scenes import rms

every_vendor = pytest.mark.parametrize("vendor", VENDORS)


@every_vendor
def test_one_heating_gives_the_same_temperatures_from_every_vendor(tmp_path, vendor):
    heated = inbore.simulate.hifu(size=48, slices=2, frames=6)
    direct = inbore.thermometry.estimate(heated.series).temperature_change
    scatter(write_dicom(heated.series, tmp_path, vendor), tmp_path)
    series = inbore.read(tmp_path)
    assert series.phase_sign == (-1 if vendor == "ge" else 1)
    heat = inbore.thermometry.estimate(series)
    gel = np.isfinite(heated.temperature_change)
    assert np.abs(heat.temperature_change - direct)[gel].max() < 0.02
    assert rms((heat.temperature_change - heated.temperature_change)[gel]) < 0.3
    assert_allclose(heat.frame_times, heated.series.frame_times)


@every_vendor
@settings(max_examples=10)
@given(
    shape=st.tuples(*[st.integers(3, 9)] * 2, st.integers(1, 5), *[st.integers(1, 3)] * 3),
    angles=st.tuples(*[st.integers(-180, 180)] * 3),
    handedness=st.sampled_from([1, -1]),
    seed=st.integers(0, 99),
)
def test_any_order_and_orientation_survives_a_round_trip(vendor, shape, angles, handedness, seed):
    shape = (*shape[:5], shape[5] if vendor.startswith("siemens") else 1)
    series = scan(shape, oblique(angles, (1.5, 2, 4 * handedness)), seed)
    # Noise can look like a pair of inverted slices, which a common offset does not.
    if vendor == "ge":
        series.data[:, :, :, 0, 0] = series.data[:, :, :1, 0, 0]
    with tempfile.TemporaryDirectory() as folder:
        paths = write_dicom(series, folder, vendor)
        in_order = inbore.read(paths)
        scatter(paths, Path(folder), seed)
        found = inbore.read(folder)
    assert_same(found, series)
    assert_array_equal(found.data, in_order.data)
    assert_array_equal(found.affine, in_order.affine)
    assert_allclose(found.echo_times, series.echo_times)
    assert found.field_strength == pytest.approx(1.5)
    assert found.notes == ()
    if shape[3] > 1:
        assert_allclose(found.frame_times, series.frame_times)


@every_vendor
@pytest.mark.parametrize("angles", [(0, 0, 180), (20, -35, 50), (5, 85, -100), (95, 10, 170)])
def test_dcm2niix_finds_the_same_phase_in_the_same_places(tmp_path, vendor, angles):
    series, _ = export(tmp_path / "dicom", vendor, affine=oblique(angles))
    ours = inbore.read(tmp_path / "dicom")
    for path in dcm2niix(tmp_path / "dicom", tmp_path / "nifti"):
        affine = turned_like(nibabel.load(path), ours)[1]
        assert greatest_shift(affine, ours.affine, ours.grid_shape) < 0.01
    assert_same(inbore.read(tmp_path / "nifti"), series)


@every_vendor
def test_implicit_vr_leaves_private_tags_as_bytes(tmp_path, vendor):
    series, paths = export(tmp_path, vendor)
    edit(paths, lambda d: setattr(d.file_meta, "TransferSyntaxUID", uid.ImplicitVRLittleEndian))
    assert_same(inbore.read(tmp_path), series)


@pytest.mark.parametrize("vendor", ["siemens-mosaic", "ge", "philips-enhanced"])
@pytest.mark.parametrize(
    "command",
    [
        "dcmcjpeg +e1",
        "dcmcjpeg +el +sv 4",
        "dcmcjpls",
        "dcmcrle",
        "dcmconv +tb",
        "dcmconv +td",
        "dcmconv -e",
        "dcmconv -F +ti",
    ],
)
def test_transfer_syntaxes_that_dcmtk_writes(tmp_path, vendor, command):
    if not shutil.which("dcmconv") and not os.environ.get("CI"):
        pytest.skip("DCMTK is not installed")
    series, paths = export(tmp_path / "plain", vendor, (10, 8, 2, 2, 1, 1))
    for path in paths:
        subprocess.run([*command.split(), path, tmp_path / path.name], check=True)
    shutil.rmtree(tmp_path / "plain")
    assert_same(inbore.read(tmp_path), series)


def test_jpeg_2000(tmp_path):
    from PIL import Image

    def compress(dataset):
        with tempfile.TemporaryFile() as stream:
            Image.fromarray(dataset.pixel_array).save(stream, "JPEG2000", no_jp2=True)
            stream.seek(0)
            dataset.PixelData = pydicom.encaps.encapsulate([stream.read()])
        dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless

    series, paths = export(tmp_path, shape=(40, 32, 1, 2, 1, 1))
    edit(paths, compress, BitsStored=16, HighBit=15)
    assert_same(inbore.read(tmp_path), series)


@pytest.mark.parametrize("vendor", ["siemens", "philips-enhanced"])
def test_a_zip(tmp_path, vendor):
    series, paths = export(tmp_path / "dicom", vendor)
    with zipfile.ZipFile(tmp_path / "export.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in reversed(paths):
            archive.write(path, f"study/{path.name}")
            archive.writestr(f"__MACOSX/study/._{path.name}", "resource fork")
        archive.writestr("README", "hello")
    assert_same(inbore.read(tmp_path / "export.ZIP"), series)
    assert "duplicates" in inbore.read(tmp_path).notes[0]


def test_siemens_phase_with_no_rescale_tags(tmp_path):
    series, paths = export(tmp_path)
    edit(paths, RescaleSlope=None, RescaleIntercept=None, RescaleType=None)
    assert_same(inbore.read(tmp_path), series)


@pytest.mark.parametrize("vendor", ["siemens", "philips"])
def test_phase_that_does_not_wrap_is_not_stretched(tmp_path, vendor):
    series = scan()
    series.data[:] = np.abs(series.data) * np.exp(0.2j * np.angle(series.data) + 0.5j)
    write_dicom(series, tmp_path, vendor)
    assert_same(inbore.read(tmp_path), series)


@pytest.mark.parametrize("removed", [0x00291010, 0x0051100F])
def test_either_of_siemens_tags_tells_coils_apart(tmp_path, removed):
    series, paths = export(tmp_path, shape=(6, 5, 2, 2, 1, 12))
    edit(paths, lambda dataset: dataset.pop(removed))
    assert_same(inbore.read(tmp_path), series)


def test_coils_that_change_from_slice_to_slice_are_still_combined(tmp_path):
    def relabel(dataset):
        dataset[0x0051100F].value = ["SP3", "SP3,4", "SP4"][dataset.InstanceNumber % 3]

    series, paths = export(tmp_path)
    edit(paths, relabel)
    assert_same(inbore.read(tmp_path), series)


def test_siemens_saving_each_measurement_as_its_own_series(tmp_path):
    def split(dataset):
        dataset.SeriesNumber += 2 * dataset.AcquisitionNumber
        dataset.SeriesInstanceUID = f"1.2.3.{dataset.SeriesNumber}"

    series, paths = export(tmp_path)
    edit(paths, split)
    assert_same(inbore.read(tmp_path), series)


def test_siemens_magnitude_and_phase_interleaved_in_one_file(tmp_path):
    series, paths = export(tmp_path, "siemens-xa", (6, 5, 3, 2, 1, 1))
    for magnitude, phase in zip(paths[::2], paths[1::2], strict=True):
        both, other = pydicom.dcmread(magnitude), pydicom.dcmread(phase)
        groups = zip(*(d.PerFrameFunctionalGroupsSequence for d in (both, other)), strict=True)
        both.PerFrameFunctionalGroupsSequence = [item for pair in groups for item in pair]
        both.PixelData = np.stack([both.pixel_array, other.pixel_array], axis=1).tobytes()
        both.NumberOfFrames, both.ComplexImageComponent = 6, "MIXED"
        both.save_as(magnitude)
        phase.unlink()
    assert_same(inbore.read(tmp_path), series)


def as_ge_polar(paths, stored_per_radian):
    for real, imaginary in zip(paths[1::3], paths[2::3], strict=True):
        dataset = pydicom.dcmread(real)
        phase = np.arctan2(pydicom.dcmread(imaginary).pixel_array, dataset.pixel_array)
        dataset.PixelData = np.rint(phase * stored_per_radian).astype("<i2").tobytes()
        dataset[0x0043102F].value = 1
        dataset.save_as(real)
        imaginary.unlink()


def test_ge_phase_in_milliradians(tmp_path):
    series, paths = export(tmp_path, "ge")
    as_ge_polar(paths, 1000)
    assert_same(inbore.read(tmp_path), series)


def test_ge_phase_of_another_range_needs_its_scale(tmp_path):
    series, paths = export(tmp_path, "ge")
    as_ge_polar(paths, 9600 / np.pi)
    assert "--phase-scale" in inbore.read(tmp_path).why_no_phase
    assert_same(inbore.read(tmp_path, phase_scale=np.pi / 9600), series)


@pytest.mark.parametrize("signs", [(1, -1, 1, -1, 1), (1, 1, -1, -1, 1), (1, 1, 1, 1, 1)])
def test_ge_slices_that_are_pi_apart_are_restored(tmp_path, signs):
    series = scan((10, 8, 5, 2, 2, 1))
    series.data[:] = series.data[:, :, :1] * np.exp(0.4j * np.arange(5)).reshape(5, 1, 1, 1)
    stored = (series.data * np.reshape(signs, (5, 1, 1, 1))).astype(np.complex64)
    write_dicom(replace(series, data=stored), tmp_path, "ge")
    found = inbore.read(tmp_path)
    assert_same(found, series)
    assert len(found.notes) == (min(signs) < 0)


@pytest.mark.parametrize("numbered", [True, False])
def test_ge_writing_one_echo_time_on_all_echoes(tmp_path, numbered):
    series, paths = export(tmp_path, "ge", (6, 5, 2, 3, 3, 1))
    edit(paths, EchoTime=4.0, **({} if numbered else {"EchoNumbers": 1}))
    if numbered:
        assert inbore.read(tmp_path).echo_times is None
    else:
        with pytest.raises(InputError, match="--te-ms"):
            inbore.read(tmp_path)
    assert_same(inbore.read(tmp_path, echo_times=series.echo_times), series)


def test_philips_real_and_imaginary_with_a_rescale_for_each_image(tmp_path):
    series, paths = export(tmp_path, "philips")
    for number, pair in enumerate(zip(paths[::2], paths[1::2], strict=True)):
        magnitude, phase = (pydicom.dcmread(path).pixel_array for path in pair)
        values = magnitude * np.exp(1j * (phase * 6.284 / 4095 - 3.142))
        slope = 2 + number / 100
        for path, letter, part in zip(pair, "RI", (values.real, values.imag), strict=True):
            edit(
                path,
                ImageType=["ORIGINAL", "PRIMARY", f"{letter}_FFE", letter, "FFE"],
                RealWorldValueMappingSequence=None,
                RescaleType="normalized",
                RescaleSlope=slope,
                RescaleIntercept=-4090,
                PixelData=np.rint((part + 4090) / slope).astype("<u2").tobytes(),
            )
    assert_allclose(inbore.read(tmp_path).data, series.data, rtol=2e-3)


def test_philips_with_no_stated_unit(tmp_path):
    series, paths = export(tmp_path, "philips")
    edit(paths, RealWorldValueMappingSequence=None, RescaleType=None)
    assert_same(inbore.read(tmp_path), series)


def test_another_vendor_is_read_by_the_standards_tags_and_has_no_sign(tmp_path):
    def standard(dataset):
        dataset.remove_private_tags()
        is_phase = "P" in dataset.ImageType
        dataset.ImageType = ["ORIGINAL", "PRIMARY", "OTHER"]
        dataset.ComplexImageComponent = "PHASE" if is_phase else "MAGNITUDE"
        if is_phase:
            unit, mapping = Dataset(), Dataset()
            unit.CodeValue = "deg"
            mapping.MeasurementUnitsCodeSequence = [unit]
            mapping.RealWorldValueSlope, mapping.RealWorldValueIntercept = 360 / 4096, -180
            dataset.RealWorldValueMappingSequence = [mapping]

    series, paths = export(tmp_path)
    edit(paths, standard, Manufacturer="Canon", RescaleSlope=None, RescaleIntercept=None)
    assert inbore.read(tmp_path).phase_sign is None
    assert_same(inbore.read(tmp_path, phase_sign=1), series)


def test_magnitude_and_phase_name_series_that_have_no_labels(tmp_path):
    series, _ = export(tmp_path)
    for name, number in (("a", 5), ("b", 6)):
        (tmp_path / name).mkdir()
        for path in where(list(tmp_path.glob("*.dcm")), SeriesNumber=number):
            path.rename(tmp_path / name / path.name)
    edit(list(tmp_path.glob("*/*")), ImageType=["DERIVED", "SECONDARY"])
    assert_same(inbore.read(magnitude=tmp_path / "a", phase=tmp_path / "b"), series)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_a_large_enhanced_file_whose_sequences_state_no_length(tmp_path, syntax):
    def unbounded(dataset):
        dataset["PerFrameFunctionalGroupsSequence"].is_undefined_length = True
        dataset.file_meta.TransferSyntaxUID = syntax

    series, paths = export(tmp_path, "philips-enhanced", (256, 192, 3, 3, 1, 1))
    edit(paths, unbounded)
    assert paths[0].stat().st_size > 2**20
    assert_same(inbore.read(tmp_path), series)


def test_bits_above_those_stored_are_ignored(tmp_path):
    series, paths = export(tmp_path)
    edit(paths, lambda d: setattr(d, "PixelData", (d.pixel_array | 0xA000).tobytes()))
    assert_same(inbore.read(tmp_path), series)


@pytest.mark.parametrize("form", ["siemens", "philips-enhanced", "nifti", "study"])
def test_peak_memory_is_at_most_twice_the_data(tmp_path, form):
    series = scan((128, 128, 2, 20, 1, 1))
    if form == "nifti":
        inbore.io.write_series(series, tmp_path, "scan")
    else:
        write_dicom(series, tmp_path, "siemens" if form == "study" else form)
    if form == "study":
        other = write_dicom(scan((256, 256, 5, 20, 1, 1)), tmp_path / "other", name="other")
        for path in other[1::2]:
            path.unlink()
    inbore.read(tmp_path)
    tracemalloc.start()
    size = inbore.read(tmp_path).data.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == series.data.nbytes
    assert peak < 2 * size
