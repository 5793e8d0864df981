"""NIfTI files and their sidecars."""

import json
from itertools import permutations

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import inbore
from inbore import Series, WorldBall
from inbore.errors import InputError, MissingParameterError, RegionError
from inbore.io import write_series
from inbore.series import AXES

from scenes import noise

DATA = 100 * noise(np.random.default_rng(0), (14, 12, 3, 2), 1)
AFFINE = np.array([[0, -1.5, 0.2, 30], [1.5, 0, 0, -12], [0, 0.1, 4, 7], [0, 0, 0, 1]])
SIDECAR = {"EchoTime": 0.02, "MagneticFieldStrength": 3, "Manufacturer": "SIEMENS"}


def save(folder, name, values, affine=AFFINE, **sidecar):
    values = values.astype(np.complex64 if np.iscomplexobj(values) else np.float32)
    nibabel.save(nibabel.Nifti1Image(values, affine), folder / f"{name}.nii.gz")
    (folder / f"{name}.json").write_text(json.dumps(SIDECAR | sidecar))
    return folder / f"{name}.nii.gz"


def save_pair(folder, names=("s_part-mag", "s_part-phase"), phase=None, **sidecar):
    save(folder, names[0], np.abs(DATA), **sidecar)
    save(folder, names[1], np.angle(DATA) if phase is None else phase, **sidecar)


def assert_is_the_data(series):
    assert series.data.dtype == np.complex64
    assert_allclose(series.data[..., 0, 0], DATA, rtol=2e-3)
    assert_allclose(series.affine, AFFINE, atol=1e-6)


@given(st.permutations(range(6)))
def test_from_array_takes_the_axes_in_any_order(order):
    data = noise(np.random.default_rng(1), (2, 3, 4, 5, 6, 7), 1).astype(np.complex64)
    series = Series.from_array(data.transpose(order), " ".join(AXES[axis] for axis in order))
    assert_array_equal(series.data, data)
    assert series.phase_sign is None


@pytest.mark.parametrize(
    "names",
    [
        ("s_part-mag_bold", "s_part-phase_bold"),
        ("gre", "gre_ph"),
        ("gre_5_e1", "gre_6_e1_ph"),
        ("real_time", "real_time_ph"),
        ("MRT_Phase_5", "MRT_Phase_5_ph"),
        ("magnitude", "phase"),
        ("mag", "phase"),
        ("Scan 1 Magnitude", "Scan 1 Phase"),
    ],
)
def test_magnitude_and_phase_are_paired_by_name(tmp_path, names):
    save_pair(tmp_path, names)
    save(tmp_path, "mask", np.ones(DATA.shape[:3]))
    (tmp_path / f"._{names[0]}.nii.gz").write_text("resource fork")
    series = inbore.read(tmp_path)
    assert_is_the_data(series)
    assert (series.echo_times, series.field_strength, series.phase_sign) == ([0.02], 3, 1)
    assert series.protocol["Manufacturer"] == "SIEMENS"
    assert series.frame_times is None


def test_real_with_imaginary_and_complex_files(tmp_path):
    parts = [save(tmp_path, "a_real", DATA.real), save(tmp_path, "a_imaginary", DATA.imag)]
    assert_is_the_data(inbore.read(parts))
    assert_is_the_data(inbore.read(str(save(tmp_path, "b", DATA))))


@pytest.mark.parametrize(
    "stored",
    [
        lambda phase: phase % (2 * np.pi),
        lambda phase: np.rint(1000 * phase),
        lambda phase: np.floor(phase / np.pi * 2048) * 2,
        lambda phase: np.floor(phase / np.pi * 2048) + 2048,
    ],
)
def test_the_phase_scale_is_told_from_a_range_that_fills_a_turn(tmp_path, stored):
    save_pair(tmp_path, phase=stored(np.angle(DATA)))
    assert_is_the_data(inbore.read(tmp_path))


@pytest.mark.parametrize(
    ("factor", "units", "message"),
    [
        (300, None, "--phase-scale"),
        (1e-3, None, "--phase-scale"),
        (1, "deg", "at odds"),
        (1000, "rad", "Units are rad"),
    ],
)
def test_a_doubtful_scale_leaves_the_series_without_phase(tmp_path, factor, units, message):
    save_pair(tmp_path, phase=factor * np.angle(DATA), Units=units)
    with pytest.raises(MissingParameterError, match=message):
        inbore.thermometry.estimate(inbore.read(tmp_path))
    assert_is_the_data(inbore.read(tmp_path, phase_scale=1 / factor))


