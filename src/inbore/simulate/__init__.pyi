from .biopsy_scan import BiopsyScan, PlacedMarker, biopsy
from .chemical_shift import Phantom, csi
from .focused_ultrasound import HeatedScan, hifu

__all__ = ["BiopsyScan", "HeatedScan", "Phantom", "PlacedMarker", "biopsy", "csi", "hifu"]
