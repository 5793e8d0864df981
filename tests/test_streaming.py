"""Reading and writing a few frames at a time."""

import gzip
import json
import tracemalloc
import zipfile
from dataclasses import fields

import nibabel
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_read_arrays import save_7_3
from test_read_mrd import images, save_hdf5, save_stream
from test_read_parrec import pair

import inbore
from inbore.errors import InputError
from inbore.io import source_files, write_nifti, write_series
from inbore.io.dicom.maps import write_map
from inbore.io.inputs import File
from inbore.io.vendors import VENDORS

from exports import export, oblique, scan

SHAPE = (10, 8, 2, 5, 2, 1)


@pytest.fixture
def chunk(monkeypatch):
    """Sets the voxels in a chunk, at first to two frames of `SHAPE`."""

    def chunk(voxels):
        monkeypatch.setattr("inbore.io.loading.CHUNK_VOXELS", voxels)

    chunk(640)
    return chunk


def assert_streams_as_read(path, **keywords):
    whole = inbore.read(path, **keywords)
    (recording,) = inbore.read_treatment(path, **keywords)
    assert isinstance(recording, inbore.Recording)
    assert recording.frame_count == whole.frame_count > 2
    expected = [*whole.frames(), whole.frame(-2), *whole.frames()]
    found = [*recording.frames(), recording.frame(-2), *recording.frames()]
    for frame, original in zip(found, expected, strict=True):
        assert frame.data.tobytes() == original.data.tobytes()
        for item in fields(frame):
            np.testing.assert_equal(getattr(frame, item.name), getattr(original, item.name))
    return whole


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def read_through(path, **keywords):
    return sum(1 for _ in inbore.read_treatment(path, **keywords)[0].frames())


@pytest.mark.parametrize("vendor", VENDORS)
def test_dicom(tmp_path, chunk, vendor):
    export(tmp_path, vendor, SHAPE)
    assert_streams_as_read(tmp_path)


def test_notes_and_gaps(tmp_path, chunk):
    _, paths = export(tmp_path, shape=SHAPE)
    paths[-1].write_bytes(b"cut")
    for path in paths[8:16]:
        path.unlink()
    whole = assert_streams_as_read(tmp_path, frame_interval=2)
    assert whole.frame_times.tolist() == [0, 4, 6]
    assert len(whole.notes) == 3


@pytest.mark.parametrize(
    "form", ["plain", "undefined", "implicit", "deflated", "rle", "zip", "cut"]
)
def test_a_large_multi_frame_file(tmp_path, chunk, monkeypatch, form):
    _, (path,) = export(tmp_path / "scan", "philips-enhanced", SHAPE)
    dataset, expected = pydicom.dcmread(path), inbore.read(path).data
    if form == "rle":
        dataset.compress(pydicom.uid.RLELossless)
    elif form == "undefined":
        for element in dataset.iterall():
            element.is_undefined_length = element.VR == "SQ"
    elif form in ("implicit", "deflated"):
        dataset.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2" + ".1.99" * (form == "deflated")
    dataset.save_as(path)
    if form == "cut":
        path.write_bytes(path.read_bytes()[:-9])
        expected = expected[:, :, :, :-1]
    elif form == "zip":
        with zipfile.ZipFile(tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, "scan")
        path = tmp_path / "scan.zip"
    monkeypatch.setattr("inbore.io.dicom.parsing.LARGEST_IN_MEMORY", 0)
    assert_array_equal(assert_streams_as_read(path).data, expected)


@pytest.mark.parametrize("save", [save_hdf5, save_stream])
def test_mrd(tmp_path, chunk, save):
    save(tmp_path / "scan.mrd", images(scan((10, 8, 1, 5, 1, 2)), polar=True))
    chunk(320)
    assert_streams_as_read(tmp_path)


def test_par_rec(tmp_path, chunk):
    assert_streams_as_read(pair(tmp_path, "phantom_EPI_asc_CLEAR_2_1.PAR"))


