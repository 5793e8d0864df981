"""`inbore convert`."""

import re
from typing import Annotated

import typer

import inbore
from inbore.cli.reading import Reading, reads_scans
from inbore.cli.shared import Output, Overwrite
from inbore.errors import InputError
from inbore.io.text import printable


@reads_scans
def convert(
    reading: Reading,
    output: Output,
    overwrite: Overwrite = False,
    subject: Annotated[str, typer.Option(help="The label after sub- in the names.")] = "01",
) -> None:
    """Write each scan as BIDS-named NIfTI with sidecars, with the phase in radians."""
    from inbore.io.folder import check_destination, staged
    from inbore.io.nifti.bids import series_patterns

    if not re.fullmatch("[A-Za-z0-9]+", subject):
        raise InputError(f"--subject takes letters and digits alone, not {subject!r}.")
    patterns: list[str] = []
    inputs: list[str] = []
    lines, problems = [], []
    with staged(output, patterns, overwrite, inputs) as stage:
        for index, scan in enumerate(inbore.io.survey(**reading.keywords()), 1):
            if scan.aside:
                lines.append(f"{scan.name}: passed over, as {scan.aside}.")
            elif scan.series is None:
                problems.append(f"{scan.name}: {scan.problem}")
            else:
                # Never a file's own name, which may be the patient's.
                number = re.fullmatch(r"(\d{1,9})(?:/(\d+))?", scan.name)
                label = f"series{number[1]}" if number else f"scan{index}"
                name = f"sub-{subject}_acq-{label}" + (
                    f"_run-{number[2]}" if number and number[2] else ""
                )
                patterns += series_patterns(name)
                inputs += inbore.io.source_files(scan.series.source)
                check_destination(output, series_patterns(name), overwrite, inputs)
                suffix = "_MEGRE" if scan.series.data.shape[4] > 1 else "_T2starw"
                inbore.io.write_series(scan.series, stage, name, suffix)
                lines += [f"{scan.name}: wrote {output / name}_*"]
                lines += [f"{scan.name}: {note}" for note in scan.series.notes]
                if not scan.series.has_phase:
                    lines.append(f"{scan.name}: no phase, since {scan.series.why_no_phase}")
        if not patterns:
            raise InputError("\n".join(problems or [*lines, "Name one with --series."]))
    typer.echo("\n".join(map(printable, lines)))
    if problems:
        raise InputError("\n".join(["Some scans were not converted.", *problems]))
