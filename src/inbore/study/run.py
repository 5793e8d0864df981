"""Finds a study's scans, does those whose result is missing, and writes the table."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from inbore.errors import InboreError, InputError, OutputError
from inbore.io.folder import check_destination, staged
from inbore.io.jobs import Job
from inbore.io.overrides import Overrides
from inbore.study import table
from inbore.study.cases import Case, cases_in, folder_of, named_apart
from inbore.study.ledger import Ledger
from inbore.study.places import places_under
from inbore.study.workers import Workers

Progress = Callable[[str, int], AbstractContextManager[Callable[[object], None]]]


@dataclass(frozen=True)
class Work:
    """What is done to each scan."""

    do: Callable[[Case, Path, bool], None]
    """Writes a case's result in a folder, perhaps over an earlier one. Workers are sent it."""
    needs: Job | None
    """The job that a scan must suit."""
    overrides: Overrides
    settings: Mapping[str, Any]
    """All that shapes a result, as JSON, but for the content of `files`."""
    files: Sequence[Path]


@dataclass(frozen=True)
class Outcome:
    rows: list[table.Row]
    done_before: int
    table: Path


def run_study(
    work: Work, root: Path, output: Path, overwrite: bool, workers: Workers, progress: Progress
) -> Outcome:
    root, output = root.absolute(), output.absolute()
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the one that holds the scans.")
    if root.resolve().is_relative_to(output.resolve()):
        raise OutputError(f"The scans lie in {output}. Choose another output folder.")
    ledger = Ledger(output, work.settings, overwrite)
    check_destination(output, [table.NAME], overwrite or ledger.exists)
    with workers:
        cases = _surveyed(work, root, output, workers, progress)
        suited = [case for case in cases if not (case.problem or case.unsuited)]
        stamps = {c.name: ledger.stamp([*c.files, *work.files], c.protocol) for c in suited}
        missing = [
            case
            for case in suited
            if overwrite
            or ledger.stamps.get(case.name) != stamps[case.name]
            or _summary(output / case.name) is None
        ]
        # Claimed now, so that a batch that is killed keeps what it had finished.
        ledger.stamps |= {c.name: stamps[c.name] for c in missing if not (output / c.name).exists()}
        ledger.save()
        tasks = [(c, output / c.name, overwrite or c.name in ledger.stamps) for c in missing]
        problems = {case.name: case.problem for case in cases}
        try:
            with progress("Scans", len(tasks)) as advance:
                for index, error in workers.each(partial(_do, work.do), tasks):
                    name = missing[index].name
                    if error:
                        problems[name] = _explained(error)
                    else:
                        ledger.stamps[name] = stamps[name]
                    advance(None)
        finally:
            ledger.save()
    rows = [_row(case, problems[case.name], root, output) for case in cases]
    with staged(output, [table.NAME], overwrite=True) as stage:
        table.write_table(stage / table.NAME, rows)
    return Outcome(rows, len(stamps) - len(missing), output / table.NAME)


def _surveyed(
    work: Work, root: Path, output: Path, workers: Workers, progress: Progress
) -> list[Case]:
    places = places_under(root, output)
    found: list[list[Case]] = [[] for _ in places]
    with progress("Searching folders", len(places)) as advance:
        for index, cases in workers.each(
            partial(cases_in, root, work.needs, work.overrides), places
        ):
            if isinstance(cases, BaseException):
                cases = [
                    Case(str(folder_of(root, places[index]) / "scan"), problem=_explained(cases))
                ]
            found[index] = cases
            advance(None)
    if not any(found):
        raise InputError(f"There is no scan under {root}. inbore info shows what a folder holds.")
    return list(named_apart(sorted((c for some in found for c in some), key=lambda c: c.name)))


def _do(do: Callable[[Case, Path, bool], None], task: tuple[Case, Path, bool]) -> None:
    do(*task)


def _explained(error: BaseException) -> str:
    if isinstance(error, InboreError):
        return str(error)
    if type(error).__name__ in ("BrokenProcessPool", "KilledWorker"):
        return "Its worker died, perhaps for lack of memory. Try fewer --workers."
    return f"Unexpected {type(error).__name__}: {error}"


def _summary(folder: Path) -> dict[str, Any] | None:
    """Of a result that is whole."""
    try:
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        names = "report.html", *(f"{name}.nii.gz" for name in summary["maps"])
    except OSError, ValueError, KeyError, TypeError:
        return None
    return summary if all((folder / name).is_file() for name in names) else None


def _row(case: Case, problem: str, root: Path, output: Path) -> table.Row:
    summary = None if problem or case.unsuited else _summary(output / case.name)
    status = "done" if summary else "skipped" if case.unsuited else "failed"
    why = "" if summary else problem or case.unsuited or "Its worker wrote to another disk."
    row: table.Row = {
        "scan": case.name,
        "status": status,
        "problem": why,
        "description": case.description,
    }
    first = min(case.files, default=None)
    row |= {"first_file": first and os.path.relpath(first, root), "series": case.series}
    return row | (table.figures_of(summary) if summary else {})
