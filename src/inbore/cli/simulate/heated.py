"""`inbore simulate hifu`, `liver`, `prostate` and `table`."""

import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import inbore
from inbore.cli.shared import Output, Overwrite
from inbore.cli.simulate.writing import Format, Layout, Seed, layout_of, write_scene
from inbore.io.vendors import Vendor

Coils = Annotated[int, Option(help="Receive coils. In DICOM, only Siemens holds more than 1.")]
Frames = Annotated[int, Option(help="Time points.")]
Baseline = Annotated[int, Option(help="Unheated frames at the start.")]
Interval = Annotated[float, Option(help="Time between frames, s.")]
Peak = Annotated[float, Option(help="Greatest rise, degrees C.")]
Drift = Annotated[float, Option(help="Field drift by the last frame, ppm.")]
Snr = Annotated[
    float, Option(help="Median root sum of squares of the coils, over one real channel's noise.")
]
EchoTime = Annotated[float, Option(help="Echo time, ms.")]
Field = Annotated[float, Option(help="Main field, T.")]
Sign = Annotated[
    int | None,
    Option(help="+1 if heating lowers the phase, else -1. [default: the vendor's, else +1]"),
]


# fmt: off
def hifu(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    size: Annotated[int, Option(help="Voxels across the 160 mm field of view.")] = 128,
    slices: Annotated[int, Option(help="Slices, 3 mm apart.")] = 1,
    frames: Frames = 30,
    frame_interval: Interval = 2.0,
    peak: Peak = 25.0,
    drift_ppm: Drift = 0.03,
    snr: Annotated[float, Option(help="Magnitude over the noise of one real channel.")] = 40.0,
    te_ms: EchoTime = 16.0,
    field_strength: Field = 3.0,
    phase_sign: Sign = None,
    seed: Seed = 0,
) -> None:
    """A gel that focused ultrasound heats, and that then cools, while the field drifts."""
    scene = partial(
        inbore.simulate.hifu, size=size, slices=slices, frames=frames,
        frame_interval=frame_interval, peak=peak, drift=drift_ppm, snr=snr, echo_time=te_ms / 1000,
        field_strength=field_strength, seed=seed,
    )
    _write("hifu", scene, output, overwrite, file_format, vendor, phase_sign)


def liver(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    size: Annotated[int, Option(help="Voxels across the 300 mm field of view.")] = 128,
    slices: Annotated[int, Option(help="Slices, 5 mm apart.")] = 1,
    coils: Coils = 4,
    frames: Frames = 80,
    baseline_frames: Baseline = 20,
    frame_interval: Interval = 1.0,
    peak: Peak = 45.0,
    breath: Annotated[float, Option(help="Shift at the baseline's deepest breath, mm.")] = 12.0,
    deeper: Annotated[float, Option(
        help="How much further the deepest later breath goes, as a share: 0.2 is 20%.")] = 0.2,
    deformation_voxels: Annotated[float, Option(
        help="Greatest smooth departure from that shift, voxels.")] = 0.0,
    local_field_ppm: Annotated[float, Option(
        help="Field change at the dome at the baseline's deepest breath, ppm.")] = 0.05,
    drift_ppm: Drift = 0.05,
    void: Annotated[bool, Option(
        "--void", help="Tissue that passes 75 degrees C loses its signal.")] = False,
    snr: Snr = 25.0,
    te_ms: EchoTime = 20.0,
    field_strength: Field = 3.0,
    phase_sign: Sign = None,
    seed: Seed = 0,
) -> None:
    """An ablation under the dome of a liver that moves with the breath."""
    scene = partial(
        inbore.simulate.liver, size=size, slices=slices, coils=coils, frames=frames,
        baseline_frames=baseline_frames, frame_interval=frame_interval, peak=peak, breath=breath,
        deeper=deeper, deformation=deformation_voxels, local_field=local_field_ppm, drift=drift_ppm,
        void=void, snr=snr, echo_time=te_ms / 1000, field_strength=field_strength, seed=seed,
    )
    _write("liver", scene, output, overwrite, file_format, vendor, phase_sign, moves=True)


