from .batch import estimate
from .frame_maps import Blanked, FrameMaps
from .options import Options
from .result import HotSpot, Thermometry
from .thermometer import Thermometer
from .tuning import Tuning, tune

__all__ = [
    "Blanked",
    "FrameMaps",
    "HotSpot",
    "Options",
    "Thermometer",
    "Thermometry",
    "Tuning",
    "estimate",
    "tune",
]
