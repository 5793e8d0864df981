from .batch import estimate
from .options import Options
from .result import FrameMaps, HotSpot, Thermometry
from .thermometer import Thermometer
from .tuning import Tuning, tune

__all__ = [
    "FrameMaps",
    "HotSpot",
    "Options",
    "Thermometer",
    "Thermometry",
    "Tuning",
    "estimate",
    "tune",
]
