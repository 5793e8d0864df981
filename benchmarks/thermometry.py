"""Times thermometry beside the dense NumPy oracle: `python benchmarks/thermometry.py`."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from inbore.thermometry import estimate

import oracle
from real_scans import COOLING_TUBE, head
from scenes import SHAPES, disc, series_of
from timing import milliseconds, peak_bytes


def scene(seed, size):
    return disc([7, seed], 6, 0.1, 30, SHAPES[seed % len(SHAPES)], offset=0.25, size=size)


def side_by_side():
    print("One 256 x 256 frame at order 6; median of 8 scenes, each timed by every method in turn")
    rows = {}
    for seed in range(8):
        one = scene(seed, 256)
        call = partial(estimate, one.series)
        for name, work, repeats in [
            (
                "NumPy oracle",
                partial(oracle.phase_shift, one.unwrapped, np.abs(one.image), one.mask, 6),
                2,
            ),
            ("auto", partial(call, order=6), 61),
            ("auto, choosing its order", call, 31),
            ("reweighted-l1", partial(call, "reweighted-l1", 6), 15),
            ("finite-difference", partial(call, "finite-difference", 6), 7),
            ("masked-l2", partial(call, "masked-l2", 6, hot_spot=one.heat > 0.2), 31),
        ]:
            rows.setdefault(name, []).append(milliseconds(work, repeats))
    for name, times in rows.items():
        speed_up = np.median(np.divide(rows["NumPy oracle"], times))
        print(f"  {name:26}{np.median(times):8.1f} ms{speed_up:7.0f} x")


def scaling():
    print("Growth at order 6: ms (ns a voxel, peak bytes a voxel)")
    for size, slices, fit_3d in [
        (64, 1, False), (128, 1, False), (256, 1, False), (512, 1, False),
        (256, 8, False), (256, 32, False), (512, 32, False),
        (256, 8, True), (256, 32, True), (512, 32, True),
    ]:  # fmt: skip
        # A volume needs one smooth background; slices get one each.
        images = [scene(0 if fit_3d else z, size).image for z in range(slices)]
        series, voxels = series_of(np.stack(images), "z x y"), size * size * slices
        line = f"  {size} x {size} x {slices}{' in 3D' * fit_3d}".ljust(26)
        for method in ("auto", "reweighted-l1"):
            work = partial(estimate, series, method, 6, fit_3d=fit_3d)
            taken = milliseconds(work, 3 if slices > 1 else 15)
            peak = peak_bytes(work)
            line += f"{method:>15}{taken:8.1f} ({1e6 * taken / voxels:4.0f}, {peak / voxels:3.0f})"
        print(line)


def other_inputs():
    print("Other inputs")
    if COOLING_TUBE.is_dir():
        print(f"  {'auto, head with 8 coils':34}{milliseconds(partial(estimate, head())):8.1f} ms")


if __name__ == "__main__":
    side_by_side()
    scaling()
    other_inputs()
