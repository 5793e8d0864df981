"""What every job's summary.json begins with."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from inbore.arrays import Reals
from inbore.fatwater import FatWater
from inbore.marker import Location
from inbore.thermometry import Thermometry

FORMAT_VERSION = 1


def heading(
    job: str, result: Thermometry | FatWater | Location, shape: Sequence[int], times: Reals | None
) -> dict[str, Any]:
    return {
        "job": job,
        "format_version": FORMAT_VERSION,
        "inbore_version": version("inbore"),
        "shape": list(shape),
        "parameters": {name: asdict(parameter) for name, parameter in result.parameters.items()},
        "frame_times_s": None if times is None else times.tolist(),
        "notes": list(result.notes),
    }
