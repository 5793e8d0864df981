"""The thread that maps, and the queue through which every other thread reaches it."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from math import inf
from threading import Condition, Thread

from inbore.errors import InputError
from inbore.io.run.folder import StoredFile
from inbore.live import limits
from inbore.live.board import Board
from inbore.live.mapper import Mapper

_log = logging.getLogger("inbore")
_TICK = 0.05
"""s between looks at the clock, when nothing arrives."""
_BEHIND = 100
"""Files."""

Command = Callable[[Mapper], object]


class Worker:
    def __init__(self, mapper: Mapper, board: Board, stored: list[StoredFile]) -> None:
        self._mapper, self._board, self._stored = mapper, board, stored
        self._files: list[tuple[StoredFile, float]] = []
        self._commands: deque[tuple[Command, Future[object]]] = deque()
        self._changed = Condition()
        self._thread = Thread(target=self._run, name="inbore mapper", daemon=True)

    def __enter__(self) -> Worker:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._mapper.is_stopping = True
            self._changed.notify_all()
        self._thread.join()
        for _command, outcome in self._commands:
            outcome.set_exception(InputError("The monitor is stopping."))

    def forward(self, file: StoredFile, arrived: float) -> None:
        """It blocks while the backlog is at its limit."""
        with self._changed:
            self._changed.wait_for(
                lambda: len(self._files) < limits.BACKLOG or self._mapper.is_stopping
            )
            self._files.append((file, arrived))
            self._changed.notify_all()

    def call(self, command: Command) -> None:
        """Runs it after the files forwarded so far, and raises what it raises."""
        outcome: Future[object] = Future()
        with self._changed:
            if self._mapper.is_stopping:
                raise InputError("The monitor is stopping.")
            self._commands.append((command, outcome))
            self._changed.notify_all()
        outcome.result()

    def flush(self) -> None:
        """Returns once every complete frame so far has been mapped."""
        self.call(lambda mapper: mapper.advance(inf))

    def _run(self) -> None:
        mapper = self._mapper
        self._guarded(partial(mapper.resume, self._stored), bool(self._stored))
        self._stored = []
        while not mapper.is_stopping:
            with self._changed:
                self._changed.wait_for(lambda: self._files or self._commands, _TICK)
                files, commands = self._files, self._commands
                self._files, self._commands = [], deque()
                self._changed.notify_all()
            self._guarded(partial(mapper.take, files), len(files) > _BEHIND)
            for command, outcome in commands:
                try:
                    outcome.set_result(command(mapper))
                except Exception as error:
                    outcome.set_exception(error)

    def _guarded(self, work: Callable[[], None], is_long: bool) -> None:
        """Whatever goes wrong in mapping, images go on being stored, and the page says so."""
        self._board.update(is_behind=is_long)
        try:
            try:
                work()
            except Exception:
                self._mapper.recover()
                raise
        except Exception as error:
            trouble = f"Mapping failed unexpectedly ({type(error).__name__}). Images are stored."
            if trouble != self._board.view.trouble:
                _log.exception(trouble)
            self._board.update(trouble=trouble)
        self._board.update(is_behind=False)
