"""What a monitor shows and keeps, whatever the order and the faults of what it receives."""

import errno
import json
import os
import random
import stat
from dataclasses import replace
from io import BytesIO

import numpy as np
import pydicom
import pytest

import inbore
from inbore.errors import InputError, OutputError
from inbore.io.vendors import VENDORS
from inbore.live import archive

from monitors import batch, differing_maps, exported, frames_of, running, sonication, until


@pytest.fixture(scope="module")
def frames():
    return frames_of(sonication(slices=2))


@pytest.fixture(scope="module")
def heat(frames, tmp_path_factory):
    return batch(*exported(frames, tmp_path_factory.mktemp("export")))


def altered(frames, **tags):
    def edited(content):
        dataset = pydicom.dcmread(BytesIO(content))
        dataset.update(tags)
        dataset.save_as(buffer := BytesIO())
        return buffer.getvalue()

    return [list(map(edited, frame)) for frame in frames]


def assert_shows(picture, heat):
    np.testing.assert_array_equal(picture.maps.temperature_change, heat.temperature_change[..., -1])
    np.testing.assert_array_equal(picture.dose.cem43, heat.dose_cem43)


@pytest.mark.parametrize("vendor", VENDORS)
def test_every_frame_shown_is_the_batch_jobs(vendor, tmp_path):
    paths = inbore.io.write_dicom(sonication(slices=2, frames=5), tmp_path / "scan", vendor)
    heat = batch(tmp_path / "scan")
    with running(tmp_path / "run") as live:
        live.take(*([path.read_bytes()] for path in paths))
        assert_shows(live.shown(4), heat)
    shown = np.stack([picture.maps.temperature_change for picture in live.pictures[-5:]], axis=3)
    np.testing.assert_array_equal(shown, heat.temperature_change)


def lagging_phase(frames):
    magnitudes, phases = ([frame[part::2] for frame in frames] for part in (0, 1))
    return [a + b for a, b in zip([*magnitudes, [], [], []], [[], [], [], *phases], strict=True)]


def jumbled(frames):
    files = [[content] for frame in frames for content in frame]
    random.seed(1)
    return [file for at in range(0, 40, 10) for file in random.sample(files[at : at + 10], 10)]


def a_series_a_frame(frames):
    def renumbered(content, number):
        return altered([[content]], SeriesNumber=number, SeriesInstanceUID=f"1.{number}")[0][0]

    return [
        [renumbered(content, 5 + 2 * index + place % 2) for place, content in enumerate(frame)]
        for index, frame in enumerate(frames)
    ]


ORDERS = {
    "a series a frame": a_series_a_frame,
    "phase last": lambda f: [*(each[::2] for each in f), *(each[1::2] for each in f)],
    "backwards": lambda frames: frames[::-1],
    "twice": lambda frames: [frame * 2 for frame in frames] + frames,
    "phase lags": lagging_phase,
    "jumbled": jumbled,
    "first frame late": lambda frames: [*frames[1:5], frames[0], *frames[5:]],
    "one slice first": lambda f: [*(each[:2] for each in f[:3]), *f],
}


@pytest.mark.parametrize("order", ORDERS)
def test_order_and_duplicates_change_nothing(order, frames, heat, tmp_path):
    with running(tmp_path, frame_wait=600) as live:
        live.take(*ORDERS[order](frames))
        live.monitor.worker.flush()
        assert_shows(live.shown(9), heat)
    assert len(list((tmp_path / "images").iterdir())) == 40


def test_an_incomplete_frame_is_unusable_and_counts_once_it_is_whole(frames, heat, tmp_path):
    with running(tmp_path, writes=True, frame_wait=0.05) as live:
        live.take(*frames[:4], frames[4][1:], *frames[5:])
        assert live.shown(8).maps.time == 18
        until(lambda: live.view.unusable == 1)
        assert len(batch(tmp_path).frames) == 9
        live.take(frames[4][:1])
        until(lambda: live.view.omitted)
    assert differing_maps(tmp_path, heat) == []


