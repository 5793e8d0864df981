"""The order of frames, their times, and the assembler fed as a network would feed it."""

import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import inbore
from inbore.errors import InputError
from inbore.io.assembly.assembler import Assembler
from inbore.io.dicom.decoder import Decoder
from inbore.io.dicom.writing import clock
from inbore.io.overrides import Overrides
from inbore.io.vendors import VENDORS

from exports import assert_same, edit, export, where

NO_COUNT = {"AcquisitionNumber": None, "TemporalPositionIdentifier": None}


@pytest.mark.parametrize("vendor", ["siemens", "ge", "philips"])
@pytest.mark.parametrize("counted", [True, False])
def test_instance_numbers_are_not_believed(tmp_path, vendor, counted):
    series, paths = export(tmp_path, vendor, frame_times=[0, 1.25, 4, 5.5])
    numbers = iter(np.random.default_rng(0).permutation(len(paths)).tolist())
    edit(
        paths,
        lambda d: setattr(d, "InstanceNumber", next(numbers)),
        **({} if counted else NO_COUNT),
    )
    found = inbore.read(tmp_path)
    assert_same(found, series)
    assert_allclose(found.frame_times, [0, 1.25, 4, 5.5])


def test_the_clock_outranks_a_count_that_runs_against_it(tmp_path):
    series, paths = export(tmp_path)
    edit(paths, lambda d: setattr(d, "AcquisitionNumber", [0, 3, 1, 4, 2][d.AcquisitionNumber]))
    assert_same(inbore.read(tmp_path), series)


@pytest.mark.parametrize("counted", [True, False])
def test_a_scan_across_midnight(tmp_path, counted):
    def later(dataset):
        dataset.AcquisitionTime = clock(86_398 + float(dataset.AcquisitionTime[4:]))

    series, paths = export(tmp_path)
    edit(paths, later, **({} if counted else NO_COUNT))
    found = inbore.read(tmp_path)
    assert_same(found, series)
    assert_allclose(found.frame_times, series.frame_times)


