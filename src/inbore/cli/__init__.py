"""The `inbore` command. Each command imports its machinery when run, so that help is quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from inbore.cli import (
    batch,
    convert,
    demo,
    fatwater,
    info,
    marker,
    monitor,
    replay,
    simulate,
    thermometry,
)
from inbore.cli.defaults import WithDefaults
from inbore.errors import InboreError
from inbore.io.text import printable

app = typer.Typer(
    cls=WithDefaults,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(thermometry.thermometry)
app.command()(fatwater.fatwater)
app.command()(marker.marker)
app.command()(monitor.monitor)
app.command()(replay.replay)
app.add_typer(batch.app, name="batch")
app.command()(info.info)
app.command()(convert.convert)
app.command()(demo.demo)
app.add_typer(simulate.app, name="simulate")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"inbore {version('inbore')}")
        raise typer.Exit


@app.callback()
def _toolkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Tools for MRI-guided interventions. Research software, not a medical device."""


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="inbore")
    except InboreError as error:
        typer.echo("\n".join(map(printable, f"Error: {error}".splitlines())), err=True)
        sys.exit(1)


def program() -> None:
    """`main` in a process of its own, whose many imports the collector would search in vain."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    main()
