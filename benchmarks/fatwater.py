"""Times fat-water separation beside its peers: `python benchmarks/fatwater.py`.

It needs pycsemri, whose wheels after 0.2.5 need AVX-512. mri-fatwater needs Python 3.14, so it runs
in the interpreter that MRI_FATWATER_PYTHON names, and is left out without one.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from pycsemri.VARPRO_LUT import VARPRO_LUT

from inbore.fatwater import separate, steiglitz_mcbride
from inbore.simulate import csi

import real_scans
from bodies import PLACES, SHARES, body
from timing import milliseconds, peak_bytes

MRI_FATWATER = f"""
import sys, time, numpy as np
from importlib.resources import files
from mri_fatwater import fatwater
scan = np.load(sys.argv[1])
for _ in range(2):
    start = time.perf_counter()
    fatwater.separate(
        data=scan["images"],
        data_params={{"B0": float(scan["tesla"]), "t": scan["times"].tolist()}},
        algo_param_file=files("mri_fatwater") / "configs" / "algoParams.yml",
        model_params={{
            "watCS": 4.7, "fatCS": {(4.7 + PLACES).tolist()}, "relAmps": {SHARES.tolist()}
        }},
    )
    print("\\nseconds", time.perf_counter() - start)
"""


@contextmanager
def silenced():
    """pycsemri prints from C++."""
    sys.stdout.flush()
    screen = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        yield
    os.dup2(screen, 1)
    os.close(screen)


@silenced()
def pycsemri(series):
    period = 1 / np.diff(series.echo_times).mean()
    species = [{"relAmps": [1.0], "frequency": [0.0]}]
    species += [{"relAmps": SHARES.tolist(), "frequency": PLACES.tolist()}]
    settings = {"SUBSAMPLE": 2, "range_fm": [-period / 2, period / 2], "NUM_FMS": 61}
    settings |= {"range_r2star": [0, 100], "NUM_R2STARS": 11, "species": species}
    scan = {"TE": series.echo_times, "FieldStrength": series.field_strength}
    for z in range(series.grid_shape[2]):
        images = series.data[:, :, z, 0, :, 0]
        VARPRO_LUT(scan | {"images": images, "PrecessionIsClockwise": 1}, settings)


def mri_fatwater_milliseconds(python, series):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "scan.npz"
        images = np.moveaxis(series.data[:, :, :, 0, :, 0], -1, 0)
        np.savez(path, images=images, times=series.echo_times, tesla=series.field_strength)
        printed = subprocess.check_output([python, "-c", MRI_FATWATER, path])
    return 1000 * float(printed.split()[-1])


def row(name, taken, ours=None):
    print(f"  {name:40}{taken:10.2f} ms" + (f"{taken / ours:8.1f} x" if ours else ""))


def beside_the_peers():
    for case in ("case12", "case17"):
        series = real_scans.dixon(case)
        print(f"ISMRM {case}, {series.data.shape}")
        row("auto", ours := milliseconds(partial(separate, series), 31))
        row("pycsemri", milliseconds(partial(pycsemri, series), 7), ours)
        if python := os.environ.get("MRI_FATWATER_PYTHON"):
            row("mri-fatwater", mri_fatwater_milliseconds(python, series), ours)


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


def commands():
    print("Whole commands")
    with tempfile.TemporaryDirectory() as scratch:

        def inbore(*words):
            command = [sys.executable, "-m", "inbore", *words, "--overwrite"]
            subprocess.run(command, check=True, capture_output=True, cwd=scratch)

        inbore("simulate", "csi", "-o", "phantom")
        case = real_scans.DATA.resolve() / "fatwater" / "ismrm2012_case12.mat"
        for name, scan in {"the paper's phantom": "phantom", "ISMRM case 12": case}.items():
            row(name, milliseconds(partial(inbore, "fatwater", scan, "-o", "out"), 3))


if __name__ == "__main__":
    beside_the_peers()
    pole_fit()
    phantom()
    growth()
    commands()
