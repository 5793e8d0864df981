"""Phantoms and treatments whose truth is known."""

from inbore.simulate.focused_ultrasound import HeatedScan, hifu

__all__ = ["HeatedScan", "hifu"]
