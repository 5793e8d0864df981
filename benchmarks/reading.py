"""Times `inbore.read` beside plain pydicom loops over the same files, and measures its memory.

python benchmarks/reading.py [--files 50000]
python benchmarks/reading.py --streaming   # read_treatment on 1 GB of pixels; Linux only
"""

import argparse
import gc
import logging
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom

import inbore

DATA = Path(os.environ.get("INBORE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
REAL = """
    siemens_multiecho_unsorted siemens_xa_fieldmap siemens_xa_split_fieldmap siemens_xa_interrupted
    ge_fieldmap_hz philips_classic philips_enhanced
""".split()
# Layout, size, slices and frames.
SIMULATED = [
    ("siemens", 128, 3, 100),
    ("siemens", 256, 3, 100),
    ("ge", 256, 3, 60),
    ("philips", 256, 3, 100),
    ("siemens", 512, 3, 30),
    ("siemens-mosaic", 128, 9, 100),
    ("siemens-xa", 192, 5, 100),
    ("philips-enhanced", 192, 5, 100),
]
# Format, size and frames.
STREAMED = [
    ("nifti", 256, 2000),
    ("siemens", 256, 4000),
    ("philips-enhanced", 256, 4000),
    ("siemens", 64, 10_000),
]
# In a process of its own. ru_maxrss would count the parent's memory too.
STREAM = """
import sys, time, inbore
start = time.perf_counter()
(recording,) = inbore.read_treatment(sys.argv[1])
opened = time.perf_counter()
for frame in recording.frames():
    pass
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
print(f"{opened - start:.1f} | {time.perf_counter() - opened:.1f} | {peak / 1e6:.0f} |")
"""


def pixel_loop(paths):
    """Only the stored integers, unsorted."""
    return [d.pixel_array for d in map(pydicom.dcmread, paths) if "PixelData" in d]


def sorting_loop(paths):
    """The integers, and the four tags that any script needs to put them in order."""
    found = []
    for dataset in map(pydicom.dcmread, paths):
        if "PerFrameFunctionalGroupsSequence" in dataset:
            keys = [
                (
                    frame.MRImageFrameTypeSequence[0].FrameType,
                    frame.PlanePositionSequence[0].ImagePositionPatient,
                    frame.MREchoSequence[0].EffectiveEchoTime,
                    frame.FrameContentSequence[0].FrameAcquisitionDateTime,
                )
                for frame in dataset.PerFrameFunctionalGroupsSequence
            ]
        elif "PixelData" in dataset:
            names = "ImageType", "ImagePositionPatient", "EchoTime", "AcquisitionTime"
            keys = [dataset.get(name) for name in names]
        else:
            continue
        found.append((keys, dataset.pixel_array))
    return found


def least_times(runs, repeats):
    """Interleaved, so that a busy moment costs all alike."""
    times = np.zeros((repeats, len(runs)))
    for repeat, index in np.ndindex(times.shape):
        gc.collect()
        start = time.perf_counter()
        runs[index]()
        times[repeat, index] = time.perf_counter() - start
    return times.min(axis=0)


def measure(name, folder, repeats=5):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    runs = [lambda: inbore.read(folder), lambda: pixel_loop(paths), lambda: sorting_loop(paths)]
    ours, pixels, sorting = least_times(runs, repeats)
    gc.collect()
    tracemalloc.start()
    size = inbore.read(folder).data.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with tempfile.TemporaryDirectory() as scratch:
        command = [Path(sys.executable).with_name("dcm2niix"), "-z", "n", "-w", "1", "-o", scratch]
        (peer,) = least_times([lambda: subprocess.run([*command, folder], capture_output=True)], 1)
    print(
        f"| {name} | {len(paths):,} | {ours * 1000:,.0f} | {ours / pixels:.2f} | "
        f"{ours / sorting:.2f} | {ours / peer:.1f} | {size / 1e6:.1f} | {peak / size:.2f} |",
        flush=True,
    )


def simulated(vendor, size, slices, frames, repeats=5):
    with tempfile.TemporaryDirectory() as folder:
        series = inbore.simulate.hifu(size=size, slices=slices, frames=frames).series
        inbore.io.write_dicom(series, folder, vendor)
        measure(f"{vendor}, {size} × {size} × {slices} × {frames}", Path(folder), repeats)


def streamed(layout, size, frames):
    frame = inbore.simulate.hifu(size=size, slices=1, frames=2).series.frame(0)
    data = np.broadcast_to(frame.data, (size, size, 1, frames, *frame.data.shape[4:]))
    series = replace(frame, data=data, frame_times=np.arange(frames))
    with tempfile.TemporaryDirectory() as folder:
        if layout == "nifti":
            inbore.io.write_series(series, Path(folder), "scan")
        else:
            inbore.io.write_dicom(series, folder, layout)
        stored = sum(path.stat().st_size for path in Path(folder).iterdir())
        print(f"| {layout}, {size} × {size} × {frames:,} | {stored / 1e6:,.0f} | ", end="")
        print(f"{data.nbytes / 1e6:,.0f} | ", end="", flush=True)
        subprocess.run([sys.executable, "-c", STREAM, folder], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000, help="In the longest series.")
    parser.add_argument("--streaming", action="store_true", help="Measure read_treatment instead.")
    arguments = parser.parse_args()
    most = arguments.files
    logging.getLogger("inbore").setLevel(logging.ERROR)
    if arguments.streaming:
        print("| Scan | MB on disk | MB as a Series | Opening, s | Frames, s | Peak RSS, MB |")
        print("|---" * 6 + "|")
        for case in STREAMED:
            streamed(*case)
        return
    print("| Scan | Files | ms | ÷ pixel loop | ÷ sorting loop | ÷ dcm2niix | MB | Peak ÷ data |")
    print("|---" * 8 + "|")
    for name in REAL if DATA.is_dir() else ():
        measure(name, DATA / "formats" / name)
    for case in SIMULATED:
        simulated(*case)
    for files in (most // 100, most // 10, most):
        simulated("siemens", 32, 5, max(2, files // 10), repeats=2)


if __name__ == "__main__":
    main()
