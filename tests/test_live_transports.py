"""Each input and output, against clients that we did not write where there is one."""

import errno
import os
import re
import socket
import struct
import subprocess
import warnings
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pydicom
import pytest

import inbore
from inbore.errors import InputError, OutputError
from inbore.live import limits
from inbore.live.replay.dicom import to_provider
from inbore.live.replay.mrd import mrd_frames, to_server
from inbore.live.replay.player import Destination, play
from inbore.live.replay.takes import takes_of

from monitors import (
    PATIENCE,
    batch,
    connected,
    exported,
    frames_of,
    igtl_messages,
    program,
    required,
    running,
    sonication,
    until,
)

with warnings.catch_warnings(record=True):
    import ismrmrd
    from ismrmrd.serialization import ConfigFile, ProtocolDeserializer, ProtocolSerializer

EVERYWHERE = "0.0.0.0"
RECEIVER = "/usr/share/doc/openigtlink-examples/examples/Receiver/ReceiveClient.cxx"
XML = b"""<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">
<acquisitionSystemInformation><systemVendor>SIEMENS</systemVendor>
<systemFieldStrength_T>3</systemFieldStrength_T></acquisitionSystemInformation>
<sequenceParameters><TE>16</TE></sequenceParameters></ismrmrdHeader>\0"""


def dcmtk(name, port, *arguments, title="ANY"):
    command = [program(name, "dcmtk"), "-v", "-aet", title, "127.0.0.1", str(port), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    return done.returncode, done.stdout + done.stderr


def stored(run):
    return len(list((run / "images").iterdir()))


def full_disk(descriptor):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture(params=["watch", "dicom_port", "mrd_port"])
def route(request, tmp_path):
    """A running monitor, and the destination that reaches it."""
    place = tmp_path if request.param == "watch" else 0  # Which holds the output folder.
    with running(tmp_path / "run", **{request.param: place}) as live:
        yield live, Destination(**{request.param: place or next(iter(live.ports.values()))})


def test_a_treatment_is_replayed_through_each_input(route, tmp_path):
    live, destination = route
    scans = [sonication(slices=2, frames=5, phase_sign=-1, seed=seed) for seed in (0, 1)]
    heat = inbore.thermometry.estimate(scans)
    list(play(scans, destination, np.inf))
    picture, kept = live.shown(9), batch(tmp_path / "run")
    np.testing.assert_array_equal(picture.dose.cem43, kept.dose_cem43)
    np.testing.assert_allclose(picture.affine, heat.affine, atol=1e-4)
    assert kept.hot_spot.voxel == heat.hot_spot.voxel
    assert kept.hot_spot.peak == pytest.approx(heat.hot_spot.peak, abs=0.05)
    assert np.nanmax(kept.dose_cem43) == pytest.approx(np.nanmax(heat.dose_cem43), rel=0.03)


def test_replay_makes_up_no_voxel_size(route):
    live, destination = route
    list(play([replace(sonication(frames=3), affine=None)], destination, np.inf))
    assert live.shown(2).dose.lesion_volume is None


def test_storescu_and_echoscu(tmp_path):
    paths = inbore.io.write_dicom(sonication(), tmp_path / "scan", "ge")
    report = pydicom.dcmread(paths[0])
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = pydicom.uid.RawDataStorage
    cut = pydicom.dcmread(paths[1])
    cut.PixelData = cut.PixelData[:100]
    del report.PixelData
    report.save_as(tmp_path / "raw.dcm")
    cut.save_as(tmp_path / "cut.dcm")
    with ExitStack() as stack, running(tmp_path / "run") as live:
        port = live.ports["DICOM"]
        assert dcmtk("echoscu", port)[0] == 0
        stalled = stack.enter_context(connected(port))
        stalled.write(b"\1\0\0\0\1\0half a request")
        stalled.flush()
        with connected(port) as stream:
            stream.write(b"GET / HTTP/1.1\r\n\r\n")
        faulty = tmp_path / "cut.dcm", tmp_path / "raw.dcm"
        code, printed = dcmtk("storescu", port, "-xi", *faulty, *paths)
        assert (code, printed.count("Warning: DataSetDoesNotMatchSOPClass")) == (0, 1)
        assert stored(tmp_path / "run") == len(paths)
        assert dcmtk("storescu", port, *paths[4:12])[0] == 0  # Again, in another encoding.
        heat = batch(tmp_path / "scan")
        np.testing.assert_array_equal(live.shown(9).dose.cem43, heat.dose_cem43)
    np.testing.assert_array_equal(batch(tmp_path / "run").dose_cem43, heat.dose_cem43)
    assert len(list((tmp_path / "run/aside").iterdir())) == 2


def test_a_full_disk_is_not_acknowledged(tmp_path, monkeypatch):
    with running(tmp_path, dicom_port=0, mrd_port=0) as live, monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OutputError, match="0xa700"):
            list(play([sonication()], Destination(dicom_port=live.ports["DICOM"]), np.inf))
        with pytest.raises(OutputError, match=r"did not confirm|Cannot send"):
            list(play([sonication()], Destination(mrd_port=live.ports["MRD"]), np.inf))
    assert stored(tmp_path) == 0


