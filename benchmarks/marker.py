"""The marker figures of docs/performance.md: `python benchmarks/marker.py`.

No other public tool finds a marker in these scans, so the paper's two methods stand beside `auto`.
"""

from functools import partial

import numpy as np

from inbore.marker import locate
from inbore.simulate import biopsy

from timing import milliseconds, peak_bytes

SEED = 314_159
AIR = "none", "adjacent", "surrounding"


def scans(count, **scene):
    return [biopsy(air=AIR[n % 3], markers=n % 2, seed=SEED + n, **scene) for n in range(count)]


if __name__ == "__main__":
    breasts = scans(12)
    sizes = {
        "48 x 48 x 10": scans(6, anatomy="site", slices=10),
        "256 x 256 x 14": breasts,
        "384 x 384 x 28": scans(2, size=384, slices=28)[1:],
    }
    for size, some in sizes.items():
        for name in ("auto", "auto, near", "dimms", "field-map"):
            method, _, near = name.partition(", ")
            works = [
                partial(locate, s.series, method, near=s.site_ras_mm if near else None)
                for s in some
            ]
            times = [milliseconds(work, 1) / 1000 for work in works]
            print(
                f"{size}, {name}: median {np.median(times):.2f} s, longest {max(times):.2f} s, "
                f"{peak_bytes(works[-1]) / 1e6:.0f} MB",
                flush=True,
            )
