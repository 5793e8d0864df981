"""Local processes or a Dask cluster, behind the one `concurrent.futures` interface."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from typing import Self

from inbore.errors import InputError

_SECONDS_TO_CONNECT = 10


class Workers:
    def __init__(self, scheduler: str | None, count: int | None) -> None:
        self._scheduler, self._count = scheduler, count or os.process_cpu_count() or 1
        self._resources = ExitStack()
        self._executor: Executor | None = None

    def __enter__(self) -> Self:
        self._executor = self._opened()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def each[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result | BaseException]]:
        """Each item's index and outcome, as they finish. A worker's death costs no other item."""
        waiting, is_suspect = dict(enumerate(items)), False
        while waiting:
            assert self._executor is not None
            # A death breaks the whole pool, so the next item runs alone to show whose it was.
            tried = [next(iter(waiting))] if is_suspect else list(waiting)
            futures, is_broken = {}, False
            try:
                for index in tried:
                    futures[self._executor.submit(work, waiting[index])] = index
            except BrokenExecutor:
                is_broken = True
            for future in as_completed(futures):
                error = future.exception()
                is_broken |= isinstance(error, BrokenExecutor)
                if is_suspect or not isinstance(error, BrokenExecutor):
                    del waiting[futures[future]]
                    yield futures[future], error or future.result()
            if is_broken:
                self._resources.close()
                self._executor = self._opened()
            is_suspect = is_broken and not is_suspect

    def _opened(self) -> Executor:
        if self._scheduler is not None:
            return _cluster(self._scheduler, self._resources)
        threads = max(1, (os.process_cpu_count() or 1) // self._count)
        pool = ProcessPoolExecutor(self._count, get_context("spawn"), partial(_begin, threads))
        self._resources.push(lambda *_: pool.terminate_workers())
        return pool


def _begin(threads: int) -> None:
    os.environ.setdefault("NUMBA_NUM_THREADS", str(threads))
    # A reader's notes go in the table, beside their scan's name.
    logging.getLogger("inbore").addFilter(lambda record: record.module != "reader")


def _cluster(address: str, resources: ExitStack) -> Executor:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            '--scheduler needs Dask. In the clone of inbore, run pip install ".[cluster]".'
        ) from None
    try:
        client = resources.enter_context(
            Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        )
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    if not client.nthreads():
        logging.getLogger("inbore").warning("The cluster has no workers yet. Waiting for one.")
    executor: Executor = client.get_executor(pure=False)
    return executor
