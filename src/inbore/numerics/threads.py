"""Independent pieces of work on ordinary threads, which the kernels' `nogil` lets run at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_THREAD = 12_000
"""The voxels from which a few kernel calls outweigh the Python between them."""


def thread_count() -> int:
    import numba  # Slow to import, and reading a small scan needs nothing else of it.

    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], worthwhile: bool = True
) -> list[Result]:
    """`work` on each item, in order. NUMBA_NUM_THREADS limits the threads.

    Threads are not `worthwhile` for small items, whose time goes on Python and so on the GIL.
    """
    threads = min(len(items), thread_count()) if worthwhile else 1
    if threads <= 1:
        return [work(item) for item in items]
    # A pool for each call leaves no thread behind for a fork to lose.
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