def test_a_last_frame_that_stays_incomplete_is_shown_as_unusable(tmp_path):
    frames = frames_of(replace(sonication(), frame_times=np.arange(10) / 10))
    with running(tmp_path, frame_wait=0.05) as live:
        live.take(*frames[:3], frames[3][:1])
        assert "have not come" in until(lambda: live.view.trouble)
        live.take(frames[3][1:])
        assert (live.shown(3).index, live.view.trouble) == (3, "")


def test_a_lone_first_frame_is_shown_and_settles_nothing(frames, heat, tmp_path):
    with running(tmp_path, frame_wait=0.05) as live:
        live.take(frames[0][:2])
        assert live.shown(0).anatomy.shape == (64, 64, 1)
        live.take(*frames)
        assert_shows(live.shown(9), heat)


def test_other_scans_in_the_stream_disturb_nothing(frames, heat, tmp_path):
    localiser = altered(frames_of(sonication(size=32), number=1)[:2], SeriesDescription="localizer")
    field_map = frames_of(sonication(size=48), number=20, start=40_000.0)[:1]
    with running(tmp_path) as live:
        live.take(*localiser, *frames[:5], *field_map, *frames[5:])
        assert_shows(live.shown(9), heat)
    np.testing.assert_array_equal(batch(tmp_path).dose_cem43, heat.dose_cem43)


def test_a_second_plane_does_not_take_turns_with_the_first(frames, heat, tmp_path):
    sagittal = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    other = altered(frames_of(sonication(seed=1), study="one", number=9), **sagittal)
    own = frames_of(sonication(slices=2), study="one")
    with running(tmp_path) as live:
        live.take(*(frame for pair in zip(own, other, strict=True) for frame in pair))
        assert_shows(live.shown(9), heat)
        assert len(live.pictures) == 10
    np.testing.assert_array_equal(batch(tmp_path).dose_cem43, heat.dose_cem43)
    assert batch(tmp_path / "records/0001").magnitude.shape == (64, 64, 1)