def test_an_oversized_message_drops_only_its_sender(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100_000)
    large, small = sonication(size=256, frames=3), sonication()
    with running(tmp_path, dicom_port=0, mrd_port=0) as live:
        for way, name in (("dicom_port", "DICOM"), ("mrd_port", "MRD")):
            with pytest.raises(OutputError):
                list(play([large], Destination(**{way: live.ports[name]}), np.inf))
            until(lambda name=name: any(name in n and "100,000" in n for n in live.view.notices))
        with to_provider("127.0.0.1", live.ports["DICOM"]) as send:
            for frame in frames_of(small):
                list(map(send, frame))
        assert live.shown(9)


def mrd_images(series):
    for repetition, frame in enumerate(series.frames()):
        volume = frame.data[:, :, :, 0, 0, 0].T
        for kind, values in ((1, np.abs(volume)), (2, np.angle(volume))):
            image = ismrmrd.Image.from_array(values[None], image_type=kind, repetition=repetition)
            image.image_series_index, image.field_of_view = kind, (160, 160, 6)
            image.read_dir, image.phase_dir, image.slice_dir = map(tuple, np.eye(3))
            image.position = 1, 2, 3
            image.acquisition_time_stamp = 16_000_000 + 800 * repetition
            yield image


def test_ismrmrds_serializer_gets_its_maps_back(tmp_path):
    with running(tmp_path, mrd_port=0) as live, connected(live.ports["MRD"]) as stream:
        with ProtocolSerializer(stream) as serializer:
            serializer.serialize(ConfigFile("inbore"))
            stream.write(struct.pack("<HI", 3, len(XML)) + XML)
            serializer.serialize("a remark")
            for image in mrd_images(sonication(slices=2)):
                serializer.serialize(image)
        maps = list(ProtocolDeserializer(stream).deserialize())
    heat = batch(tmp_path)
    assert [image.repetition for image in maps] == list(range(10))
    assert {(image.meta["DataRole"], tuple(image.position)) for image in maps} == {
        ("Quantitative", (1, 2, 3))
    }
    values = np.stack([image.data[0].T for image in maps], axis=3)
    values = np.where(values == int(maps[0].meta["PixelPaddingValue"]), np.nan, values)
    returned = values * float(maps[0].meta["RescaleSlope"])
    np.testing.assert_allclose(returned, heat.temperature_change, atol=0.0051)
    assert heat.hot_spot.peak == pytest.approx(25, abs=1.5)


def test_an_mrd_sender_may_return_or_begin_another_scan_with_the_same_header(tmp_path):
    first, second = (
        list(mrd_frames(replace(takes_of([sonication(seed=seed)])[0], study="one", start=start)))
        for seed, start in ((0, 4e4), (1, 4.1e4))
    )
    header = first[0][0]
    assert header == second[0][0]
    with running(tmp_path, mrd_port=0) as live:
        port = live.ports["MRD"]
        with connected(port) as stream:
            stream.write(b"".join(b"".join(frame) for frame in first[:5])[:-1000])
        until(lambda: live.has_notice("went away"))
        with connected(port) as stream:
            stream.write(b"GET / HTTP/1.1\r\n\r\n")
        for frames in ([[header], *first[4:]], second):
            with to_server("127.0.0.1", port) as send:
                send(b"".join(b"".join(frame) for frame in frames))
        heat = batch(tmp_path)
        assert [len(scan.frames) for scan in heat.scans] == [10, 10]
        np.testing.assert_array_equal(live.shown(19).dose.cem43, heat.dose_cem43)