def test_radians_that_do_not_wrap_are_not_stretched(tmp_path):
    save_pair(tmp_path, phase=np.angle(DATA) / 4, Units="rad")
    assert_allclose(np.angle(inbore.read(tmp_path).data[..., 0, 0]), np.angle(DATA) / 4, atol=1e-6)


@pytest.mark.parametrize(
    ("sidecar", "sign"),
    [
        ({"Manufacturer": "GE MEDICAL SYSTEMS"}, -1),
        ({"Manufacturer": "Philips Healthcare"}, 1),
        ({"Manufacturer": "GE", "PhaseSign": 1}, 1),
        ({"Manufacturer": "Agilent"}, None),
        ({"Manufacturer": None}, None),
    ],
)
def test_the_sign_comes_from_the_sidecar_else_the_vendor(tmp_path, sidecar, sign):
    save_pair(tmp_path, **sidecar)
    assert inbore.read(tmp_path).phase_sign == sign


def test_options_override_even_a_faulty_sidecar(tmp_path):
    save_pair(tmp_path, EchoTime=20, RepetitionTime=0.03, ImagingFrequency=123.25)
    series = inbore.read(tmp_path, echo_times=[0.01], phase_sign=-1, frame_interval=2.5)
    assert (series.echo_times, series.phase_sign) == ([0.01], -1)
    assert series.frame_times.tolist() == [0, 2.5]
    assert series.field_strength == pytest.approx(2.8947, abs=1e-4)
    assert series.origins["echo_times"] == "option"
    assert series.origins["field_strength"] == "sidecar: ImagingFrequency"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sidecar_saved_on_windows(tmp_path, encoding):
    save_pair(tmp_path)
    text = json.dumps(SIDECAR | {"EchoTime": "0.02"}, indent=1).replace("\n", "\r\n")
    (tmp_path / "s_part-phase.json").write_bytes(text.encode(encoding))
    assert inbore.read(tmp_path).echo_times == [0.02]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"EchoTime": 0.03}', "disagree on EchoTime"),
        ('{"EchoTime": "20 ms"}', "EchoTime is '20 ms'.*s_part-phase"),
        ('{"EchoTime": NaN}', "EchoTime is nan"),
        ('{"EchoTime": [0.02, [0.03], 1]}', "EchoTime is"),
        ('{"PhaseSign": true}', "PhaseSign"),
        ('{"EchoTime": 0.02,}', "s_part-phase.json"),
        ('{"EchoTime": 0.02, "EchoTime": 0.03}', "twice"),
        ('{"ImagingFrequency": 64}', "disagree"),
        ("[]", "one JSON object"),
    ],
)
def test_a_faulty_sidecar_is_named(tmp_path, text, message):
    save_pair(tmp_path)
    (tmp_path / "s_part-phase.json").write_text(text)
    with pytest.raises(InputError, match=message):
        inbore.read(tmp_path)


def test_volumes_are_echoes_when_the_sidecar_lists_their_times(tmp_path):
    save_pair(tmp_path, EchoTime=[0.005, 0.01])
    assert inbore.read(tmp_path).data.shape == (14, 12, 3, 1, 2, 1)
    with pytest.raises(InputError, match="1 given, 2 needed"):
        inbore.read(tmp_path, echo_times=[0.01])


def test_a_grid_in_metres_is_read_in_millimetres(tmp_path):
    image = nibabel.Nifti1Image(DATA.astype(np.complex64), np.diag([1e-3] * 3 + [1]) @ AFFINE)
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "scan.nii")
    assert_is_the_data(inbore.read(tmp_path))


def test_a_series_survives_being_written_and_read(tmp_path):
    data = noise(np.random.default_rng(2), (6, 5, 2, 3, 11), 1)
    known = {
        "echo_times": np.arange(1, 12) / 1000,
        "field_strength": 1.5,
        "phase_sign": -1,
        "frame_times": [0, 1, 3.5],
    }
    write_series(Series.from_array(data, "x y z time echo", affine=AFFINE, **known), tmp_path, "s")
    series = inbore.read(tmp_path)
    assert_allclose(series.data[..., 0], data, rtol=1e-5)
    for name, value in known.items():
        assert_array_equal(getattr(series, name), value)


def test_a_magnitude_alone_is_a_series(tmp_path):
    series = inbore.read(save(tmp_path, "s_part-mag", np.abs(DATA)))
    assert not series.has_phase
    with pytest.raises(MissingParameterError, match=r"s_part-mag.*magnitude only"):
        inbore.thermometry.estimate(series)