def test_a_clock_of_whole_seconds_gives_way_to_the_trigger_time(tmp_path):
    series, paths = export(tmp_path, "ge")
    edit(paths, lambda d: setattr(d, "AcquisitionTime", clock(d.TriggerTime // 1000)[:6]))
    assert_allclose(inbore.read(tmp_path).frame_times, series.frame_times)


def test_blanked_times_leave_the_order_but_no_frame_times(tmp_path):
    series, paths = export(tmp_path)
    edit(paths, AcquisitionTime="")
    found = inbore.read(tmp_path)
    assert_same(found, series)
    assert found.frame_times is None
    assert inbore.read(tmp_path, frame_interval=2).frame_times.tolist() == [0, 2, 4, 6]


def test_repeats_that_nothing_orders_need_the_users_word(tmp_path):
    series, paths = export(tmp_path)
    edit(paths, AcquisitionTime="", **NO_COUNT)
    with pytest.raises(InputError, match=r"scan_\d+.dcm and .*--frame-interval"):
        inbore.read(tmp_path)
    assert_same(inbore.read(tmp_path, frame_interval=2), series)


def test_an_absent_frame_keeps_the_later_ones_on_time(tmp_path):
    series, paths = export(tmp_path)
    for path in where(paths, AcquisitionNumber=2):
        path.unlink()
    found = inbore.read(tmp_path, frame_interval=2)
    assert_same(found, series, [0, 2, 3])
    assert found.frame_times.tolist() == [0, 4, 6]
    assert "1 whole frames are absent" in found.notes[0]


@pytest.mark.parametrize("lost", [[12, 13, 14, 15], [0], [20, 21, 22, 23], [12, 31]])
def test_with_only_a_clock_a_lost_slice_never_shifts_the_later_frames(tmp_path, lost):
    _, paths = export(tmp_path)
    edit(paths, **NO_COUNT)
    for index in lost:
        paths[index].unlink()
    with pytest.raises(InputError, match=f"Frame {lost[0] // 12} is incomplete"):
        inbore.read(tmp_path)


def fed(paths, overrides=None):
    """The frames that come out after each dataset."""
    decoder, assembler, given = Decoder(), Assembler(overrides), []
    for path in paths:
        images = decoder.decode(pydicom.dcmread(path), "a sender")
        given.append([frame for image in images for frame in assembler.add(image)])
    return given


@pytest.mark.parametrize("vendor", VENDORS)
def test_frames_come_out_as_they_complete_and_equal_the_batch(tmp_path, vendor):
    _, paths = export(tmp_path, vendor, (6, 5, 3, 5, 2, 1))
    whole, given = inbore.read(paths), fed(paths)
    frames = [frame for some in given for frame in some]
    assert_array_equal(np.concatenate([frame.data for frame in frames], axis=3), whole.data)
    assert_array_equal([frame.frame_times[0] for frame in frames], whole.frame_times)
    assert all((frame.affine == whole.affine).all() for frame in frames)
    assert {frame.notes for frame in frames} == {()}
    if vendor != "philips-enhanced":
        each = len(paths) // 5
        assert [len(some) for some in given[each - 1 :: each]] == [0, 2, 1, 1, 1]


@pytest.mark.parametrize("counted", [True, False])
def test_a_stream_survives_lost_repeated_and_swapped_images(tmp_path, counted):
    _, paths = export(tmp_path, shape=(6, 5, 3, 7, 1, 1))
    edit(paths, **({} if counted else NO_COUNT))
    whole = inbore.read(paths)
    sent = [paths[1], paths[0], *paths[2:18], *paths[20:29], *paths[:12], paths[30], *paths[29:]]
    frames = [frame for some in fed(sent) for frame in some]
    kept = [0, 1, 2, 4, 5, 6]
    assert [frame.frame_times[0] for frame in frames] == whole.frame_times[kept].tolist()
    assert_array_equal(np.concatenate([f.data for f in frames], axis=3), whole.data[:, :, :, kept])


def test_a_stream_waits_for_phase_that_lags_and_counts_lost_frames(tmp_path):
    _, paths = export(tmp_path, shape=(6, 5, 2, 6, 1, 1))
    sent = [*paths[0:12:2], *paths[1:12:2], *paths[16:]]
    frames = [frame for some in fed(sent, Overrides(frame_interval=2)) for frame in some]
    whole = inbore.read(sent, frame_interval=2)
    assert [frame.frame_times[0] for frame in frames] == [0, 2, 4, 8, 10]
    assert_array_equal(np.concatenate([frame.data for frame in frames], axis=3), whole.data)


def test_a_stray_image_in_a_stream_is_refused_and_stops_nothing(tmp_path):
    _, paths = export(tmp_path, shape=(6, 5, 2, 4, 1, 1))
    stray = pydicom.dcmread(paths[0])
    stray.ImagePositionPatient = [1, 2, 3]
    decoder, assembler, frames = Decoder(), Assembler(), []
    for number, path in enumerate(paths):
        frames += assembler.add(*decoder.decode(pydicom.dcmread(path), "a sender"))
        if number == 9:
            with pytest.raises(InputError, match="a stray is no slice"):
                assembler.add(*decoder.decode(stray, "a stray"))
    assert len(frames) == 4


def test_with_only_a_clock_a_lost_first_slice_is_not_taken_for_an_interrupted_end(tmp_path):
    series, paths = export(tmp_path)
    edit(paths, **NO_COUNT)
    assert_same(inbore.read(paths[:-4]), series, slice(3))
    with pytest.raises(InputError, match="incomplete at its start"):
        inbore.read(paths[4:])


@pytest.mark.parametrize(
    ("kept", "note"), [(slice(12, None), "first frames are absent"), (slice(24), "plans 4 frames")]
)
def test_absent_first_and_last_frames_are_reported(tmp_path, kept, note):
    _, paths = export(tmp_path)
    assert note in inbore.read(paths[kept]).notes[0]


def test_a_delay_after_the_heartbeat_is_no_clock(tmp_path):
    def gate(dataset):
        dataset.TriggerTime = [402.5, 400, 407.5, 405][dataset.TemporalPositionIdentifier - 1]
        del dataset.TemporalPositionIdentifier

    series, paths = export(tmp_path, "ge")
    edit(paths, gate)
    assert_same(inbore.read(tmp_path, frame_interval=1), series)


def test_philips_trigger_times_from_zero(tmp_path):
    def anonymise(dataset):
        dataset.TriggerTime = 1000 * dataset[0x200510A0].value
        dataset.remove_private_tags()

    series, paths = export(tmp_path, "philips")
    edit(paths, anonymise, AcquisitionTime="")
    assert_allclose(inbore.read(tmp_path).frame_times, series.frame_times)
