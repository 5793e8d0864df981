"""How a multispectral scan was acquired: its sidecar's keys, checked."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InputError, MissingParameterError

MOST_BINS = 32

PAPER_PROTOCOL: Mapping[str, Any] = {
    "MagneticFieldStrength": 1.5,
    "SpectralBinOffsets": (-1000.0, -200.0, 700.0, 1500.0),
    "ExcitationBandwidth": 5435.0,
    "RefocusingBandwidth": 2250.0,
    "RFProfile": "gaussian",
    "SlabGradient": 3.1,
    "SlabDirection": (1.0, 0.0, 0.0),
    "PixelBandwidth": 976.5625,
    "ReadoutDirection": (0.0, 1.0, 0.0),
    "Demodulation": "centre",
}
"""The paper does not state the demodulation, the directions' signs or the pulses' profile."""

KEYS = {
    "MagneticFieldStrength": ("field_strength", "T"),
    "SpectralBinOffsets": ("bin_offsets", "Hz"),
    "ExcitationBandwidth": ("excitation_bandwidth", "Hz"),
    "RefocusingBandwidth": ("refocusing_bandwidth", "Hz"),
    "RFProfile": ("rf_profile", ""),
    "SlabGradient": ("slab_gradient", "mT/m"),
    "SlabDirection": ("slab_direction", "RAS"),
    "SlabCentre": ("slab_centre", "RAS mm"),
    "PixelBandwidth": ("pixel_bandwidth", "Hz"),
    "ReadoutDirection": ("readout_direction", "RAS"),
    "Demodulation": ("demodulation", ""),
}
"""Each key's field and unit."""
WORDS = {"RFProfile": ("gaussian", "spin-echo"), "Demodulation": ("centre", "bin")}
# Wide enough for any scanner, and narrow enough to catch kHz or T/m.
_RANGES = {
    "MagneticFieldStrength": (0.02, 30),
    "ExcitationBandwidth": (100, 50_000),
    "RefocusingBandwidth": (100, 50_000),
    "SlabGradient": (0, 100),
    "PixelBandwidth": (20, 10_000),
    "SpectralBinOffsets": (-50_000, 50_000),
}
_VECTORS = ("SlabDirection", "SlabCentre", "ReadoutDirection")


@dataclass(frozen=True, kw_only=True)
class Protocol:
    field_strength: float
    """T, along RAS z."""
    bin_offsets: tuple[float, ...]
    """Hz."""
    excitation_bandwidth: float
    """Hz, full width at half maximum."""
    refocusing_bandwidth: float
    """Hz, full width at half maximum."""
    rf_profile: str
    slab_gradient: float
    """mT/m."""
    slab_direction: tuple[float, ...]
    """In RAS: where that gradient raises the frequency."""
    pixel_bandwidth: float
    """Hz a pixel."""
    readout_direction: tuple[float, ...]
    """In RAS: where a spin of higher frequency is displaced."""
    demodulation: str
    """The receiver stays at the "centre" frequency, or follows each "bin"."""
    slab_centre: tuple[float, ...] | None = None
    """RAS mm. None: the volume's centre."""

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> Protocol:
        """From a sidecar's keys. Others are passed over, unless they look like a slip."""
        check_spelling(keys)
        if lacking := [key for key in PAPER_PROTOCOL if keys.get(key) is None]:
            raise MissingParameterError(
                f"The multispectral protocol lacks {', '.join(lacking)}. Add to the sidecar, give "
                "--protocol FILE, or for the paper's scan --protocol dimms (Python: protocol=)."
            )
        given = {key: keys[key] for key in KEYS if keys.get(key) is not None}
        return cls(**{KEYS[key][0]: _checked(key, value) for key, value in given.items()})

    def as_keys(self) -> dict[str, Any]:
        values = {key: getattr(self, name) for key, (name, _) in KEYS.items()}
        return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}

    def weights(self, frequency: Reals | float) -> Reals:
        """The signal in each bin, on a new first axis, of spins at `frequency` Hz during the RF."""
        detuning = np.add.outer(np.negative(self.bin_offsets), frequency)

        def flipped(bandwidth: float) -> Reals:
            return np.asarray(np.sin(np.pi / 2 * 0.5 ** np.square(2 * detuning / bandwidth)))

        if self.rf_profile == "gaussian":
            return flipped(self.refocusing_bandwidth)
        return flipped(self.excitation_bandwidth) * flipped(self.refocusing_bandwidth) ** 2


def check_spelling(keys: Mapping[str, Any]) -> None:
    """A key much like one of ours is a slip, unless ours is there as well."""
    ours = {key.lower(): key for key in KEYS}
    for key in keys.keys() - KEYS.keys():
        for near in difflib.get_close_matches(str(key).lower(), ours, 1, 0.84):
            if ours[near] not in keys or near == str(key).lower():
                raise InputError(f"The protocol has the key {key!r}. Spell it {ours[near]}.")


def _checked(key: str, value: Any) -> Any:
    if key in WORDS:
        word = str(value).strip().lower().replace("center", "centre")
        if word not in WORDS[key]:
            raise InputError(f"{key} is {value!r}. Give {' or '.join(map(repr, WORDS[key]))}.")
        return word
    numbers, unit = _numbers(key, value), KEYS[key][1]
    least, most = _RANGES.get(key, (-inf, inf))
    if not all(least <= number <= most for number in numbers):
        raise InputError(f"{key} is {value!r}. Give it in {unit}, from {least} to {most}.")
    if key == "SpectralBinOffsets":
        if not 0 < len(set(numbers)) == len(numbers) <= MOST_BINS or 0 < np.ptp(numbers) < 50:
            raise InputError(f"{key} is {value!r}. Give up to {MOST_BINS} distinct offsets, in Hz.")
        return numbers
    if key in _VECTORS:
        if len(numbers) != 3 or (key != "SlabCentre" and not any(numbers)):
            raise InputError(f"{key} is {value!r}. Give [R, A, S], as in [0, 1, 0].")
        return numbers
    if len(numbers) != 1:
        raise InputError(f"{key} is {value!r}. Give one number, in {unit}.")
    return numbers[0]


def _numbers(key: str, value: Any) -> tuple[float, ...]:
    try:
        # By way of text, so that "3.1" is a number and true is not.
        items = [float(str(item)) for item in np.atleast_1d(np.array(value, dtype=object))]
        return tuple(np.asarray_chkfinite(items).tolist())
    except ValueError:
        raise InputError(
            f"{key} is {value!r}. Write bare numbers with a decimal point, in {KEYS[key][1]}."
        ) from None