def prostate(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    size: Annotated[int, Option(help="Voxels across the 180 mm field of view.")] = 128,
    slices: Annotated[int, Option(help="Slices, 4 mm apart.")] = 1,
    coils: Coils = 2,
    echoes: Annotated[int, Option(help="Echoes in each frame.")] = 8,
    frames: Frames = 40,
    baseline_frames: Baseline = 5,
    frame_interval: Interval = 4.0,
    peak: Peak = 30.0,
    warming: Annotated[float, Option(
        help="Even warming of everything by the last frame, besides, degrees C.")] = 0.0,
    drift_ppm: Drift = 0.05,
    snr: Snr = 40.0,
    te_ms: Annotated[float, Option(help="First echo time, ms.")] = 2.4,
    echo_spacing_ms: Annotated[float, Option(help="Time between echoes, ms.")] = 1.6,
    field_strength: Field = 3.0,
    phase_sign: Sign = None,
    seed: Seed = 0,
) -> None:
    """A prostate in fat, heated from the urethra. Several echoes."""
    scene = partial(
        inbore.simulate.prostate, size=size, slices=slices, coils=coils, echoes=echoes,
        frames=frames, baseline_frames=baseline_frames, frame_interval=frame_interval, peak=peak,
        warming=warming, drift=drift_ppm, snr=snr, echo_time=te_ms / 1000,
        echo_spacing=echo_spacing_ms / 1000, field_strength=field_strength, seed=seed,
    )
    _write("prostate", scene, output, overwrite, file_format, vendor, phase_sign, ["fat_fraction"])


def table(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    size: Annotated[int, Option(help="Voxels across the 256 mm field of view.")] = 128,
    slices: Annotated[int, Option(help="Slices, 3 mm apart.")] = 1,
    coils: Coils = 1,
    frames: Frames = 160,
    baseline_frames: Baseline = 5,
    frame_interval: Interval = 0.366,
    peak: Peak = 20.0,
    travel: Annotated[float, Option(help="How far the table goes in and out, mm.")] = 75.0,
    drift_ppm: Drift = 0.0,
    snr: Snr = 40.0,
    te_ms: EchoTime = 16.2,
    field_strength: Field = 3.0,
    phase_sign: Sign = None,
    seed: Seed = 0,
) -> None:
    """The thermometry paper's gel, heated for 50 s on a table that moves in and out."""
    scene = partial(
        inbore.simulate.table, size=size, slices=slices, coils=coils, frames=frames,
        baseline_frames=baseline_frames, frame_interval=frame_interval, peak=peak, travel=travel,
        drift=drift_ppm, snr=snr, echo_time=te_ms / 1000, field_strength=field_strength, seed=seed,
    )
    _write("table", scene, output, overwrite, file_format, vendor, phase_sign, moves=True)
# fmt: on


def _write(
    name: str,
    scene: Callable[..., inbore.simulate.HeatedScan],
    output: Path,
    overwrite: bool,
    file_format: str | None,
    vendor: Vendor | None,
    phase_sign: int | None,
    further_maps: Sequence[str] = (),
    moves: bool = False,
) -> None:
    scan = write_scene(
        name,
        partial(scene, phase_sign=1 if phase_sign is None else phase_sign),
        ["temperature_change", "dose_cem43", *further_maps],
        output,
        overwrite,
        layout_of(file_format, vendor, phase_sign),
        {"true_displacement_mm.json": "displacement_mm"} if moves else {},
    )
    maps = f"{output if output.name not in ('', '..') else output.resolve()}-maps"
    words = ["thermometry", output, "-o", maps, "--baseline-frames", scan.baseline_frames]
    quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
    typer.echo(f"Wrote {scan.series.frame_count} frames, and their truth, to {output}. Next:")
    typer.echo(f"inbore {quoted(map(str, words))}")