@pytest.mark.parametrize("form", ["a.nii", "a.nii.gz", "C.npy", "F.npy", "a.npz", "a.mat"])
@pytest.mark.parametrize("axes", ["x y z time echo", "x y z echo time"])
def test_arrays(tmp_path, chunk, monkeypatch, form, axes):
    monkeypatch.setattr("inbore.io.plain.numpy_files._LEAST_RUN", 64)
    data, path = scan(SHAPE).data, tmp_path / form
    stored = data[..., 0] if axes.endswith("echo") else data[..., 0].swapaxes(3, 4)
    if ".nii" in form:
        nibabel.save(nibabel.Nifti1Image(stored, oblique()), path)
    elif form == "a.mat":
        save_7_3(path, {"data": stored})
    elif form == "a.npz":
        np.savez(path, stored)
    else:
        np.save(path, stored.copy(order=form[0]))
    assert_array_equal(assert_streams_as_read(path, axes=axes).data, data)


def save_polar(folder, phase, magnitude=1.0):
    write_nifti(folder / "mag.nii.gz", np.full(phase.shape, magnitude), oblique())
    write_nifti(folder / "phase.nii.gz", phase, oblique())


@pytest.mark.parametrize(("highest", "has_phase"), [(4095, True), (5000, False)])
def test_the_phase_scale_rests_on_every_frame(tmp_path, chunk, highest, has_phase):
    phase = np.random.default_rng(0).uniform(1000, 3000, (10, 8, 4, 7))
    phase[0, 0, 0, 2], phase[0, 0, 0, 5] = 0, highest
    save_polar(tmp_path, phase)
    assert assert_streams_as_read(tmp_path).has_phase == has_phase


@pytest.mark.parametrize("fault", ["no magnitude", "Cannot read .*mag.nii.gz"])
def test_a_fault_in_the_last_frame_is_refused_at_once(tmp_path, chunk, fault):
    phase = np.angle(scan(SHAPE).data[..., 0, 0])
    save_polar(tmp_path, phase, np.abs(phase) * [1, 1, 1, 1, -1 if fault == "no magnitude" else 1])
    if fault != "no magnitude":
        (tmp_path / "mag.nii.gz").write_bytes((tmp_path / "mag.nii.gz").read_bytes()[:-99])
    for read in (inbore.read, inbore.read_treatment):
        with pytest.raises(InputError, match=fault):
            read(tmp_path)


def test_the_limit_is_on_what_is_held_at_once(tmp_path, chunk, monkeypatch):
    write_series(scan(SHAPE), tmp_path, "scan")
    monkeypatch.setattr("inbore.io.limits.MOST_VOXELS", 700)
    assert read_through(tmp_path) == 5
    with pytest.raises(InputError, match="the limit is 700"):
        inbore.read(tmp_path)


@pytest.mark.parametrize("echoes", [1, 2])
def test_a_gzip_file_is_not_inflated_anew_for_each_chunk(tmp_path, chunk, monkeypatch, echoes):
    data = scan((32, 32, 1, 100, echoes, 1)).data[..., 0]
    nibabel.save(nibabel.Nifti1Image(data, oblique()), tmp_path / "scan.nii.gz")
    (recording,) = inbore.read_treatment(tmp_path, axes="x y z time echo")
    openings, open_file = [], File.open
    monkeypatch.setattr(File, "open", lambda file: openings.append(file) or open_file(file))
    assert sum(1 for _ in recording.frames()) == 100
    assert 0 < len(openings) < 12


