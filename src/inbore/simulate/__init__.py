"""Phantoms and treatments whose truth is known."""

from inbore.simulate.chemical_shift import Phantom, csi
from inbore.simulate.focused_ultrasound import HeatedScan, hifu

__all__ = ["HeatedScan", "Phantom", "csi", "hifu"]
