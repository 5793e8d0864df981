"""What the headers or sidecars of a scan say, in BIDS keys and units."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inbore.errors import InputError
from inbore.physics import HERTZ_PER_TESLA
from inbore.series import LONGEST_ECHO_TIME, SHORTEST_ECHO_TIME

Found = tuple[Any, str]
"""A value, or None, and its origin."""
UNKNOWN: Found = (None, "")

VENDOR_SIGNS = {"Siemens": 1, "Philips": 1, "GE": -1}
_VENDORS = {"siemens": "Siemens", "philips": "Philips", "ge": "GE", "gems": "GE", "gehc": "GE"}


def vendor_of(manufacturer: object) -> str | None:
    words = re.findall("[a-z]+", str(manufacturer).lower())
    vendors = {_VENDORS[word] for word in words if word in _VENDORS}
    return vendors.pop() if len(vendors) == 1 else None


def check_echo_time(seconds: float, file: str, unit: str) -> None:
    """`unit` is the file's own: "s" or "ms"."""
    if not SHORTEST_ECHO_TIME <= seconds <= LONGEST_ECHO_TIME:
        stated = seconds * (1000 if unit == "ms" else 1)
        raise InputError(
            f"{file} gives an echo time of {stated:g}, which is implausible in "
            f"{'milliseconds' if unit == 'ms' else 'seconds'}, its format's unit. Correct it, or "
            "give --te-ms (Python: echo_times=[...], in seconds)."
        )


@dataclass(frozen=True)
class Headers:
    kind: str
    """As a value's origin: "sidecar" or "DICOM"."""
    by_file: Mapping[str, Mapping[str, Any]]

    @property
    def protocol(self) -> dict[str, Any]:
        """All the keys, with the first file's values."""
        return {key: v for keys in reversed(list(self.by_file.values())) for key, v in keys.items()}

    @property
    def vendor(self) -> str | None:
        return vendor_of([keys.get("Manufacturer") for keys in self.by_file.values()])

    def numbers(self, key: str) -> list[float] | None:
        """The numbers under `key`, on which every file that has it must agree."""
        found = {
            file: self._as_numbers(keys[key], key, file)
            for file, keys in self.by_file.items()
            if keys.get(key) is not None
        }
        first = next(iter(found), None)
        if first is None:
            return None
        for file, values in found.items():
            if len(values) != len(found[first]) or not np.allclose(values, found[first], 1e-4, 0):
                raise InputError(
                    f"The {self.kind}s of {first} and {file} disagree on {key}: "
                    f"{self.by_file[first][key]} and {self.by_file[file][key]}. Correct one of "
                    "them, or check that the images belong to one scan."
                )
        return found[first]

    def stated(self, key: str) -> Found:
        return self.numbers(key), f"{self.kind}: {key}"

    def echo_times(self) -> Found:
        found = self.stated("EchoTime")
        for time in found[0] or ():
            check_echo_time(time, f"The {self.kind} of {next(iter(self.by_file))}", "s")
        return found

    def field_strength(self) -> Found:
        """From the frequency if possible: a nominal 3 T is 2.89 T on some scanners."""
        nominal, frequency = self.numbers("MagneticFieldStrength"), self.numbers("ImagingFrequency")
        if not frequency:
            return self.stated("MagneticFieldStrength")
        exact = frequency[0] * 1e6 / HERTZ_PER_TESLA
        if nominal and not np.isclose(exact, nominal[0], rtol=0.1):
            raise InputError(
                f"In the {self.kind} of {next(iter(self.by_file))}, ImagingFrequency "
                f"({frequency[0]:g} MHz) and MagneticFieldStrength ({nominal[0]:g} T) disagree for "
                "protons. Give --field-strength."
            )
        return exact, f"{self.kind}: ImagingFrequency"

    def phase_sign(self) -> Found:
        if self.numbers("PhaseSign"):
            return self.stated("PhaseSign")
        vendor = self.vendor
        return (VENDOR_SIGNS[vendor], f"vendor's convention: {vendor}") if vendor else UNKNOWN

    def _as_numbers(self, value: Any, key: str, file: str) -> list[float]:
        try:
            # By way of text, so that "0.02" is a number and true is not.
            items = [float(str(item)) for item in (value if isinstance(value, list) else [value])]
            return [float(item) for item in np.asarray_chkfinite(items)]
        except ValueError:
            raise InputError(
                f"{key} is {value!r} in the {self.kind} of {file}. Write a bare number with a "
                "decimal point, in seconds or tesla."
            ) from None
