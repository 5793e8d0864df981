from . import errors, fatwater, io, marker, physics, simulate, thermometry
from .errors import InboreError
from .io import read, read_mask, read_treatment
from .output import write
from .regions import VoxelBall, WorldBall
from .series import Recording, Series

__all__ = [
    "InboreError",
    "Recording",
    "Series",
    "VoxelBall",
    "WorldBall",
    "errors",
    "fatwater",
    "io",
    "marker",
    "physics",
    "read",
    "read_mask",
    "read_treatment",
    "simulate",
    "thermometry",
    "write",
]
