"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LINES = 2.0


@contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[object], None]]:
    """Gives a function to call after each of `total` steps."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        identifier, last_line = bar.add_task(task, total=total), time.monotonic()

        def advance(_: object) -> None:
            nonlocal last_line
            bar.advance(identifier)
            if not console.is_terminal and time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
                console.print(f"{task}: {bar.tasks[0].completed:.0f} of {total}")
                last_line = time.monotonic()

        yield advance
