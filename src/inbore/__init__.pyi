from . import errors, fatwater, io, marker, physics, simulate, thermometry
from .errors import InboreError
from .io import read, read_mask
from .output import write
from .regions import VoxelBall, WorldBall
from .series import Series

__all__ = [
    "InboreError",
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
    "simulate",
    "thermometry",
    "write",
]
