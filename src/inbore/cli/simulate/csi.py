"""`inbore simulate csi`."""

from typing import Annotated

import typer
from typer import Option

import inbore
from inbore.cli.shared import Output, Overwrite
from inbore.cli.simulate.writing import Format, Layout, Seed, layout_of, write_scene


def csi(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    snr: Annotated[
        float, Option(help="Pure water at an echo time of 0, over the noise of one real channel.")
    ] = 20.0,
    radial_shift_ppm: Annotated[float, Option(help="Shift at the image's corners, ppm.")] = 1.7,
    uniform_shift_ppm: Annotated[float, Option(help="Shift everywhere, ppm.")] = 0.0,
    water_fraction: Annotated[float, Option(help="Of the mixed discs' protons, 0 to 1.")] = 0.8,
    water_t1_ms: Annotated[float, Option(help="T1 of water, ms.")] = 500.0,
    phase_sign: Annotated[
        int | None,
        Option(help="+1 if fat's phase falls behind water's. [default: the vendor's, else -1]"),
    ] = None,
    seed: Seed = 0,
) -> None:
    """The fat-water paper's phantom: discs of fat, and of fat with water, in water. 16 echoes."""
    layout = layout_of(file_format, vendor, phase_sign)

    def simulated() -> inbore.simulate.Phantom:
        return inbore.simulate.csi(
            snr=snr,
            radial_shift=radial_shift_ppm,
            uniform_shift=uniform_shift_ppm,
            water_fraction=water_fraction,
            water_t1=water_t1_ms / 1000,
            phase_sign=-1 if phase_sign is None else phase_sign,
            seed=seed,
        )

    write_scene(
        "csi", simulated, ["labels", "fat_fraction", "field_map"], output, overwrite, layout
    )
    typer.echo(f"Wrote 16 echoes, and their truth, to {output}")
