from . import errors, io, physics, simulate, thermometry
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
    "io",
    "physics",
    "read",
    "read_mask",
    "simulate",
    "thermometry",
    "write",
]
