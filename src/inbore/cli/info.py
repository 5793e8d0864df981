"""`inbore info`."""

import json
from typing import Annotated, Any

import typer

from inbore.cli.reading import Reading, reads_scans
from inbore.io.text import printable


@reads_scans
def info(
    reading: Reading,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Show each scan, where its phase scale and sign come from, and what each job still lacks."""
    from inbore.io.reader import overview
    from inbore.report.inventory import described

    surveyed, treatments = overview(**reading.keywords())
    scans = [described(found) for found in surveyed]
    if as_json:
        typer.echo(json.dumps({"scans": scans, "treatments": treatments}, indent=2))
    else:
        _print_table(scans)
        for names in treatments:
            typer.echo(printable(f"Scans {', '.join(names)} form one treatment, in that order."))
    if all(scan["problem"] for scan in scans):
        raise typer.Exit(1)


def _print_table(scans: list[dict[str, Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from inbore.report.inventory import HEADINGS, remarks, row

    columns = (Column(heading, overflow="fold") for heading in HEADINGS)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, leading=1)
    for scan in scans:
        table.add_row(*(Text("\n".join(map(printable, lines))) for lines in row(scan)))
    console = Console(highlight=False)
    # In a log, wide enough that no cell wraps.
    (console if console.is_terminal else Console(width=240)).print(table)
    for scan in scans:
        for remark in remarks(scan):
            typer.echo(printable(f"{scan['name']}: {remark}"))
