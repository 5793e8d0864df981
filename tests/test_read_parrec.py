"""PAR/REC, against nibabel and dcm2niix, on the real headers that nibabel installs."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from nibabel import parrec
from numpy.testing import assert_allclose

import inbore
from inbore.errors import InputError

from exports import dcm2niix, greatest_shift, turned_like

HEADERS = Path(nibabel.__file__).parent / "tests" / "data"
COMPLEX = "T1_3echo_mag_real_imag_phase.PAR"


def pair(folder, name, keep=lambda fields: True):
    """The header, with made-up pixels, less the lines not kept."""
    lines = (HEADERS / name).read_text("latin-1").splitlines()
    kept = [line for line in lines if line.strip()[:1] in "#." or keep(line.split())]
    (folder / "scan.PAR").write_text("\r\n".join(kept), "latin-1")
    with (HEADERS / name).open(encoding="latin-1") as stream:
        images = parrec.parse_PAR_header(stream)[1]
    size = len(images) * np.prod(images["recon resolution"][0])
    np.random.default_rng(0).integers(0, 4096, size, np.uint16).tofile(folder / "scan.REC")
    return folder / "scan.PAR"


@pytest.mark.parametrize(
    "name",
    [
        *(path.name for path in sorted(HEADERS.glob("Phantom_EPI_3mm_*.PAR"))),
        "T2_-interleaved.PAR",
        "phantom_EPI_asc_CLEAR_2_1.PAR",
    ],
)
def test_geometry_and_order_agree_with_dcm2niix(tmp_path, name):
    series = inbore.read(pair(tmp_path, name))
    values, affine = turned_like(nibabel.load(dcm2niix(tmp_path / "scan.PAR", tmp_path)[0]), series)
    assert greatest_shift(affine, series.affine, series.grid_shape) < 0.01
    assert np.corrcoef(values.ravel(), series.data.real.ravel())[0, 1] > 0.99999


@pytest.mark.parametrize("types", ["0123", "03"])
def test_parts_and_echoes_agree_with_nibabel(tmp_path, types):
    with pair(tmp_path, COMPLEX).open() as par, (tmp_path / "scan.REC").open("rb") as rec:
        header = parrec.PARRECHeader.from_fileobj(par, strict_sort=True)
        values = np.asarray(parrec.PARRECArrayProxy(rec, header, mmap=False))
    kinds = header.get_volume_labels()["image_type_mr"]
    image = nibabel.Nifti1Image(values, header.get_affine())
    magnitude, real, imaginary, phase = (values[..., kinds == kind] for kind in range(4))
    expected = real + 1j * imaginary if "1" in types else magnitude * np.exp(1j * phase / 1000)
    series = inbore.read(pair(tmp_path, COMPLEX, lambda f: f[4] in types).with_suffix(".REC"))
    found = nibabel.Nifti1Image(series.data[:, :, :, 0, :, 0], series.affine)
    assert_allclose(turned_like(found, image)[0], expected, atol=0.01)
    assert_allclose(series.echo_times, [0.00129, 0.00328, 0.00527])
    assert (series.phase_sign, series.field_strength) == (1, None)


def test_a_truncated_rec_keeps_its_whole_dynamics(tmp_path):
    rec = pair(tmp_path, "phantom_EPI_asc_CLEAR_2_1.PAR").with_suffix(".REC")
    content = rec.read_bytes()
    rec.write_bytes(content[:-9000])
    series = inbore.read(tmp_path)
    assert series.frame_times.tolist() == [0, 2]
    assert "scan.REC is truncated" in series.notes[0]
    rec.write_bytes(content[:9000])
    with pytest.raises(InputError, match=r"scan.REC is truncated"):
        inbore.read(tmp_path)


def test_a_missing_or_mangled_half_is_named(tmp_path):
    shutil.copy(HEADERS / COMPLEX, tmp_path / "scan.par")
    with pytest.raises(InputError, match=r"scan.REC is missing"):
        inbore.read(tmp_path)
    (tmp_path / "scan.rec").write_bytes(b"")
    (tmp_path / "scan.par").write_text("not a header")
    with pytest.raises(InputError, match=r"Cannot read .*scan.par"):
        inbore.read(tmp_path)