def test_a_treatment_keeps_its_dose_and_points_across_a_scan_in_another_plane(tmp_path):
    first, between, second = (
        frames_of(sonication(seed=n), study="one", number=5 + 2 * n, start=4e4 + 100 * n)
        for n in range(3)
    )
    between = altered(between, ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    heat = batch(*exported(first + second, tmp_path / "export"))
    with running(tmp_path / "run") as live:
        live.take(*first)
        live.page.command("add-point", voxel=[30, 30, 0], limit=43)
        live.take(*between)
        until(lambda: len(live.pictures) == 20)
        live.page.command("add-point", voxel=[20, 20, 0], limit=50)
        live.take(*second)
        assert_shows(live.shown(19), heat)
        assert [point["limit"] for point in live.page.state()["watch"]["points"]] == [43]
    np.testing.assert_array_equal(batch(tmp_path / "run").dose_cem43, heat.dose_cem43)


def test_another_patients_late_export_does_not_take_the_page(frames, heat, tmp_path, monkeypatch):
    monkeypatch.setattr("inbore.live.record._STALE_MARGIN", 60)  # However slow this computer is.
    stray = altered(frames_of(sonication(seed=3))[:2], PatientID="yesterday")
    with running(tmp_path) as live:
        live.take(*frames[:4], *stray, *frames[4:])
        until(lambda: live.view.omitted)
        assert_shows(live.shown(9), heat)
        assert len(live.pictures) == 10
    np.testing.assert_array_equal(batch(tmp_path).dose_cem43, heat.dose_cem43)


def test_images_lost_at_the_start_pair_no_others_wrongly(tmp_path):
    first, second, *rest = frames_of(sonication())
    heat = batch(*exported(rest, tmp_path / "export"))
    with running(tmp_path / "run") as live:
        live.take(first[:1], second[1:], *rest)
    np.testing.assert_array_equal(batch(tmp_path / "run").dose_cem43, heat.dose_cem43)


def test_a_gap_does_not_let_a_picture_stay_live_for_longer(frames, tmp_path):
    with running(tmp_path, frame_wait=0.05) as live:
        live.take(*frames[:2], frames[9])
        assert live.shown(2).stale_after == 4.5


def test_the_frames_before_the_slices_were_moved_are_kept(tmp_path):
    frames = frames_of(sonication())
    with running(tmp_path) as live:
        live.take(*frames[:4], *altered(frames[4:], ImagePositionPatient=[0, 0, 9]))
        assert_shows(live.shown(3), heat := batch(tmp_path))
    assert any("were moved" in note for note in heat.notes)


def test_a_new_scan_keeps_the_dose_and_a_copy_adds_none(tmp_path):
    first, second = (
        frames_of(sonication(seed=seed), study="one", number=5 + 2 * seed, start=4e4 + 100 * seed)
        for seed in (0, 1)
    )
    copy = frames_of(sonication(seed=1), study="one", number=11, start=4e4 + 100)
    heat = batch(*exported(first + second, tmp_path / "export"))
    with running(tmp_path / "run") as live:
        live.take(*first, *second, *copy)
        assert_shows(picture := live.shown(19), heat)
        assert (picture.maps.scan, picture.maps.time) == (1, 118)
    np.testing.assert_array_equal(batch(tmp_path / "run").dose_cem43, heat.dose_cem43)


def test_a_new_baseline_survives_a_restart_and_reaches_the_batch_job(frames, heat, tmp_path):
    with running(tmp_path) as live:
        assert live.page.command("baseline")[0] == 409
        live.take(*frames[:5])
        assert live.page.command("baseline")[0] == 204
        live.take(*frames[5:7])
        before, during = live.pictures[4:6]
    assert during.maps.status == "baseline"
    assert during.maps.peak.change == before.maps.peak.change > 10
    with running(tmp_path) as live:
        live.take(*frames[7:])
        assert_shows(live.shown(9), rebased := batch(tmp_path))
    assert np.nanmax(rebased.dose_cem43) != np.nanmax(heat.dose_cem43)


def test_another_patient_starts_a_record_and_the_earlier_keeps_its_options(frames, tmp_path):
    other = altered(frames_of(sonication(slices=2, seed=3)), PatientID="../../other")
    run, cool = tmp_path / "run", {"body_temperature": 20.0}
    with running(run, writes=True, options=cool) as live:
        live.take(*frames[:9])
        live.page.command("add-point", voxel=[30, 30, 0], limit=43)
    with running(run, writes=True, overwrite=True) as live:
        live.take(*other)
        assert_shows(live.shown(9), heat := batch(*exported(other, tmp_path / "other")))
        assert live.page.state()["watch"]["points"] == []
        until(lambda: len(list((run / "images").iterdir())) == 40)
        assert not (run / "summary.json").exists()
        live.take(*frames)  # Duplicates, and one straggling frame.
    assert differing_maps(run, heat) == []
    earlier = batch(*exported(frames, tmp_path / "first"), **cool)
    assert differing_maps(run / "records" / "0001", earlier) == []
    assert len(batch(run / "records" / "0001").frames) == 10


def test_a_move_to_records_that_was_cut_short_is_finished(frames, tmp_path, monkeypatch):
    other = altered(frames_of(sonication(seed=3)), PatientID="other")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "finish_moves", lambda store: None)
        patch.setattr(archive, "_write_results", lambda home, job: None)
        patch.setattr("inbore.live.monitor._finish", lambda store, job: None)
        with running(tmp_path) as live:
            live.take(*frames, *other)
            until(lambda: len(live.pictures) == 20 and (tmp_path / "records").exists())
    assert len(list((tmp_path / "images").iterdir())) == 60
    with running(tmp_path) as live:
        assert live.monitor.resumed == 20
        live.take(*frames)
    assert len(list((tmp_path / "records/0001/images").iterdir())) == 40
    assert len(list((tmp_path / "images").iterdir())) == 20


def test_a_resumed_picture_shows_its_true_age(frames, tmp_path):
    with running(tmp_path) as live:
        live.take(*frames)
    for path in (tmp_path / "images").iterdir():
        os.utime(path, (0, path.stat().st_mtime - 3600))
    with running(tmp_path) as live:
        live.shown(9)
        assert live.page.state()["frame"]["age"] > 3600
        assert live.monitor.idle == 0


