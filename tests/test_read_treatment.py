"""Which scans are one treatment, in what order, and on what clock."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_read_mrd import images, save_hdf5

import inbore
from inbore.errors import InputError, MissingParameterError
from inbore.io import source_files, write_dicom, write_nifti, write_series
from inbore.io.vendors import VENDORS

from exports import assert_same, dcm2niix, edit, oblique, scan

SHAPE = (8, 6, 2, 3, 1, 1)
HOUR, DAY = 3600, 86_400


def sonicate(folder, number, start, vendor="siemens", shape=SHAPE, name="prf", **known):
    series = scan(shape, seed=number, **known)
    place = {"study": "one", "series_number": number, "start_time": start}
    return series, write_dicom(series, folder, vendor, f"{name}{number}", **place)


def save(folder, name, seed, **sidecar):
    folder.mkdir(exist_ok=True, parents=True)
    series = scan(SHAPE, seed=seed)
    write_series(series, folder, name)
    (folder / f"{name}.json").write_text(json.dumps(sidecar))
    return series


def starts(recordings):
    return [recording.frame(0).frame_times[0] for recording in recordings]


def notes(recordings):
    return " ".join(recordings[0].frame(0).notes)


def assert_are(recordings, scans):
    for recording, series in zip(recordings, scans, strict=True):
        assert recording.frame_count == series.frame_count
        assert_same(recording.frame(-1), series.frame(-1))


@pytest.mark.parametrize("vendor", VENDORS)
def test_the_clock_orders_scans_across_midnight(tmp_path, vendor):
    schedule = {9: DAY - 60, 5: DAY - 2, 7: DAY + 100}
    made = [sonicate(tmp_path, n, at, vendor, echo_times=[n / 1000]) for n, at in schedule.items()]
    recordings = inbore.read_treatment(tmp_path)
    assert_are(recordings, [series for series, _ in made])
    frames = [frame for recording in recordings for frame in recording.frames()]
    assert_allclose(
        [frame.frame_times[0] for frame in frames], np.add.outer([0, 58, 160], [0, 1.5, 3]).ravel()
    )
    assert [frame.echo_times[0] for frame in frames[::3]] == [0.009, 0.005, 0.007]
    assert len({id(frame.source) for frame in frames}) == 1
    if vendor != "ge":  # Whose magnitudes are not read.
        assert set(source_files(frames[0].source)) == set(map(str, tmp_path.iterdir()))


@pytest.mark.parametrize("date", [None, "19000101"])
def test_midnight_with_dates_blanked_or_fixed(tmp_path, date):
    for number, start in ((7, DAY - 60), (5, DAY + 60)):
        edit(sonicate(tmp_path, number, start)[1], AcquisitionDate=date)
    recordings = inbore.read_treatment(tmp_path, frame_interval=4)
    assert starts(recordings) == [0, 120]
    assert recordings[1].frame(2).frame_times == [128]
    assert "series 7, 5 as one treatment" in notes(recordings)


@pytest.mark.parametrize("time", ["", "000000"])
def test_with_no_clock_the_numbers_order_them(tmp_path, time):
    scans = [sonicate(tmp_path, number, HOUR - 60 * number)[0] for number in (8, 10)]
    edit(list(tmp_path.iterdir()), AcquisitionTime=time)
    recordings = inbore.read_treatment(tmp_path, frame_interval=2)
    assert_are(recordings, scans)
    assert starts(recordings) == [0, 0]
    assert "No clock places series 8, 10" in notes(recordings)


def test_other_scans_are_passed_over_with_a_note(tmp_path, caplog):
    sonicate(tmp_path, 1, 10, name="localizer", affine=oblique((0, 0, 0)))
    for path in sonicate(tmp_path, 3, 30)[1][1::2]:
        path.unlink()
    sonicate(tmp_path, 5, 50, shape=(8, 6, 2, 1, 3, 1))
    sonicate(tmp_path, 7, 70, shape=(8, 6, 3, 1, 1, 1))[1][2].unlink()
    write_nifti(tmp_path / "Quentin.nii.gz", np.ones((8, 6, 2)), oblique())
    scans = [sonicate(tmp_path, number, 10 * number)[0] for number in (11, 13)]
    recordings = inbore.read_treatment(tmp_path, echo_times=[0.01], frame_interval=2)
    assert_are(recordings, scans)
    for text in ("1, as a localiser", "3, as lacking raw phase", "5, 7, as a single frame"):
        assert text in notes(recordings)
    assert "Quentin" not in notes(recordings)
    assert caplog.messages == list(recordings[0].frame(-1).notes)
    assert recordings[1].frame(0).notes == ()


def test_single_frames_alone_are_chosen_as_read_chooses(tmp_path):
    scans = [sonicate(tmp_path, n, 10 * n, shape=(8, 6, 2, 1, 1, 1))[0] for n in (5, 7)]
    with pytest.raises(InputError, match=r"Found 2 scans that suit thermometry. Choose one"):
        inbore.read_treatment(tmp_path)
    assert_are(inbore.read_treatment(tmp_path, series=7), scans[1:])


@pytest.mark.parametrize("copy", ["folder", "enhanced", "dcm2niix", "convert", "untimed"])
def test_a_scan_that_is_there_twice_counts_once(tmp_path, run, copy):
    scans = [sonicate(tmp_path / "a", n, 100 * n, "philips")[0] for n in (5, 7)]
    if copy == "folder":
        shutil.copytree(tmp_path / "a", tmp_path / "b")
    elif copy == "enhanced":
        sonicate(tmp_path / "b", 7, 700, "philips-enhanced")
    elif copy == "dcm2niix":
        assert dcm2niix(tmp_path / "a", tmp_path / "b")
    elif copy == "convert":
        assert run("convert", tmp_path / "a", "-o", tmp_path / "b")[0] == 0
        assert starts(inbore.read_treatment(tmp_path / "b")) == [0, 200]
    else:
        flip = np.array([[1, 0, 0, 0], [0, -1, 0, 5], [0, 0, 1, 0], [0, 0, 0, 1]])
        data = scans[1].data[:, ::-1, :, :2, 0, 0].conj() / 7
        flipped = inbore.Series.from_array(data, "x y z time", affine=oblique() @ flip)
        write_series(flipped, tmp_path, "copy")
    recordings = inbore.read_treatment(tmp_path)
    assert_are(recordings, scans)
    assert starts(recordings) == [0, 200]
    assert ("duplicates" if copy == "folder" else "second copy") in notes(recordings)


def test_the_clock_tells_a_repeat_from_a_copy(tmp_path):
    save(tmp_path / "a", "scan", 0)
    save(tmp_path / "b", "scan", 0)
    assert len(inbore.read_treatment(tmp_path)) == 1
    save(tmp_path / "a", "scan", 0, AcquisitionTime="10:00:0.5")
    save(tmp_path / "b", "scan", 0, AcquisitionTime="10:01:00")
    assert starts(inbore.read_treatment(tmp_path)) == [0, 59.5]


@pytest.mark.parametrize(("start", "interval"), [(100, None), (102, None), (110, 6)])
def test_scans_that_overlap_are_refused(tmp_path, start, interval):
    sonicate(tmp_path, 5, 100)
    sonicate(tmp_path, 7, start)
    with pytest.raises(InputError, match="5 and 7 overlap in time"):
        inbore.read_treatment(tmp_path, frame_interval=interval)


@pytest.mark.parametrize(
    ("way", "tags", "options"),
    [
        ("patient", {"PatientID": "MRN7741902"}, {}),
        ("study", {"StudyInstanceUID": "1.2.3"}, {}),
        ("frame of reference", {"FrameOfReferenceUID": "1.2.3"}, {}),
        ("grid", {}, {"affine": oblique(corner=(-31.7, 12.3, 42))}),
        ("day", {}, {"start": DAY + 23 * HOUR + 120}),
        ("day", {}, {"start": DAY + 7 * HOUR}),
    ],
)
def test_another_occasion_is_never_merged(tmp_path, way, tags, options):
    scans = [sonicate(tmp_path, number, 23 * HOUR + 10 * number)[0] for number in (5, 7)]
    edit(sonicate(tmp_path, 9, **{"start": 23 * HOUR + 90} | options)[1], **tags)
    for series in (None, "5,7,9"):
        with pytest.raises(InputError, match=rf"(?s)differ in {way}\..*s 5,7\n.*s 9\n") as refusal:
            inbore.read_treatment(tmp_path, series=series)
        assert "7741902" not in str(refusal.value)
    assert_are(inbore.read_treatment(tmp_path, series="5,7"), scans)


def test_series_takes_several_names_or_a_description(tmp_path):
    names = {5: "test, shot", 7: "sonication", 9: "sonication"}
    scans = [sonicate(tmp_path, n, 100 * n, name=name)[0] for n, name in names.items()]
    for wanted in ("9, 7", [7, "10"], "sonic", "7,8,9,"):
        assert_are(inbore.read_treatment(tmp_path, series=wanted), scans[1:])
    assert_are(inbore.read_treatment(tmp_path, series="test, shot"), scans[:1])
    with pytest.raises(InputError, match="no series '99'"):
        inbore.read_treatment(tmp_path, series="5,99")


def test_a_faulty_scan_is_named_before_any_pixel_is_read(tmp_path, monkeypatch):
    sonicate(tmp_path, 5, 100)
    sonicate(tmp_path, 7, 200)[1][5].unlink()
    monkeypatch.delattr("inbore.io.dicom.pixels.DicomPixels.load")
    with pytest.raises(InputError, match=r"Scan 7 of the treatment.*Frame 1 is incomplete"):
        inbore.read_treatment(tmp_path)


def test_a_scan_that_lacks_what_the_others_have_is_named(tmp_path):
    sonicate(tmp_path, 5, 100)
    edit(sonicate(tmp_path, 7, 200)[1], EchoTime=None)
    with pytest.raises(MissingParameterError, match=r"Scan 7 .*echo time is unknown"):
        inbore.read_treatment(tmp_path)


def test_nifti_goes_by_natural_order_and_says_what_was_assumed(tmp_path):
    scans = [save(tmp_path / f"shot{number}", "scan", number) for number in (2, 10)]
    recordings = inbore.read_treatment(tmp_path)
    assert_are(recordings, scans)
    assert "assumed to show one patient" in notes(recordings)
    write_nifti(tmp_path / "shot10" / "scan_part-phase.nii.gz", np.ones(SHAPE[:4]), oblique())
    (tmp_path / "shot10" / "scan_part-phase.json").unlink()
    with pytest.raises(MissingParameterError, match=r"Scan scan/1 .*does not tell its scale"):
        inbore.read_treatment(tmp_path)


@pytest.mark.parametrize(
    ("name", "sidecar", "way"),
    [
        ("sub-02_run-2", {}, "patient"),
        ("sub-01_ses-2_run-2", {}, "study"),
        ("sub-01_run-2", {"PatientID": "B"}, "patient"),
        ("sub-01_run-2", {"AcquisitionDateTime": "2020-03-02T10:05:00"}, "day"),
        ("sub-01_run-2", {"AcquisitionDate": "2020-03-02"}, "day"),
    ],
)
def test_sidecars_and_bids_names_keep_scans_apart(tmp_path, name, sidecar, way):
    save(tmp_path, "sub-01_run-1", 1, AcquisitionDateTime="2020-03-01T10:00:00")
    save(tmp_path, name, 2, **sidecar)
    with pytest.raises(InputError, match=f"differ in {way}"):
        inbore.read_treatment(tmp_path)


def test_arrays_with_no_place_must_be_named(tmp_path):
    for number in (1, 2):
        np.save(tmp_path / f"shot{number}.npy", scan(SHAPE, seed=number).data)
    axes = "x y z time echo coil"
    with pytest.raises(InputError, match="nothing shows that they are of one place"):
        inbore.read_treatment(tmp_path, axes=axes)
    assert len(inbore.read_treatment(tmp_path, axes=axes, series="shot")) == 2


def test_mrd_has_a_clock_and_a_ruined_file_is_not_dropped(tmp_path):
    for number, start in ((1, 90), (2, 0)):
        series = scan((8, 6, 1, 3, 1, 1), seed=number, frame_times=start + np.arange(3))
        save_hdf5(tmp_path / f"shot{number}.h5", images(series))
    assert starts(inbore.read_treatment(tmp_path)) == [0, 90]
    (tmp_path / "shot3.h5").write_bytes(b"ruined")
    with pytest.raises(InputError, match=r"Scan shot3\.h5 of the treatment"):
        inbore.read_treatment(tmp_path)


def test_read_and_info_point_to_the_treatment(tmp_path, run):
    sonicate(tmp_path, 5, 200)
    _, paths = sonicate(tmp_path, 7, 100)
    with pytest.raises(InputError, match="read_treatment"):
        inbore.read(tmp_path)
    assert "Scans 7, 5 form one treatment" in run("info", tmp_path)[1]
    assert json.loads(run("info", tmp_path, "--json")[1])["treatments"] == [["7", "5"]]
    edit(paths, PatientID="other")
    with pytest.raises(InputError, match="Found 2 scans") as refusal:
        inbore.read(tmp_path)
    assert "treatment" not in str(refusal.value) + run("info", tmp_path)[1]
