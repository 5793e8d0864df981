"""MRD image files, written by the format's own library."""

import struct
import sys
import warnings
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import inbore
from inbore.errors import InputError

from exports import assert_same, scan

with warnings.catch_warnings():  # It changes the filters on import.
    import ismrmrd
    from ismrmrd.serialization import ProtocolSerializer

XML = """<?xml version="1.0"?>
<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">
<subjectInformation><patientName>Quentin</patientName></subjectInformation>
<measurementInformation><protocolName>prf Quentin</protocolName></measurementInformation>
<acquisitionSystemInformation><systemVendor>{vendor}</systemVendor></acquisitionSystemInformation>
<experimentalConditions><H1resonanceFrequency_Hz>63866218</H1resonanceFrequency_Hz>
</experimentalConditions>
<sequenceParameters><TE>4.0</TE><TE>6.5</TE></sequenceParameters>
</ismrmrdHeader>"""


def images(series, polar=False, whole_volumes=False):
    """Shuffled."""
    width, height, depth, frames, echoes, _ = series.data.shape
    lps = (np.diag([-1, -1, 1, 1]) @ series.affine)[:3]
    sizes = np.linalg.norm(lps[:, :3], axis=0)
    slabs = [range(depth)] if whole_volumes else [range(z, z + 1) for z in range(depth)]
    made = []
    for frame, echo, slab in product(range(frames), range(echoes), slabs):
        values = series.data[:, :, slab, frame, echo].T
        phase = (np.rint(np.angle(values) * 2048 / np.pi + 2048) % 4096).astype(np.uint16)
        for kind, part in ({1: np.abs(values), 2: phase} if polar else {5: values}).items():
            image = ismrmrd.Image.from_array(np.ascontiguousarray(part))
            image.image_type, image.image_series_index = kind, kind
            image.repetition, image.contrast, image.slice = frame, echo, slab[0]
            image.acquisition_time_stamp = round(400 * (40_000 + series.frame_times[frame]))
            image.field_of_view = tuple(sizes * (width, height, len(slab)))
            image.position = tuple(lps @ ((width - 1) / 2, (height - 1) / 2, np.mean(slab), 1))
            image.read_dir, image.phase_dir, image.slice_dir = map(tuple, (lps[:, :3] / sizes).T)
            made.append(image)
    return [made[index] for index in np.random.default_rng(0).permutation(len(made))]


def save_hdf5(path, made, vendor="SIEMENS"):
    dataset = ismrmrd.Dataset(str(path))
    dataset.write_xml_header(XML.format(vendor=vendor))
    for image in made:
        dataset.append_image(f"image_{image.image_series_index}", image)
    dataset.close()


def save_stream(path, made, vendor="SIEMENS"):
    header = XML.format(vendor=vendor).encode() + b"\0"
    with path.open("wb") as stream, ProtocolSerializer(stream) as serializer:
        stream.write(struct.pack("<HI", 3, len(header)) + header)
        for image in made:
            serializer.serialize(image)


@pytest.mark.parametrize("save", [save_hdf5, save_stream])
@pytest.mark.parametrize(("polar", "whole_volumes", "coils"), [(0, 0, 3), (1, 0, 1), (0, 1, 2)])
def test_a_round_trip(tmp_path, save, polar, whole_volumes, coils):
    series = scan((10, 8, 3, 4, 2, coils))
    save(tmp_path / "scan.mrd", images(series, polar, whole_volumes))
    found = inbore.read(tmp_path)
    assert_same(found, series)
    for name in ("echo_times", "field_strength", "phase_sign", "frame_times"):
        assert_allclose(getattr(found, name), getattr(series, name))
    assert found.protocol["SeriesDescription"] == "prf ***"


def test_the_tick_of_another_vendors_clock_is_not_guessed(tmp_path):
    series = scan()
    save_hdf5(tmp_path / "scan.h5", images(series), vendor="Homebuilt")
    found = inbore.read(tmp_path, phase_sign=1)
    assert_same(found, series)
    assert found.frame_times is None


def test_the_attributes_outrank_the_header(tmp_path):
    series = scan((10, 8, 2, 2, 1, 1))
    made = images(series)
    for image in made:
        directions = {"ImageRowDir": image.read_dir, "ImageColumnDir": image.phase_dir}
        meta = {name: [str(value) for value in values] for name, values in directions.items()}
        image.attribute_string = ismrmrd.Meta(meta | {"EchoTime": "12"}).serialize()
        image.read_dir, image.phase_dir = tuple(image.phase_dir), tuple(image.read_dir)
    save_hdf5(tmp_path / "scan.h5", made)
    found = inbore.read(tmp_path)
    assert_same(found, series)
    assert found.echo_times == [0.012]


@pytest.mark.parametrize("kept", [100, 1000])
def test_a_stream_that_broke_off_keeps_its_whole_frames(tmp_path, kept):
    series, path = scan(), tmp_path / "scan.mrd"
    made = sorted(images(series), key=lambda image: image.repetition)
    save_stream(path, made)
    path.write_bytes(path.read_bytes()[: kept - 2 * len(made[0].to_bytes())])
    assert_same(inbore.read(path), series, slice(3))


def test_a_header_that_claims_too_much(tmp_path):
    header = ismrmrd.ImageHeader(data_type=7, channels=999, matrix_size=(9999, 9999, 999))
    (tmp_path / "scan.mrd").write_bytes(struct.pack("<H", 1022) + bytes(header) + bytes(99))
    with pytest.raises(InputError, match=r"scan.mrd.*limit"):
        inbore.read(tmp_path)


def test_a_file_with_no_images(tmp_path):
    save_hdf5(tmp_path / "raw.h5", [])
    with pytest.raises(InputError, match="reconstruct it first"):
        inbore.read(tmp_path)


def test_a_stream_names_the_extra_that_it_needs(tmp_path, monkeypatch):
    save_stream(tmp_path / "scan.mrd", images(scan()))
    monkeypatch.setitem(sys.modules, "ismrmrd", None)
    with pytest.raises(InputError, match=r"pip install .*\[live\]"):
        inbore.read(tmp_path)
