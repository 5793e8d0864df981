"""How the benchmarks measure."""

import time
import tracemalloc

import numpy as np


def milliseconds(work, repeats=9):
    """The median, after a call that is not counted."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * np.median(times[1:])


def peak_bytes(work):
    """Of Python's and NumPy's allocations, the result included."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
