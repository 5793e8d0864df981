"""`inbore simulate`."""

import typer

from inbore.cli.simulate import biopsy, csi, heated

app = typer.Typer(no_args_is_help=True, help="Write a simulated scan, with its truth.")
for scene in (heated.hifu, heated.liver, heated.prostate, heated.table, csi.csi, biopsy.biopsy):
    app.command()(scene)
