from .implant import Implant
from .location import locate
from .options import Options
from .protocol import PAPER_PROTOCOL, Protocol
from .result import HidingPlace, Location, Marker

__all__ = [
    "PAPER_PROTOCOL",
    "HidingPlace",
    "Implant",
    "Location",
    "Marker",
    "Options",
    "Protocol",
    "locate",
]
