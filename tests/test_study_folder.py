"""A whole study: choosing its scan, `inbore info` and `inbore convert`."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import inbore
from inbore.errors import InputError
from inbore.io.dicom.writing import clock

from exports import assert_same, edit, export, oblique

SHAPE = (10, 8, 3, 4, 1, 1)


def add(study, number, description, shape=SHAPE, keep=slice(None), minute=None, **options):
    """A Siemens scan in the study, as series `number` and the next."""

    def move(dataset):
        dataset.SeriesNumber += number - 5
        start = 60 * (number if minute is None else minute)
        dataset.AcquisitionTime = clock(start + float(dataset.AcquisitionTime[4:]))

    tags = options.pop("tags", {})
    folder = study / f"{description}{len(list(study.iterdir()))}"
    series, paths = export(folder, shape=shape, seed=number, **options)
    same = {"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}
    edit(paths, move, SeriesDescription=description, **same, **tags)
    for path in set(paths) - set(paths[keep]):
        path.unlink()
    return series


@pytest.fixture
def study(tmp_path):
    """All but a scan for thermometry."""
    study = tmp_path / "study"
    study.mkdir()
    for angles in ((0, 0, 0), (90, 0, 0), (0, 90, 0)):
        tags = {"SeriesInstanceUID": "1.2.5"}
        add(study, 1, "localizer", (8, 8, 1, 1, 1, 1), slice(1), affine=oblique(angles), tags=tags)
    add(study, 2, "t1_anatomy", keep=slice(0, None, 2))
    add(study, 3, "mip", keep=slice(0, None, 2), tags={"ImageType": ["DERIVED", "SECONDARY"]})
    add(study, 20, "swi", tags={"SequenceName": "*swi3d1r"})
    add(study, 30, "screen", keep=slice(1), tags={"SamplesPerPixel": 3})
    add(study, 31, "report", keep=slice(1), tags={"PixelData": None, "SOPClassUID": "1.2.9"})
    for name in (
        "notes.txt",
        "Thumbs.db",
        ".DS_Store",
        "results.mat",
        "raw.mrd",
        "motion.par",
        "empty",
    ):
        (study / name).write_text("" if name == "empty" else "x" * 200)
    np.save(study / "mask.npy", np.ones((10, 8, 3)))
    inbore.io.write_nifti(study / "roi.nii.gz", np.ones((10, 8, 3)), np.eye(4))
    (study / "loop").symlink_to(study)
    return study


def test_the_one_scan_that_suits_is_taken_and_named(study):
    series = add(study, 8, "prf")
    found = inbore.read(study)
    assert_same(found, series)
    assert "took series 8 (prf)" in found.notes[0]
    assert "MATLAB and MRD and PAR/REC files" in found.notes[1]


@pytest.mark.parametrize("timed", [True, False])
def test_several_are_listed_and_each_phase_stays_with_its_own_magnitude(study, timed):
    scans = {number: add(study, number, f"sonication_{number}") for number in (8, 10, 12)}
    if not timed:
        edit(list(study.glob("son*/*")), AcquisitionTime="")
    with pytest.raises(
        InputError, match=r"(?s)Found 3 scans.*--series.*8 .*sonication_8.*10 .*12 "
    ):
        inbore.read(study)
    for number, series in scans.items():
        for name in (number, str(number + 1), f"{number:04}", f"SONICATION_{number}"):
            assert_same(inbore.read(study, series=name), series)
    with pytest.raises(InputError, match=r"(?s)no series '99'.*sonication_12"):
        inbore.read(study, series=99)


def test_a_phase_is_never_paired_with_another_runs_magnitude(study):
    add(study, 8, "first", keep=slice(0, None, 2))
    add(study, 8, "second", keep=slice(1, None, 2), minute=9, frame_times=[0, 1, 2, 3.5])
    with pytest.raises(InputError, match="is the phase of a scan, and lacks its partner"):
        inbore.read(study)


def test_scans_at_different_echo_times_are_not_one(tmp_path):
    for number, echo_time in ((5, 0.0041), (7, 0.0043)):
        add(tmp_path, number, "gre", minute=1, echo_times=[echo_time])
    assert [found.series.data.shape[4] for found in inbore.io.survey(tmp_path)] == [1, 1]


def test_the_job_narrows_the_choice(study):
    add(study, 8, "prf")
    dixon = add(study, 10, "dixon", (10, 8, 2, 1, 4, 1))
    assert_same(inbore.read(study, job="fatwater"), dixon)
    with pytest.raises(InputError, match="2 scans that suit thermometry"):
        inbore.read(study, job="thermometry")


def test_two_planes_in_one_series_are_two_scans(tmp_path):
    planes = [((10, 8, 3, 4, 1, 1), (0, 0, 0)), ((10, 8, 1, 4, 1, 1), (0, 90, 0))]
    scans = [add(tmp_path, 5, "prf", shape, affine=oblique(angles)) for shape, angles in planes]
    edit(
        list(tmp_path.glob("*/*")), lambda d: setattr(d, "SeriesInstanceUID", f"1.{d.SeriesNumber}")
    )
    for index, series in enumerate(scans, 1):
        assert_same(inbore.read(tmp_path, series=f"5/{index}"), series)


def test_two_patients_are_never_one_scan(tmp_path):
    add(tmp_path, 5, "prf", keep=slice(0, None, 2), tags={"PatientID": "A"})
    add(tmp_path, 5, "prf", keep=slice(1, None, 2), tags={"PatientID": "B"})
    with pytest.raises(InputError, match="lacks its partner"):
        inbore.read(tmp_path)


def test_damage_to_another_series_is_only_noted(study):
    series = add(study, 8, "prf")
    victim = min(study.glob("t1*/*"))
    victim.write_bytes(victim.read_bytes()[:400])
    found = inbore.read(study)
    assert_same(found, series)
    assert victim.name in found.notes[-1]


def test_dicomdir_stands_for_its_folder(tmp_path):
    series = add(tmp_path, 5, "prf")
    (tmp_path / "DICOMDIR").write_bytes(b"")
    assert_same(inbore.read(tmp_path / "DICOMDIR"), series)


def test_info_shows_origins_and_jobs(run, study):
    add(study, 8, "[red]prf\x1b[2J")
    code, table = run("info", study)
    assert code == 0
    for text in ("[red]prf", "Siemens' convention", "suits thermometry", "a localiser", "filtered"):
        assert text in table
    assert "\x1b" not in table

    scans = {scan["name"]: scan for scan in json.loads(run("info", study, "--json")[1])["scans"]}
    assert [name for name, scan in scans.items() if scan.get("suits")] == ["8"]
    assert scans["8"]["phase_scale"]["value"] == pytest.approx(np.pi / 4096)
    assert scans["8"]["phase_sign"]["origin"] == "vendor's convention: Siemens"
    assert scans["8"]["lacks"]["fatwater"] == ["3 echoes"]
    assert scans["2"]["lacks"]["thermometry"] == ["phase"]


def test_info_fails_if_nothing_can_be_read(run, tmp_path):
    _, paths = export(tmp_path)
    paths[3].unlink()
    code, printed = run("info", tmp_path)
    assert code == 1
    assert "is missing" in printed


@pytest.mark.parametrize(("vendor", "coils"), [("siemens", 11), ("ge", 1), ("philips", 1)])
def test_convert_loses_nothing(run, tmp_path, vendor, coils):
    export(tmp_path / "dicom", vendor, (6, 5, 2, 3, 2, coils))
    assert run("convert", tmp_path / "dicom", "-o", tmp_path / "bids")[0] == 0
    before, after = (inbore.read(tmp_path / name) for name in ("dicom", "bids"))
    assert_allclose(after.data, before.data, rtol=1e-5)
    for name in ("echo_times", "field_strength", "phase_sign", "frame_times", "affine"):
        assert_allclose(getattr(after, name), getattr(before, name), rtol=1e-6)
    sidecar = min((tmp_path / "bids").glob("sub-01_acq-series5*_echo-2*_part-phase_MEGRE.json"))
    assert json.loads(sidecar.read_text())["Units"] == "rad"


def test_convert_takes_a_study_and_replaces_only_what_it_writes(run, study, tmp_path):
    add(study, 8, "prf", (10, 8, 3, 4, 2, 1))
    out = tmp_path / "bids"
    assert run("convert", study, "-o", out)[0] == 0
    labels = {path.name.split("_")[1] for path in out.iterdir()}
    assert labels == {"acq-series2", "acq-series8", "acq-series20"}
    assert run("convert", study, "-o", out)[0] == 1

    mine = out / "sub-01_acq-series8_part-phase_T2starw_unwrapped.nii.gz"
    mine.write_text("mine")
    shutil.rmtree(next(study.glob("prf*")))
    series = add(study, 8, "again")
    assert run("convert", study, "-o", out, "--series", 8, "--overwrite")[0] == 0
    assert {path.name.split("_")[1] for path in out.iterdir()} == labels
    assert mine.read_text() == "mine"
    mine.unlink()
    assert_same(inbore.read(out), series)


def test_convert_reports_a_faulty_scan_and_writes_the_rest(run, study, tmp_path):
    add(study, 8, "prf", keep=slice(1, None))
    code, printed = run("convert", study, "-o", tmp_path / "bids")
    assert code == 1
    assert "8: Frame 0 is incomplete" in printed
    assert list((tmp_path / "bids").glob("*series2_*"))


def test_a_converted_scan_has_one_name_whatever_is_chosen(run, tmp_path):
    for name in ("40012345", "liver"):
        (tmp_path / name).mkdir()
        inbore.io.write_series(inbore.simulate.hifu(size=16).series, tmp_path / name, name)
    inputs = tmp_path / "40012345", tmp_path / "liver"
    assert run("convert", *inputs, "-o", tmp_path / "out", "--series", "liver")[0] == 0
    assert run("convert", *inputs, "-o", tmp_path / "out", "--series", "4001")[0] == 1
    assert run("convert", *inputs, "-o", tmp_path / "out", "--series", "40012345")[0] == 0
    labels = {path.name.split("_")[1] for path in (tmp_path / "out").iterdir()}
    assert labels == {"acq-scan1", "acq-scan2"}


@pytest.mark.parametrize("time", ["", "000000.00"])
def test_with_no_true_times_a_phase_follows_its_magnitude_closely(tmp_path, time):
    add(tmp_path, 5, "gre", keep=slice(1, None, 2))
    series = add(tmp_path, 7, "gre")
    add(tmp_path, 9, "gre", keep=slice(0, None, 2))
    add(tmp_path, 20, "gre", keep=slice(1, None, 2))
    edit(list(tmp_path.glob("*/*")), AcquisitionTime=time)
    assert [found.name for found in inbore.io.survey(tmp_path)] == ["6", "7", "9", "21"]
    assert_same(inbore.read(tmp_path, series=7), series)


def test_each_phase_goes_with_the_magnitude_that_was_corrected_alike(tmp_path):
    def relabel(numbers, word):
        def change(dataset):
            dataset.SeriesNumber = numbers[dataset.ImageType[2] == "P"]
            dataset.ImageType = [*dataset.ImageType[:3], word]

        return change

    plain = add(tmp_path, 5, "plain", minute=1)
    add(tmp_path, 7, "corrected", minute=1)
    edit(list(tmp_path.glob("plain*/*")), relabel((5, 7), "ND"))
    edit(list(tmp_path.glob("corrected*/*")), relabel((6, 8), "DIS2D"))
    assert_same(inbore.read(tmp_path, series=5), plain)


def test_scans_far_apart_are_not_chained_by_their_counts(tmp_path):
    for count, number in enumerate((5, 30), 1):
        add(tmp_path, number, "gre", (6, 5, 1, 1, 1, 1), tags={"AcquisitionNumber": count})
    assert [found.name for found in inbore.io.survey(tmp_path)] == ["5", "30"]
