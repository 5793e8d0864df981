"""The maps that can be written as DICOM."""

from typing import NamedTuple


class Quantity(NamedTuple):
    description: str
    unit: tuple[str, str]
    """Its UCUM code, and that in words."""
    step: float
    """What a stored 1 stands for, unless the map's range needs more."""
    series: int
    """Added to the scan's own number: after every scanner's, and still telling whose it is."""
    factor: float = 1.0
    """From the result's own unit."""
    cap: float | None = None
    """Greater values are stored as this, where a coarser step would hide those that matter."""


_CELSIUS = "Cel", "degree Celsius"
_ARBITRARY = "[arb'U]", "arbitrary unit"
QUANTITIES = {
    "temperature_change": Quantity("Temperature change", _CELSIUS, 0.01, 900_000),
    "water": Quantity("Water", _ARBITRARY, 1e-4, 910_000),
    "fat": Quantity("Fat", _ARBITRARY, 1e-4, 920_000),
    "fat_fraction": Quantity("Fat fraction", ("%", "percent"), 0.01, 930_000, 100),
    "field_map": Quantity("Field map", ("Hz", "hertz"), 0.01, 940_000),
    "r2star": Quantity("R2*", ("/s", "per second"), 0.01, 950_000),
    "uncertainty": Quantity("Temperature uncertainty", _CELSIUS, 0.01, 960_000),
    "peak_temperature": Quantity("Peak temperature", _CELSIUS, 0.01, 970_000),
    "dose_cem43": Quantity("Thermal dose, CEM43", ("min", "minute"), 0.1, 980_000, cap=3000),
}
