"""Independent pieces of work on ordinary threads, which the kernels' `nogil` lets run at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack
from threading import Lock

WORTH_A_THREAD = 12_000
"""The voxels from which a few kernel calls outweigh the Python between them."""


def thread_count() -> int:
    import numba  # Slow to import, and reading a small scan needs nothing else of it.

    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def parallel_map[Item, Result](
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


class _SerialBlas(ContextDecorator):
    """Keeps BLAS to one thread while any caller is inside.

    Its own threads round differently by their number, and spin against ours over small products.
    """

    def __init__(self) -> None:
        self._lock, self._callers, self._limits = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._callers:
                self._limits.enter_context(threadpool_limits(1, "blas"))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.close()


serial_blas = _SerialBlas()
