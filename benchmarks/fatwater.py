"""Times fat-water separation beside its peers: `python benchmarks/fatwater.py`.

Each peer runs in the interpreter that PYCSEMRI_PYTHON or MRI_FATWATER_PYTHON names, and is left out
without one. pycsemri has no build for Python 3.14, and its wheels after 0.2.5 need AVX-512.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from inbore.fatwater import separate, steiglitz_mcbride
from inbore.simulate import csi

import real_scans
from bodies import PLACES, SHARES, body
from timing import milliseconds, peak_bytes


def peer_milliseconds(peer, python, series):
    with tempfile.TemporaryDirectory() as scratch:
        path, images = Path(scratch) / "scan.npz", series.data[:, :, :, 0, :, 0]
        scan = {"times": series.echo_times, "tesla": series.field_strength}
        np.savez(path, images=images, places=PLACES, shares=SHARES, **scan)
        command = [python, Path(__file__).with_name("peers.py"), peer, path]
        return float(subprocess.run(command, capture_output=True, check=True).stderr.split()[-1])


def row(name, taken, ours=None):
    print(f"  {name:40}{taken:10.2f} ms" + (f"{taken / ours:8.1f} x" if ours else ""))


def beside_the_peers():
    for case in ("case12", "case17"):
        series = real_scans.dixon(case)
        print(f"ISMRM {case}, {series.data.shape}")
        row("auto", ours := milliseconds(partial(separate, series), 31))
        for peer in ("pycsemri", "mri_fatwater"):
            if python := os.environ.get(f"{peer.upper()}_PYTHON"):
                row(peer, peer_milliseconds(peer, python, series), ours)


def pole_fit():
    series = csi().series
    voxels, times = series.data.reshape(-1, 16), series.echo_times
    print("Two poles in 16 echoes, for 65,536 voxels")
    row("steiglitz_mcbride", ours := milliseconds(partial(steiglitz_mcbride, voxels, times), 15))
    few = voxels[::64].astype(complex)
    hlsvdpro = real_scans.load_hlsvdpropy()["hlsvdpro"]
    taken = milliseconds(lambda: [hlsvdpro(voxel, 2) for voxel in few], 3)
    row("hlsvdpropy, from every 64th voxel", 64 * taken, ours)


def phantom():
    series, region = csi().series, np.zeros((256, 256), bool)
    region[105:130, 72:97] = True
    print("The paper's phantom, 256 x 256 x 16 echoes")
    for method in ("auto", "kmeans"):
        row(method, milliseconds(partial(separate, series, method), 15))
    row("kmeans, 25 x 25", milliseconds(partial(separate, series, "kmeans", region=region), 31))


def growth():
    print("Six echoes: ms (ns a voxel, peak memory over the scan's)")
    times = 1.2 + 2 * np.arange(6)
    for side, slices in [(64, 1), (256, 1), (256, 4), (256, 16), (256, 64)]:
        series = body(times, shape=(side, side, min(slices, 16)), seed=7).series
        data = np.concatenate([series.data, series.data[:, :, ::-1]] * 2, axis=2)[:, :, :slices]
        series = replace(series, data=np.asfortranarray(data))
        taken = milliseconds(partial(separate, series), 3 if slices > 4 else 15)
        memory = peak_bytes(partial(separate, series)) / data.nbytes
        each = 1e6 * taken / (side * side * slices)
        print(
            f"  {side} x {side} x {slices}".ljust(42) + f"{taken:10.1f} ({each:.0f}, {memory:.1f})"
        )


if __name__ == "__main__":
    if real_scans.DATA.is_dir():
        beside_the_peers()
    pole_fit()
    phantom()
    growth()