@pytest.mark.parametrize("form", ["nifti", "siemens", "philips-enhanced"])
def test_memory_does_not_hold_the_series(tmp_path, chunk, monkeypatch, form):
    monkeypatch.setattr("inbore.io.dicom.parsing.LARGEST_IN_MEMORY", 2**20)
    ramp = np.exp(1j * np.linspace(-np.pi, np.pi, 256 * 256, dtype=np.float32))
    data = np.broadcast_to(ramp.reshape(256, 256, 1), (256, 256, 48))
    known = {"echo_times": [0.01], "field_strength": 3, "phase_sign": 1}
    series = inbore.Series.from_array(data, "x y time", **known)
    if form == "nifti":
        write_series(series, tmp_path, "scan")
    else:
        inbore.io.write_dicom(series, tmp_path, form)
    chunk(2 * 256 * 256)
    assert read_through(tmp_path) == 48
    assert peak_bytes(lambda: read_through(tmp_path)) < series.data.nbytes / 4


class Ramp:
    """Frame t is t everywhere, and exists only while it is held."""

    dtype = np.dtype(np.float64)

    def __init__(self, *shape):
        self.shape = shape

    def __getitem__(self, index):
        ellipsis, frame = index
        assert ellipsis is ...
        return np.full(self.shape[:3], float(frame))


@pytest.mark.parametrize("name", ["map.nii", "map.nii.gz"])
def test_nifti_is_written_a_frame_at_a_time(tmp_path, name):
    values = Ramp(64, 64, 2, 400)
    assert peak_bytes(lambda: write_nifti(tmp_path / name, values, oblique())) < 2**21
    image = nibabel.load(tmp_path / name)
    assert_array_equal(image.dataobj, np.broadcast_to(np.arange(400), values.shape))
    assert_allclose(image.affine, oblique(), atol=1e-5)


def test_nifti_is_what_nibabel_writes_and_the_same_each_time(tmp_path):
    mask = np.angle(scan().data[..., 0, 0]) > 0
    for name in ("a.nii.gz", "b.nii.gz"):
        write_nifti(tmp_path / name, mask, oblique())
    content = (tmp_path / "a.nii.gz").read_bytes()
    assert content == (tmp_path / "b.nii.gz").read_bytes()
    image = nibabel.Nifti1Image(mask.astype(np.uint8), oblique())
    image.header.set_xyzt_units("mm")
    assert gzip.decompress(content) == image.to_bytes()


def test_a_very_long_series_is_nifti_2(tmp_path):
    write_nifti(tmp_path / "map.nii.gz", Ramp(2, 2, 1, 32_768), oblique())
    (tmp_path / "map.json").write_text(json.dumps({"EchoTime": 0.01}))
    assert isinstance(nibabel.load(tmp_path / "map.nii.gz"), nibabel.Nifti2Image)
    (recording,) = inbore.read_treatment(tmp_path)
    assert recording.frame(-1).data.flat[0] == 32_767
    assert source_files(recording.frame(0).source) == (str(tmp_path / "map.nii.gz"),)


def written_map(tmp_path, name, values):
    export(tmp_path / "scan", shape=(4, 4, 1, 2, 1, 1))
    series = inbore.read(tmp_path / "scan")
    write_map(tmp_path / "maps", name, values, series.affine, None, series.source)
    maps = [pydicom.dcmread(path) for path in sorted((tmp_path / "maps").iterdir())]
    return maps[0], np.array([pydicom.pixels.apply_rescale(m.pixel_array, m) for m in maps])


def test_a_dicom_map_is_written_a_frame_at_a_time(tmp_path):
    _, values = written_map(tmp_path, "uncertainty", Ramp(4, 4, 2, 3))
    assert_allclose(values[:, 0, 0], [0, 0, 1, 1, 2, 2])


def test_dose_saturates_and_keeps_its_step(tmp_path):
    dose = np.array([[1e-3, 239.9, 240.1], [1e30, np.inf, np.nan]], np.float32)[..., None]
    image, (values,) = written_map(tmp_path, "dose_cem43", dose)
    assert_allclose(values.T.ravel()[:5], [0, 239.9, 240.1, 3000, 3000])
    assert image.pixel_array[2, 1] == image.PixelPaddingValue
    assert (image.RescaleType, image.SeriesNumber) == ("min", 980_005)
    assert "saturated at 3000" in image.DerivationDescription
