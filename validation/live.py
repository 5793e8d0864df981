"""The long runs of docs/live.md.

python validation/live.py kills [--rounds 20]
python validation/live.py soak [--frames 10000] [--route DICOM|MRD|folder]
"""

import argparse
import random
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread, Timer

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import inbore
from inbore.errors import OutputError
from inbore.live.replay.dicom import dicom_frames
from inbore.live.replay.mrd import mrd_frames
from inbore.live.replay.player import Destination
from inbore.live.replay.takes import paced, takes_of

from monitors import Process, batch, differing_maps, until

ROUTES = "DICOM", "MRD", "folder"
INTERVAL = 0.05
"""s."""


def started(folder, *options):
    (folder / "export").mkdir(exist_ok=True)
    inputs = "--watch", folder / "export", "--dicom-port", 0, "--mrd-port", 0
    return Process("-o", folder / "run", *inputs, *options)


def sender(route, monitor, folder):
    if route == "folder":
        return Destination(watch=folder / "export").opened()
    return Destination(**{f"{route.lower()}_port": monitor.port(route)}).opened()


def contents_of(take, route):
    return mrd_frames(take) if route == "MRD" else dicom_frames(take, False)


def send_what_is_owed(owed, route, monitor, folder):
    """As a scanner would: a DICOM image until it is acknowledged, and an MRD stream until its close
    is. The folder's files are written once."""
    for messages in filter(None, owed):
        with sender(route, monitor, folder) as send:
            for message in list(messages):
                send(message)
                time.sleep(INTERVAL / 4)
                if route != "MRD":
                    messages.pop(0)
        messages.clear()


def killed_run(seed, folder):
    """Two patients, so that a kill may also fall on the move to records/."""
    route, owed, expected = ROUTES[seed % len(ROUTES)], [], []
    for patient in (0, 1):
        scan = inbore.simulate.hifu(size=96, slices=2, frames=20, seed=2 * seed + patient).series
        owed.append([each for frame in contents_of(*takes_of([scan]), route) for each in frame])
        (original := folder / f"original{patient}").mkdir()
        if route == "MRD":
            (original / "scan.mrd").write_bytes(b"".join(owed[-1]))
        else:
            for number, content in enumerate(owed[-1]):
                (original / f"{number}.dcm").write_bytes(content)
        expected.append(batch(original))

    # From receiving, through idling, to writing the results.
    moment = random.Random(seed).uniform(0, 4 if route == "MRD" else 7)
    with started(folder, "--stop-after-idle", 1.5) as monitor:
        (killer := Timer(moment, monitor.process.kill)).start()
        with suppress(OutputError):
            send_what_is_owed(owed, route, monitor, folder)
        killer.join()
        code, printed = monitor.ended()
    doing = "receiving" if any(owed) else "writing" if "Stopping" in printed else "idle"
    doing = doing if code else "already finished"
    with started(folder, "--stop-after-idle", 1.5) as monitor:
        send_what_is_owed(owed, route, monitor, folder)
        time.sleep(1)
        monitor.process.terminate()  # Its idle clock runs only if something was left to come.
        _, printed = monitor.ended()
    assert "Report:" in printed, printed
    homes = folder / "run/records/0001", folder / "run"
    differing = [
        name for each in zip(homes, expected, strict=True) for name in differing_maps(*each)
    ]
    print(
        f"{seed:2} {route:6} killed at {moment:.2f} s, {doing}: {differing or 'equal'}", flush=True
    )
    return doing != "already finished", not differing


def kills(rounds):
    outcomes, seed = [], 0
    while len(outcomes) < rounds:
        with tempfile.TemporaryDirectory() as folder:
            was_killed, is_equal = killed_run(seed, Path(folder))
        outcomes += [is_equal] * (was_killed or not is_equal)
        seed += 1
    print(f"{sum(outcomes)} of {rounds} kills ended with the batch job's maps, bit for bit.")
    return all(outcomes)


class ToAndFro:
    """A short scan played forwards and backwards, as a long one."""

    def __init__(self, scan, frames):
        shape = (*scan.grid_shape, frames, 1, 1)
        placeholder = np.broadcast_to(np.complex64(0), shape)
        self.header = replace(scan, data=placeholder, frame_times=INTERVAL * np.arange(frames))
        self.scan, self.frame_count = scan, frames

    def frames(self):
        last = self.scan.frame_count - 1
        for index in range(self.frame_count):
            yield self.scan.frame(last - abs(index % (2 * last) - last))


def soak(frames, route, folder):
    long = ToAndFro(inbore.simulate.hifu(size=256, frames=100, peak=12.0).series, frames)
    take = replace(*takes_of([long.header]), recording=long)
    samples, done = [], Event()
    with started(folder) as monitor:

        def sample():
            while not done.wait(1):
                if frame := monitor.page.state().get("frame"):
                    # Less the libraries' pages, which the system drops and loads as it likes.
                    memory = psutil.Process(monitor.process.pid).memory_info()
                    private = (memory.rss - getattr(memory, "shared", 0)) / 2**20
                    samples.append((frame["index"], private, frame["age"]))

        (sampler := Thread(target=sample)).start()
        start = None
        with sender(route, monitor, folder) as send:
            for frame in paced(take, contents_of(take, route), 1):
                start = start or time.monotonic()
                for content in frame:
                    send(content)
        rate = (frames - 1) / (time.monotonic() - start)
        until(lambda: monitor.page.state()["frame"]["index"] == frames - 1)
        last = monitor.page.state()
        done.set()
        sampler.join()
        index, private, age = np.transpose(samples)
        print(f"{route}: {last['frame']['index'] + 1} of {frames} mapped, at {rate:.1f} a second.")
        print(f"Age on show: median {np.median(age):.3f} s, greatest {age.max():.2f} s.")
        for at in np.array([0.1, 0.25, 0.5, 0.75, 1]) * frames:
            print(f"Memory at frame {at:.0f}: {np.interp(at, index, private):.0f} MiB", flush=True)
        start = time.monotonic()
        monitor.process.terminate()
        code, printed = monitor.ended(timeout=None)
    assert code == 0, printed
    written = len((folder / "run/curves.csv").read_text("utf-8").splitlines()) - 1
    print(f"The final files hold {written} frames, and took {time.monotonic() - start:.0f} s.")
    return written == frames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", choices=["kills", "soak"], help="by default, both")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--route", choices=ROUTES, default="folder")
    given = parser.parse_args()
    outcomes = [] if given.run == "soak" else [kills(given.rounds)]
    if given.run != "kills":
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(soak(given.frames, given.route, Path(folder)))
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main())
