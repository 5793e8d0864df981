"""`inbore simulate biopsy`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import inbore
from inbore.cli.shared import Output, Overwrite, protocol_keys
from inbore.cli.simulate.writing import Format, Layout, Seed, layout_of, write_scene


# fmt: off
def biopsy(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    anatomy: Annotated[Literal["breast", "site", "gel"], Option(
        help="A whole breast, 48 voxels of one round the site, or plain gel.")] = "breast",
    air: Annotated[Literal["none", "adjacent", "surrounding", "floating"], Option(
        help="How a cavity lies to the first marker.")] = "adjacent",
    markers: Annotated[int, Option(help="Titanium rods and hourglasses; 0 for none.")] = 1,
    size: Annotated[int | None, Option(
        help="Voxels across, of 0.82 mm. [default: 256 for a breast, else 48]")] = None,
    slices: Annotated[int, Option(help="Slices, 2 mm apart.")] = 14,
    snr: Annotated[float, Option(help="Tissue at the site, over one real channel's noise.")] = 12.0,
    protocol: Annotated[Path | None, Option(
        metavar="FILE", help="Protocol keys to change, as JSON. [default: the paper's]")] = None,
    seed: Seed = 0,
) -> None:
    # fmt: on
    """A multispectral scan after a breast biopsy: markers, a cavity, bubbles and a needle track."""
    layout, keys = layout_of(file_format, vendor, None), protocol_keys(protocol)

    def simulated() -> inbore.simulate.BiopsyScan:
        return inbore.simulate.biopsy(
            anatomy=anatomy, air=air, markers=markers, size=size, slices=slices, snr=snr,
            protocol=keys, seed=seed,
        )

    # DICOM has no tags for most of the protocol.
    texts = {"truth.json": "truth"} | ({"protocol.json": "series.protocol"} if layout else {})
    write_scene("biopsy", simulated, [], output, overwrite, layout, texts)
    typer.echo(f"Wrote the scan, and {' and '.join(texts)}, to {output}")
