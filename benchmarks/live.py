"""The latencies of docs/live.md: `python benchmarks/live.py [--scene liver] [--frames N]`.

A monitor runs as its own process, with the page open in Chromium and an OpenIGTLink viewer. Each
time runs from just before the write that ends a frame's last image, to when the viewer has the
whole map, or the browser has drawn it. All of them share the computer's cores.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
from pynetdicom.transport import AssociationSocket

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import inbore
from inbore.live.replay.dicom import dicom_frames, to_provider
from inbore.live.replay.mrd import mrd_frames, to_server
from inbore.live.replay.takes import paced, takes_of

from monitors import Process, chromium, connected, igtl_messages

RECORD_DRAWING = """
window.drawn = [];
new MutationObserver(() => {
  const frame = document.body.dataset.frame;
  if (frame) requestAnimationFrame(() => setTimeout(() => drawn.push([+frame, Date.now() / 1000])));
}).observe(document.body, { attributeFilter: ["data-frame"] });
"""


@contextmanager
def writing_into(folder):
    numbers = count()
    yield lambda content: (folder / f"{next(numbers)}.dcm").write_bytes(content)


@contextmanager
def timed_dicom_writes():
    """pynetdicom spends several ms on an image before it writes the last byte."""
    writes, send = [], AssociationSocket.send

    def timed(connection, content):
        writes.append(time.time())
        send(connection, content)

    with patch.object(AssociationSocket, "send", timed):
        yield writes


def maps_received(stream):
    """When each map's last image arrived, by the monitor, and when the map came here."""
    maps = (message for message in igtl_messages(stream) if message.device_name == "Temperature")
    return [(each.timestamp, time.time()) for each in maps if np.isfinite(each.image).any()]


def delays(sent, shown):
    """ms. A frame that a viewer skipped waits for the next that it shows."""
    frames, times = np.transpose(shown)
    first = np.searchsorted(np.maximum.accumulate(frames), range(len(sent)))
    # The first frame is held for the second, which shows the layout.
    return 1000 * (times[first] - sent)[1:]


def measure(browser, route, take, options, folder):
    frames = list(mrd_frames(take) if route == "MRD" else dicom_frames(take, False))
    (watched := folder / "export").mkdir()
    inputs = "--watch", watched, "--dicom-port", 0, "--mrd-port", 0, "--igtl-port", 0
    with (
        Process("-o", folder / "run", *inputs, *options) as monitor,
        connected(monitor.port("OpenIGTLink")) as stream,
        ThreadPoolExecutor(1) as viewer,
        browser.new_page() as page,
        timed_dicom_writes() as writes,
    ):
        received, sent = viewer.submit(maps_received, stream), []
        page.goto(monitor.page.address)
        page.evaluate(RECORD_DRAWING + "0")
        sender = {"DICOM": to_provider, "MRD": to_server}.get(route)
        with sender("127.0.0.1", monitor.port(route)) if sender else writing_into(watched) as send:
            for frame in paced(take, frames, 1):
                for content in frame[:-1]:
                    send(content)
                writes[:] = [time.time()]
                send(frame[-1])
                sent.append(writes[-1])
        time.sleep(1)
        drawn = page.evaluate("drawn")
        monitor.process.kill()
        published = [(np.searchsorted(sent, stamp) - 1, at) for stamp, at in received.result()]
    return delays(sent, published), delays(sent, drawn)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", choices=["hifu", "liver"], default="hifu")
    parser.add_argument("--frames", type=int, default=400)
    parser.add_argument("--interval", type=float, default=0.1, help="s between frames")
    given = parser.parse_args()
    scene = {"size": 256, "frames": given.frames, "frame_interval": given.interval}
    if given.scene == "liver":
        scan = inbore.simulate.liver(**scene, coils=1, baseline_frames=given.frames // 4)
    else:
        scan = inbore.simulate.hifu(**scene)
    options = ("--baseline-frames", scan.baseline_frames) * (given.scene == "liver")
    (take,) = takes_of([scan.series])
    print("| Input | Map: median, 99th percentile, worst | Page: the same |\n|---|---|---|")
    with chromium() as browser:
        for route in ("Watched folder", "DICOM", "MRD"):
            with tempfile.TemporaryDirectory() as folder:
                both = measure(browser, route, take, options, Path(folder))
            cells = (", ".join(f"{v:.0f}" for v in np.percentile(d, (50, 99, 100))) for d in both)
            print(f"| {route} | {' ms | '.join(cells)} ms |", flush=True)


if __name__ == "__main__":
    main()