def test_half_written_files_are_waited_for(tmp_path):
    frames, scan = frames_of(sonication()), tmp_path / "scan"
    paths = exported(frames[:3], scan)
    (scan / "notes.txt").write_text("no image")
    (scan / "broken.dcm").write_bytes(frames[9][0][:300])
    with running(tmp_path / "run", watch=scan, frame_wait=600) as live:
        live.shown(2)
        (magnitude, phase), late = frames[3], scan / "deeper"
        late.mkdir()
        (late / "a").write_bytes(magnitude[:-500])
        (late / "b").write_bytes(phase[:-4000].ljust(len(phase), b"\0"))
        paths += exported(frames[4:5], scan)
        until(lambda: stored(tmp_path / "run") >= 8)
        for name, content in (("a", magnitude), ("b", phase)):
            (late / name).write_bytes(content)
        paths += [late / "a", late / "b", *exported(frames[5:], scan)]
        np.testing.assert_array_equal(live.shown(9).dose.cem43, batch(*paths).dose_cem43)
        until(lambda: live.has_notice("Passed over a watched file"))


def test_a_share_that_reports_no_changes_is_still_read(tmp_path, monkeypatch):
    def silent(*_, stop_event, **__):
        while not stop_event.wait(0.02):
            yield set()

    monkeypatch.setattr("inbore.live.sources.folder.watch", silent)
    frames = frames_of(sonication())
    *_, stalled = exported([*frames[:2], [frames[2][0][:-9]]], tmp_path / "scan")
    os.utime(stalled, (0, 0))
    with running(tmp_path / "run", watch=tmp_path / "scan", frame_wait=600) as live:
        until(lambda: live.has_notice("Passed over a watched file"))
        stalled.write_bytes(frames[2][0])
        exported([frames[2][1:], *frames[3:]], tmp_path / "scan" / "series")
        assert live.shown(9).maps.time == 18


def test_openigtlink_sends_ras_maps_and_withdraws_a_stale_one(tmp_path, monkeypatch):
    frames = frames_of(sonication(slices=2, frame_interval=60.0))
    with running(tmp_path, igtl_port=0) as live:
        live.take(*frames[:6])
        with connected(live.ports["OpenIGTLink"]) as stream:
            messages, picture = igtl_messages(stream), live.shown(5)
            anatomy, temperature, dose, status = (next(messages) for _ in range(4))
            live.board.update(picture=replace(picture, stale_after=0.0))
            withdrawn, _, stale = (next(messages) for _ in range(3))
    assert [
        m.device_name for m in (anatomy, temperature, dose)
    ] == "Anatomy Temperature Dose".split()
    assert (temperature.world_coordinate_system, temperature.header_version) == ("ras", 1)
    np.testing.assert_allclose(temperature.ijk_to_world_matrix, picture.affine, atol=1e-4)
    np.testing.assert_array_equal(temperature.image.T, picture.maps.temperature_change)
    np.testing.assert_array_equal(dose.image.T, picture.dose.cem43)
    assert (status.string, stale.string) == ("LIVE", "STALE")
    assert np.isnan(withdrawn.image).all()


