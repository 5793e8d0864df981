"""`inbore convert`."""

import re
from typing import Annotated

import typer

import inbore
from inbore.cli.reading import Reading, reads_scans
from inbore.cli.shared import Output, Overwrite
from inbore.errors import InputError
from inbore.io.text import printable

_ONE_ECHO, _ECHOES = "_T2starw", "_MEGRE"


@reads_scans
def convert(
    reading: Reading,
    output: Output,
    overwrite: Overwrite = False,
    subject: Annotated[str, typer.Option(help="The label after sub- in the names.")] = "01",
) -> None:
    """Write each scan as BIDS-named NIfTI with sidecars, with the phase in radians."""
    from inbore.io.folder import check_destination, staged
    from inbore.io.inputs import list_files
    from inbore.io.nifti.bids import series_files

    if not re.fullmatch("[A-Za-z0-9]+", subject):
        raise InputError(f"--subject takes letters and digits alone, not {subject!r}.")
    keywords = reading.keywords()
    named = *keywords["inputs"], reading.magnitude, reading.phase
    inputs = list_files(path for path in named if path)
    patterns: list[re.Pattern[str]] = []
    lines, problems = [], []
    with staged(output, patterns, overwrite, inputs) as stage:
        for scan in inbore.io.survey(**keywords):
            if scan.aside:
                lines.append(f"{scan.name}: passed over, as {scan.aside}.")
            elif scan.series is None:
                problems.append(f"{scan.name}: {scan.problem}")
            else:
                name = f"sub-{subject}_acq-{scan.label}"
                patterns.append(series_files(name, _ONE_ECHO, _ECHOES))
                check_destination(output, patterns[-1:], overwrite, inputs)
                suffix = _ECHOES if scan.series.data.shape[4] > 1 else _ONE_ECHO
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