def _truncate(folder):
    path = folder / "s_part-phase.nii.gz"
    path.write_bytes(path.read_bytes()[:900])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: save(folder, "s_part-phase", np.angle(DATA)[1:]), r"shape \(13, 12"),
        (lambda folder: save(folder, "s_part-phase", np.angle(DATA), np.eye(4)), "affines differ"),
        (lambda folder: save(folder, "s_part-mag", np.angle(DATA)), "swapped"),
        (lambda folder: (folder / "s_part-mag.nii.gz").unlink(), "lacks its partner"),
        (lambda folder: save_pair(folder, ("t_mag", "t_phase")), "Found 2 scans"),
        (lambda folder: (folder / "s_part-mag.nii.gz").write_text("x"), "Cannot read.*s_part-mag"),
        (lambda folder: [path.unlink() for path in folder.iterdir()], "no scan"),
        (_truncate, "Cannot read.*s_part-phase"),
    ],
)
def test_a_faulty_folder_is_named(tmp_path, damage, message):
    save_pair(tmp_path)
    damage(tmp_path)
    with pytest.raises(InputError, match=message):
        inbore.read(tmp_path)


@pytest.mark.parametrize("axes", list(permutations(range(3))))
def test_a_mask_saved_in_another_orientation_marks_the_same_places(tmp_path, axes):
    series = Series.from_array(DATA, "x y z time", affine=AFFINE)
    mask = WorldBall((AFFINE @ (4, 7, 1, 1))[:3], 4.5).mask(series)
    assert mask[4, 7].all()
    assert mask[:, 7, 1].sum() == 7
    image = nibabel.Nifti1Image(mask.astype(np.uint8), AFFINE)
    nibabel.save(image.as_reoriented(np.c_[axes, (-1, 1, -1)]), tmp_path / "mask.nii")
    assert_array_equal(inbore.read_mask(tmp_path / "mask.nii", series), mask)


def test_a_mask_from_another_place_is_refused(tmp_path):
    series = Series.from_array(DATA, "x y z time", affine=AFFINE)
    moved = AFFINE + np.outer((3, 0, 0, 0), (0, 0, 0, 1))
    with pytest.raises(RegionError, match="elsewhere in space"):
        inbore.read_mask(save(tmp_path, "mask", np.ones(DATA.shape[:3]), moved), series)


def test_any_two_files_can_be_named_as_the_pair(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    magnitude = save(tmp_path, "first_phase_of_study_e2", np.abs(DATA))
    phase = save(tmp_path / "elsewhere", "b", np.angle(DATA))
    assert_is_the_data(inbore.read(magnitude=magnitude, phase=phase))
    for wrong, message in (
        ({"magnitude": phase, "phase": magnitude}, "swapped"),
        ({"magnitude": phase, "phase": phase}, "same files"),
        ({"phase": phase}, "together"),
    ):
        with pytest.raises(InputError, match=message):
            inbore.read(**wrong)


def test_series_with_different_names_are_paired_by_their_sidecars(tmp_path):
    for number, time, factor in ((5, "10:00:1.5", 1), (7, "10:03:00", 2)):
        keys = {"AcquisitionTime": time, "ProtocolName": "gre"}
        save(tmp_path, f"{number}_gre_M_e1", factor * np.abs(DATA), SeriesNumber=number, **keys)
        save(tmp_path, f"{number + 1}_gre_P_e1_ph", np.angle(DATA), SeriesNumber=number + 1, **keys)
    assert_is_the_data(inbore.read(tmp_path, series=6))
    assert_allclose(inbore.read(tmp_path, series=7).data[..., 0, 0], 2 * DATA, rtol=1e-5)


@pytest.mark.parametrize(
    "names",
    [
        ("sub-1_run-1_part-mag", "sub-1_run-2_part-phase"),
        ("patient1_mag", "patient2_phase"),
        ("gre_5", "gre_9_ph"),
    ],
)
def test_one_runs_magnitude_is_not_paired_with_anothers_phase(tmp_path, names):
    save_pair(tmp_path, names)
    with pytest.raises(InputError, match="lacks its partner"):
        inbore.read(tmp_path)


def test_a_part_named_only_in_the_description_must_be_borne_out_by_its_range(tmp_path):
    keys = {"Manufacturer": "GE", "AcquisitionTime": "10:00:00"}
    smooth = DATA[:, :, :1].repeat(3, axis=2)
    save(tmp_path, "a", smooth.real, SeriesDescription="Real: fgre", SeriesNumber=600, **keys)
    save(tmp_path, "b", smooth.imag, SeriesDescription="Imag: fgre", SeriesNumber=601, **keys)
    save(tmp_path, "c", np.abs(DATA), SeriesDescription="Arterial phase", SeriesNumber=9, **keys)
    save(tmp_path, "dixon_in_phase", np.abs(DATA))
    assert_allclose(inbore.read(tmp_path).data[..., 0, 0], smooth, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "sidecar", "what"),
    [
        ("s_phasediff", {}, "difference"),
        ("s_ph", {"EchoTime1": 0.005, "EchoTime2": 0.007}, "difference"),
        ("s_ph", {"Units": "Hz"}, "Hz"),
        ("s_ph", {"SeriesDescription": "B0 map (Hz)"}, "field map"),
        ("s_ph", {"Units": "cm/s"}, "cm/s"),
        ("s_ph", {"SeriesDescription": "FILT_PHA: SWAN"}, "filtered"),
        ("s_ph", {"ImageType": ["ORIGINAL", "PRIMARY", "VELOCITY MAP", "P"]}, "velocity"),
    ],
)
def test_derived_phase_is_never_taken_for_raw(tmp_path, name, sidecar, what):
    magnitude = save(tmp_path, "s_magnitude", np.abs(DATA))
    phase = save(tmp_path, name, np.angle(DATA), **sidecar)
    assert what in inbore.read(tmp_path, phase_scale=1).why_no_phase
    assert what in inbore.read(magnitude=magnitude, phase=phase).why_no_phase


