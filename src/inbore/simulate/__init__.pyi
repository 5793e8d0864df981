from .biopsy_scan import BiopsyScan, PlacedMarker, biopsy
from .chemical_shift import Phantom, csi
from .focused_ultrasound import hifu
from .liver_ablation import liver
from .moving_table import table
from .prostate_ablation import prostate
from .treatment import HeatedScan

__all__ = [
    "BiopsyScan",
    "HeatedScan",
    "Phantom",
    "PlacedMarker",
    "biopsy",
    "csi",
    "hifu",
    "liver",
    "prostate",
    "table",
]