def test_what_scales_the_answer_is_not_guessed(frames, heat, tmp_path):
    unknown = altered(frames_of(sonication(slices=2)), Manufacturer="Acme")
    with running(tmp_path) as live:
        live.take(*unknown)
        assert "--phase-sign" in live.view.trouble
        assert live.view.picture is None
    with running(tmp_path, stated={"phase_sign": 1}) as live:
        assert live.shown(9).maps.peak.change == pytest.approx(heat.frames[9].peak.change, abs=0.01)
    with pytest.raises(OutputError, match="phase-sign was 1"), running(tmp_path):
        pass


def test_a_full_disk_is_reported_and_the_image_can_come_again(frames, heat, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with running(tmp_path) as live:
        live.take(*frames[:4])
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            with pytest.raises(OutputError):
                live.take(frames[4])
            assert live.page.command("baseline")[0] == 409
        assert "No space" in live.page.state()["storageFault"]
        assert len(list((tmp_path / "images").iterdir())) == 16
        live.take(*frames[4:])
        assert_shows(live.shown(9), heat)
        assert not live.view.storage_fault


def test_a_fault_in_mapping_loses_no_image(frames, tmp_path, monkeypatch):
    with running(tmp_path) as live, monkeypatch.context() as patch:
        patch.setattr("inbore.live.record.LiveRecord.map", lambda *_: 1 / 0)
        live.take(*frames)
        assert "ZeroDivisionError" in live.view.trouble
    assert len(batch(tmp_path).frames) == 10


def test_the_run_folder_is_private_versioned_and_one_monitors(frames, tmp_path):
    with running(tmp_path) as live:
        live.take(*frames[:2])
        with pytest.raises(OutputError, match="Another monitor"), running(tmp_path):
            pass
    if os.name == "posix":
        for path in (tmp_path / "images", *(tmp_path / "images").iterdir()):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    manifest = json.loads((tmp_path / "run.json").read_text())
    assert manifest["format_version"] == 1
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"), running(tmp_path):
        pass
    with pytest.raises(InputError, match="format version 2"):
        batch(tmp_path)


@pytest.mark.parametrize("name", ["summary.json", "run.json", "images"])
def test_another_programs_files_are_left_alone(name, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(OutputError, match=name), running(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_limit_alarms_until_it_has_ended_and_been_acknowledged(frames, heat, tmp_path):
    voxel = list(heat.hot_spot.voxel)
    with running(tmp_path) as live:
        live.take(*frames[:2])
        for limit in (58, 70):
            assert live.page.command("add-point", voxel=voxel, limit=limit)[0] == 204
        assert live.page.alarms() == []
        live.take(*frames[2:7])
        (alarm,) = live.page.alarms()
        assert alarm["active"]
        assert alarm["text"].startswith("Point A reached")
        live.take(*frames[7:])
        assert [alarm["active"] for alarm in live.page.alarms()] == [False]
        curve = live.page.state()["watch"]["points"][1]["curve"]
        np.testing.assert_allclose(curve, 37 + heat.temperature_change[tuple(voxel)], atol=0.02)
        live.page.command("acknowledge")
        assert live.page.alarms() == []
    with running(tmp_path) as live:
        live.shown(9)
        assert [point["limit"] for point in live.page.state()["watch"]["points"]] == [58, 70]


def test_signal_loss_at_a_point_alarms(tmp_path):
    data = sonication().data.copy()
    data[20:26, 30:36, :, 3:] = 0
    frames = frames_of(replace(sonication(), data=data))
    with running(tmp_path) as live:
        live.take(*frames[:3])
        live.page.command("add-point", voxel=[23, 33, 0], limit=43)
        assert live.page.alarms() == []
        live.take(*frames[3:5])
        assert any("Point A lost its signal" in alarm["text"] for alarm in live.page.alarms())


def test_a_leap_of_half_a_turn_alarms(tmp_path):
    data = sonication().data.copy()
    data[20:26, 30:36, :, 3:] *= -1
    with running(tmp_path) as live:
        live.take(*frames_of(replace(sonication(), data=data))[:4])
        assert any("Ambiguous wrap" in alarm["text"] for alarm in live.page.alarms())


def test_a_wrong_phase_sign_alarms(frames, tmp_path):
    with running(tmp_path, stated={"phase_sign": -1}) as live:
        live.take(*frames[:5])
        assert ["--phase-sign" in alarm["text"] for alarm in live.page.alarms()] == [True]