def test_a_bids_field_map_with_both_phases(tmp_path):
    for echo in (1, 2):
        save_pair(tmp_path, (f"s_magnitude{echo}", f"s_phase{echo}"), EchoTime=echo / 100)
    assert inbore.read(tmp_path).echo_times.tolist() == [0.01, 0.02]


def test_a_missing_echo_is_named(tmp_path):
    for echo in (1, 2, 4):
        save_pair(tmp_path, (f"s_e{echo}", f"s_e{echo}_ph"), EchoTime=echo / 100)
    with pytest.raises(InputError, match=r"Echo 3 is missing after .*s_e2"):
        inbore.read(tmp_path)


def test_an_echo_time_in_milliseconds_is_named(tmp_path):
    save_pair(tmp_path, EchoTime=20)
    with pytest.raises(InputError, match=r"s_part-mag.*implausible in seconds"):
        inbore.read(tmp_path)


def test_a_complex_file_beside_a_pair_is_a_second_scan(tmp_path):
    save_pair(tmp_path)
    save(tmp_path, "s", DATA)
    with pytest.raises(InputError, match="Found 2 scans"):
        inbore.read(tmp_path)


def test_axes_can_be_named(tmp_path):
    path = save(tmp_path, "s", DATA)
    assert inbore.read(path, axes="x y time coil").data.shape == (14, 12, 1, 3, 1, 2)
    with pytest.raises(InputError, match="z can only be the third"):
        inbore.read(path, axes="x y time z")


def test_an_unknown_affine_stays_unknown(tmp_path):
    write_series(Series.from_array(DATA, "x y z time"), tmp_path, "s")
    assert inbore.read(tmp_path).affine is None


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize(("size", "message"), [(30000, "limit"), (1000, "truncated")])
def test_a_header_that_claims_too_much(tmp_path, suffix, size, message):
    header = nibabel.Nifti1Header()
    header.set_data_shape((size, size, size))
    header["vox_offset"] = 352
    with nibabel.openers.Opener(tmp_path / f"s{suffix}", "wb") as stream:
        stream.write(header.binaryblock + bytes(100))
    with pytest.raises(InputError, match=rf"s\{suffix}.*{message}"):
        inbore.read(tmp_path)


def test_derived_files_beside_raw_phase_are_left_out_alone(tmp_path):
    save_pair(tmp_path, ("s_mag", "s_phase"), Units="arbitrary units")
    save(tmp_path, "s_phasediff", np.angle(DATA))
    save(tmp_path, "s_real", DATA.real, Units="Hz")
    assert_is_the_data(inbore.read(tmp_path))


def test_a_given_scale_keeps_the_zero_that_the_range_shows(tmp_path):
    save_pair(tmp_path, phase=np.floor(np.angle(DATA) / np.pi * 2048) + 2048)
    assert_is_the_data(inbore.read(tmp_path, phase_scale=np.pi / 2048))


def test_spectral_bins_share_one_echo_time(tmp_path):
    series = inbore.read(save(tmp_path, "s", np.abs(DATA), SpectralBinOffsets=[-500, 500]))
    assert series.echo_times.tolist() == [0.02, 0.02]
