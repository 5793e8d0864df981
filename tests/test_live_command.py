"""`inbore monitor`, `replay` and `demo --live`, as a user runs them."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import inbore
from inbore.live.replay.dicom import to_provider

from monitors import Process, batch, differing_maps, exported, frames_of, running, sonication


def flags_of(run, command):
    return set(re.findall(r"--[a-z][a-z0-9-]+", run(command, "--help")[1]))


def test_a_kill_loses_nothing_that_was_acknowledged(run, tmp_path):
    frames, output = frames_of(sonication(slices=2)), tmp_path / "run"
    command = "-o", output, "--dicom-port", 0, "--baseline-frames", 2, "--stop-after-idle"
    with Process(*command, 600) as monitor, to_provider("127.0.0.1", monitor.port("DICOM")) as send:
        for content in (*(each for frame in frames[:5] for each in frame), frames[5][0]):
            send(content)
        monitor.process.kill()
    with Process(*command, 600) as monitor:
        assert "Resuming from 21 stored images." in monitor.told
        rest = [frames[5][1:], *frames[6:]]
        with to_provider("127.0.0.1", monitor.port("DICOM")) as send:
            for frame in rest:
                list(map(send, frame))
        monitor.process.terminate()
        code, printed = monitor.ended()
    assert (code, "Traceback" in printed) == (0, False)
    heat = batch(*exported(frames, tmp_path / "export"), baseline_frames=2)
    assert differing_maps(output, heat) == []
    assert run("thermometry", output, "-o", tmp_path / "again", "--baseline-frames", 2)[0] == 0
    for path in (tmp_path / "again").iterdir():
        assert path.read_bytes() == (output / path.name).read_bytes(), path.name
    assert "10 frames" in run("info", output)[1]


def test_it_stops_when_idle(run, tmp_path):
    exported(frames_of(sonication()), tmp_path / "scan")
    command = "monitor", "-o", tmp_path / "run", "--watch", tmp_path / "scan"
    code, printed = run(*command, "--stop-after-idle", 1, "--curve-voxels", "nerve=30,30,2")
    assert (code, "Greatest change: +2" in printed) == (0, True)
    assert "nerve" in (tmp_path / "run/curves.csv").read_text("utf-8")


def test_the_idle_clock_waits_for_an_image_and_ctrl_c_stops_it(run, tmp_path, monkeypatch):
    naps = []

    def nap(seconds):
        naps.append(time.sleep(seconds))
        if len(naps) == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(
        "inbore.cli.monitor.time", SimpleNamespace(sleep=nap, monotonic=time.monotonic)
    )
    code, printed = run("monitor", "-o", tmp_path, "--mrd-port", 0, "--stop-after-idle", 0.001)
    assert (code, len(naps), "Stopping" in printed) == (0, 3, True)
    assert not (tmp_path / "summary.json").exists()


def test_the_live_demo(run, tmp_path):
    code, printed = run("demo", "--live", "--no-browser", "--speed", "inf", "-o", tmp_path)
    assert code == 0
    assert float(re.search(r"Greatest change: (\S+)", printed)[1]) == pytest.approx(45, abs=2)
    assert json.loads((tmp_path / "live/summary.json").read_text("utf-8"))


def test_replay_sends_a_scanners_own_files(run, tmp_path):
    paths = inbore.io.write_dicom(sonication(), tmp_path / "scan", "philips")
    code, printed = run("replay", tmp_path / "scan", "--watch", tmp_path / "to", "--speed", 1000)
    assert (code, "Played 10 frames" in printed) == (0, True)
    sent = sorted(path.read_bytes() for path in (tmp_path / "to").iterdir())
    assert sent == sorted(path.read_bytes() for path in paths)


def test_replay_keeps_the_scanners_pace(run, tmp_path, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr("inbore.live.replay.takes.time", clock := Clock())
    exported(frames_of(sonication()), tmp_path / "scan")
    assert run("replay", tmp_path / "scan", "--watch", tmp_path / "to", "--speed", 2)[0] == 0
    assert clock.now == pytest.approx(9)


def test_a_real_scan_is_replayed(run, real_data, tmp_path):
    scan = real_data / "thermometry/cooling_tube"
    heat = inbore.thermometry.estimate(inbore.read(scan, frame_interval=60))
    with running(tmp_path, mrd_port=0) as live:
        pace = "--frame-interval", 60, "--speed", "inf"
        assert run("replay", scan, "--mrd-port", live.ports["MRD"], *pace)[0] == 0
        shown = live.shown(len(heat.frames) - 1).maps.temperature_change
    np.testing.assert_allclose(shown, heat.temperature_change[..., -1], atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("monitor -o out", "Name an input"),
        ("monitor -o out --watch absent", "names no folder"),
        ("monitor -o . --watch .", "own folder"),
        ("monitor -o out --watch . --method masked-l2", "--hot-spot"),
        ("monitor -o out --watch . --region absent.nii", "does not exist"),
        ("monitor -o out --watch . --te-ms soon", "--te-ms takes numbers"),
        ("monitor -o out --watch . --phase-sign 2", "+1 or -1"),
        ("monitor -o out --watch . --field-strength 300", "implausible"),
        ("monitor -o out --watch . --stop-after-idle 0", "positive"),
        ("monitor -o out --mrd-port 0 --allow scanner", "IP address"),
        ("monitor -o out --mrd-port 0 --dicom", "came as DICOM"),
        ("replay scan.npy", "Name one destination"),
        ("replay scan.npy --axes x,y,time --watch out", "--frame-interval"),
        ("demo --live --speed 0 -o out", "speed"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    np.save("scan.npy", sonication().data[:, :, 0, :, 0, 0])
    code, printed = run(*arguments.split())
    assert (code, cause in printed) == (1, True), printed
    assert [path.name for path in tmp_path.iterdir()] == ["scan.npy"]


def test_a_missing_library_names_the_extra(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynetdicom", None)
    code, printed = run("monitor", "-o", tmp_path, "--dicom-port", 0)
    assert (code, 'pip install ".[live]"' in printed) == (1, True)


def test_it_takes_thermometrys_options_and_the_manual_has_its_own(run):
    own, shared = flags_of(run, "monitor"), flags_of(run, "thermometry")
    assert shared - own == {"--series", "--magnitude", "--phase", "--axes", "--variable"}
    manual = (Path(__file__).parents[1] / "docs/live.md").read_text("utf-8")
    assert [flag for flag in (own | flags_of(run, "replay")) - shared if flag not in manual] == []


def test_no_kernel_is_left_to_compile_once_the_ports_open():
    script = """
import inbore
from numba.core.dispatcher import Dispatcher
from inbore.cli.thermometry_options import ThermometryOptions
from inbore.live.warm_up import warm_up

warm_up(ThermometryOptions(baseline_frames=4).keywords(None))
own = {"size": 72, "frames": 9, "baseline_frames": 4}
scans = inbore.simulate.liver(slices=2, coils=1, **own), inbore.simulate.prostate(echoes=5, **own)
Dispatcher.compile = lambda kernel, signature: print(kernel)
for scan in scans:
    inbore.thermometry.estimate(scan.series, baseline_frames=4)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