def test_debians_openigtlink_receiver(tmp_path):
    source, receiver = required(RECEIVER, "openigtlink-examples"), tmp_path / "receiver"
    flags = "-I/usr/include/openigtlink", "-lOpenIGTLink", "-w"
    subprocess.run([program("g++", "g++"), source, *flags, "-o", receiver], check=True)
    with running(tmp_path / "run", igtl_port=0) as live:
        live.take(*frames_of(sonication(slices=2))[:3])
        command = [receiver, "127.0.0.1", str(live.ports["OpenIGTLink"])]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            lines = []
            while sum("Sub-Volume offset" in line for line in lines) < 3:
                lines.append(process.stderr.readline())
                assert lines[-1], lines
            process.kill()
    # It prints these only if the checksum holds.
    assert len(re.findall(r"Dimensions +: \(64, 64, 2\)", "".join(lines))) == 3
    assert len(re.findall(r"Spacing +: \(2.5, 2.5, 3\)", "".join(lines))) == 3


def test_viewers_that_do_not_read_hold_up_no_dose(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RETURN_BYTES", 1)
    scan = sonication(size=256, frames=40)
    with (
        running(tmp_path, mrd_port=0, igtl_port=0) as live,
        connected(live.ports["OpenIGTLink"]),
        connected(live.ports["MRD"]) as stream,
    ):
        stream.write(b"".join(b"".join(frame) for frame in mrd_frames(takes_of([scan])[0])))
        stream.flush()
        assert live.shown(39).dose.lesion.any()
    assert [picture.index for picture in live.pictures] == list(range(40))


def test_off_loopback_only_the_named_are_let_in(tmp_path):
    with pytest.raises(InputError, match="--allow"), running(tmp_path, host=EVERYWHERE):
        pass
    ports = {"dicom_port": 0, "mrd_port": 0, "igtl_port": 0}
    with running(tmp_path, host=EVERYWHERE, allow=["127.9.9.9"], **ports) as live:
        assert dcmtk("echoscu", live.ports["DICOM"])[0] != 0
        for name in ("MRD", "OpenIGTLink"):
            with connected(live.ports[name]) as stream:
                assert stream.read(1) == b""
        assert live.has_notice("Refused 127.0.0.1")
        assert live.page.fetch("")[0] == 200
        for path in ("/", "/state", "/page.js", "/%C3%A9/state", f"{live.page.path[:-2]}/state"):
            assert live.page.fetch(path)[0] == 403
    with running(tmp_path, host=EVERYWHERE, allow=["MR1@127.0.0.0/8"]) as live:
        assert dcmtk("echoscu", live.ports["DICOM"], title="MR1")[0] == 0
        assert "Calling AE Title" in dcmtk("echoscu", live.ports["DICOM"], title="MR2")[1]


def test_the_page_checks_each_request(tmp_path):
    with running(tmp_path, page_port=0) as live:
        page, as_json = live.page, {"Content-Type": "application/json"}
        assert live.monitor.page.startswith("http://127.0.0.1:")
        live.take(*frames_of(sonication())[:2])
        assert page.fetch("state", Host="localhost:1")[0] == 200
        assert page.fetch("state", Host="elsewhere.example")[0] == 403
        assert page.fetch("baseline", b"{}", Origin="http://elsewhere.example", **as_json)[0] == 403
        assert page.fetch("baseline", b"{}")[0] == 415
        assert page.fetch("baseline", b" " * 2000 + b"{}", **as_json)[0] == 413
        assert page.fetch("baseline", b"7", **as_json)[0] == 400
        assert page.fetch("..%2Fpage.py")[0] == 404
        assert page.fetch("state?slice=x")[0] == 400
        for voxel, limit in (([64, 0, 0], 43), ([-1, 0, 0], 43), ("0", 43), ([1, 1, 0], np.nan)):
            assert page.command("add-point", voxel=voxel, limit=limit)[0] == 409
        statuses = [page.command("add-point", voxel=[30, 30, 0], limit=43)[0] for _ in range(9)]
        assert statuses == [204] * 8 + [409]
        assert live.monitor.intake.store.manifest.baselines == []


@pytest.mark.parametrize("option", ["dicom_port", "mrd_port", "igtl_port", "page_port"])
def test_a_port_in_use_is_named(option, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, flag = taken.getsockname()[1], option.replace("_", "-")
        with pytest.raises(InputError, match=f"port {port} .*--{flag}"):
            running(tmp_path, **{option: port}).__enter__()
    with running(tmp_path) as live:
        assert live.monitor.resumed == 0
