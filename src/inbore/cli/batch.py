"""`inbore batch`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import inbore
from inbore.cli.fatwater import FatWaterOptions
from inbore.cli.groups import OptionGroup, with_groups
from inbore.cli.marker import MarkerOptions
from inbore.cli.progress import progress
from inbore.cli.reading import Arrays, Stated
from inbore.cli.shared import Dicom, Output
from inbore.cli.thermometry_options import ThermometryOptions
from inbore.errors import InputError
from inbore.io.text import printable

if TYPE_CHECKING:
    from inbore.io.jobs import Job
    from inbore.study.cases import Case

app = typer.Typer(
    help="Run a job on every scan under a folder, and write one table of results.",
    no_args_is_help=True,
    subcommand_metavar="JOB ROOT -o DIR",
)

_MOST_LISTED = 10
_JobOptions = ThermometryOptions | FatWaterOptions | MarkerOptions


# fmt: off
@dataclass(frozen=True)
class Study(OptionGroup):
    root: Annotated[Path, Argument(metavar="ROOT", help="It is searched to any depth.")]
    output: Output
    overwrite: Annotated[bool, Option(
        "--overwrite", help="Do every scan anew. [default: only those that lack a result]")] = False
    workers: Annotated[int | None, Option(
        min=1, help="Local processes. [default: one for each core]")] = None
    scheduler: Annotated[str | None, Option(
        metavar="ADDRESS",
        help="A Dask scheduler, whose workers see the same paths. [default: local processes]"
    )] = None
# fmt: on


@dataclass(frozen=True)
class _Given(Stated, Arrays):
    """What is said of every scan."""


@app.command()
@with_groups
def thermometry(
    study: Study, dicom: Dicom = False, *, given: _Given, options: ThermometryOptions
) -> None:
    """Map temperature and dose in each scan."""
    inbore.thermometry.Options.of(**options.keywords(None))
    do = partial(_map_heat, given.keywords(), options, dicom)
    _run("thermometry", study, do, given, options, dicom=dicom)


@app.command()
@with_groups
def fatwater(
    study: Study, dicom: Dicom = False, *, given: _Given, options: FatWaterOptions
) -> None:
    """Separate fat from water in each scan."""
    inbore.fatwater.Options.of(**options.keywords(None))
    do = partial(_separate, given.keywords(), options, dicom)
    _run("fatwater", study, do, given, options, dicom=dicom)


@app.command()
@with_groups
def marker(study: Study, *, given: _Given, options: MarkerOptions) -> None:
    """Find the metal marker in each scan."""
    inbore.marker.Options.of(**options.keywords())
    do = partial(_locate, given.keywords() | {"bins": options.bins()}, options.keywords())
    _run("marker", study, do, given, options, bins=options.bins())


def _map_heat(
    reading: dict[str, Any],
    options: ThermometryOptions,
    dicom: bool,
    case: Case,
    folder: Path,
    overwrite: bool,
) -> None:
    from inbore.io.folder import nearest_existing

    scans = inbore.read_treatment(case.files, series=case.series, **reading)
    keywords = options.keywords(scans[0].frame(0))
    heat = inbore.thermometry.estimate(scans, keep_maps=nearest_existing(folder), **keywords)
    inbore.write(heat, folder, overwrite=overwrite, dicom=dicom)


def _separate(
    reading: dict[str, Any],
    options: FatWaterOptions,
    dicom: bool,
    case: Case,
    folder: Path,
    overwrite: bool,
) -> None:
    series = inbore.read(case.files, series=case.series, job="fatwater", **reading)
    tissue = inbore.fatwater.separate(series, **options.keywords(series))
    inbore.write(tissue, folder, overwrite=overwrite, dicom=dicom)


def _locate(
    reading: dict[str, Any], options: dict[str, Any], case: Case, folder: Path, overwrite: bool
) -> None:
    series = inbore.read(case.files, series=case.series, job="marker", **reading)
    inbore.write(inbore.marker.locate(series, **options), folder, overwrite=overwrite)


def _run(
    job: Job,
    study: Study,
    do: Callable[[Case, Path, bool], None],
    given: _Given,
    options: _JobOptions,
    dicom: bool = False,
    bins: int = 0,
) -> None:
    from inbore.io.overrides import Overrides
    from inbore.study.run import Work, run_study
    from inbore.study.workers import Workers

    settings = {"job": job, "dicom": dicom} | given.given() | options.given()
    # A protocol that the user gives makes any scan a multispectral one.
    needs = None if bins else job
    work = Work(do, needs, Overrides(**given.keywords(), bins=bins), settings, options.files)
    workers = Workers(study.scheduler, study.workers)
    outcome = run_study(work, study.root, study.output, study.overwrite, workers, progress)

    counts = Counter(row["status"] for row in outcome.rows)
    typer.echo(
        f"{counts['done'] - outcome.done_before} done now, {outcome.done_before} done before, "
        f"{counts['failed']} failed, and {counts['skipped']} do not suit the job."
    )
    typer.echo(f"Table: {outcome.table}")
    if counts["failed"] or not counts["done"]:
        bad = [
            r for r in outcome.rows if r["status"] == ("failed" if counts["failed"] else "skipped")
        ]
        lines = [printable(f"{row['scan']}: {row['problem']}") for row in bad[:_MOST_LISTED]]
        raise InputError("\n".join([f"{len(bad)} scans have no result.", *lines]))
