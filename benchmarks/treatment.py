"""Times `Thermometer.update` on series: `python benchmarks/treatment.py`."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from inbore.simulate import hifu, liver, prostate
from inbore.thermometry import Thermometer

from breathing import breathing

SEED = 577_215


def update_times(thermometer, frames):
    """ms."""
    times = []
    for frame in frames:
        start = time.perf_counter()
        thermometer.update(frame)
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times)


def scenes():
    for size in (128, 256, 512):
        yield f"Still, {size} x {size}", hifu(size=size, seed=SEED), {}
    yield "Still, 256 x 256 x 5", hifu(size=256, slices=5, seed=SEED), {}
    yield "Still, the baseline method", hifu(size=256, seed=SEED), {"method": "baseline"}
    for coils in (1, 8):
        scene = {"size": 256, "coils": coils, "frames": 50, "seed": SEED}
        yield f"Liver, {coils} coils", liver(**scene), {}
        yield f"Deforming liver, {coils} coils", liver(**scene, deformation=3), {}
        yield f"Breathing formulae, {coils} coils", breathing(**scene, sampled="fourier"), {}
    in_fat = prostate(size=256, coils=1, frames=20, seed=SEED)
    for method in ("auto", "fat-referenced"):
        yield f"8 echoes, {method}", in_fat, {"method": method}


def each_scene():
    print("update after the baseline, ms: median and longest. 256 x 256 unless stated.")
    for name, scan, options in scenes():
        for _ in ("compiling", "timed"):
            thermometer = Thermometer(baseline_frames=scan.baseline_frames, **options)
            times = update_times(thermometer, scan.series.frames())[scan.baseline_frames + 1 :]
        print(f"  {name:34}{np.median(times):7.1f}{times.max():7.1f}")


def long_run():
    """One ablation's frames, played back and forth."""
    print("10,000 frames of a breathing liver: median ms, and resident MB")
    scan = liver(size=256, coils=1, frames=60, seed=SEED)
    frames, thermometer = list(scan.series.frames()), Thermometer(baseline_frames=20)
    order = [*range(20), *np.resize([*range(20, 60), *range(58, 20, -1)], 9980)]
    for start in range(0, len(order), 2000):
        played = (
            replace(frames[order[i]], frame_times=np.array([float(i)]))
            for i in range(start, start + 2000)
        )
        taken = np.median(update_times(thermometer, played))
        print(f"  to {start + 2000:6}{taken:7.1f}{psutil.Process().memory_info().rss / 1e6:7.0f}")


if __name__ == "__main__":
    each_scene()
    long_run()
