from .batch import estimate
from .dose import Dose
from .frame_maps import Blanked, Flag, Frame, FrameMaps, Peak
from .options import Options
from .patch import Status
from .result import Curve, HotSpot, Scan, Thermometry
from .thermometer import Thermometer
from .tuning import Tuning, tune

__all__ = [
    "Blanked",
    "Curve",
    "Dose",
    "Flag",
    "Frame",
    "FrameMaps",
    "HotSpot",
    "Options",
    "Peak",
    "Scan",
    "Status",
    "Thermometer",
    "Thermometry",
    "Tuning",
    "estimate",
    "tune",
]
