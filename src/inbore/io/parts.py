"""Joins the stored parts of a scan into complex images, in place."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Complexes, Integers, Reals
from inbore.errors import InputError, MissingParameterError
from inbore.io.labels import FILTERED, Part, hints_at_filtering, not_raw
from inbore.io.limits import check_size
from inbore.io.phase_checks import flatness, inverted_slices
from inbore.io.phase_scale import PhaseScale, phase_scale
from inbore.numerics.threads import parallel_map

_CHUNK = 2**15
"""Voxels, whose temporary arrays stay in the cache."""
_WORTH_THREADS = 2**21
_FLAT_ENOUGH_FOR_SWI, _SUSPICIOUSLY_FLAT = 0.5, 0.9


def allocate(shape: tuple[int, ...], name: object) -> Complexes:
    check_size(shape, name)
    try:
        return np.zeros(shape, np.complex64, order="F")
    except MemoryError:
        raise InputError(f"{name} does not fit in memory. Give fewer files at a time.") from None


def slot(data: Complexes, part: Part) -> NDArray[Any]:
    """Where a part waits for `Joiner.join`."""
    return data if part == "complex" else data.imag if part in ("phase", "imag") else data.real


def is_signed(values: Reals) -> bool:
    """Interpolation can undershoot zero a little; phase, real and imaginary do so by far more."""
    with np.errstate(invalid="ignore"):
        floor = -0.25 * np.fmax.reduce(values, axis=None)
        return bool(np.count_nonzero(values < floor) > 0.01 * values.size)


@dataclass
class Joiner:
    """It decides on the first images that it is given, and treats later ones alike."""

    parts: tuple[Part, ...]
    magnitude_file: str
    description: str
    vendor: str | None = None
    stated: PhaseScale | None = None
    """By the header."""
    given: float | None = None
    """By the user, rad per stored unit."""
    why_no_phase: str | None = None
    scale: PhaseScale | None = None
    notes: list[str] = field(default_factory=list)
    _inverted: Integers | None = None

    def join(self, data: Complexes) -> None:
        """`data` is (x, y, z, time, echo, coil) from `allocate`, with each part in its `slot`."""
        undecided = self._inverted is None
        chunks = _chunks(data)
        if "phase" in self.parts and not self.why_no_phase:
            if undecided:
                self._decide_scale(data, chunks)
            if self.scale:
                parallel_map(self._from_polar, chunks, data.size >= _WORTH_THREADS)
        if undecided:
            self._inspect(data)
        if self.why_no_phase and self.parts != ("mag",):
            for chunk in chunks:
                chunk[:] = chunk.real if "phase" in self.parts and not self.scale else np.abs(chunk)
        elif self._inverted is not None:
            for z in self._inverted:
                data[:, :, z] *= -1

    def _decide_scale(self, data: Complexes, chunks: list[Complexes]) -> None:
        if is_signed(data.real[:, :, data.shape[2] // 2, 0, 0, 0]):
            raise InputError(
                f"{self.magnitude_file} has large negative values, so it is no magnitude. Check "
                "that the magnitude and phase files are not swapped."
            )
        if self.given is not None:
            self.scale = PhaseScale(self.given, "option")
            return
        lows, highs = zip(*parallel_map(_range, chunks, data.size >= _WORTH_THREADS), strict=True)
        try:
            self.scale = phase_scale(min(lows), max(highs), self.stated)
        except MissingParameterError as unknown:
            self.why_no_phase = str(unknown)

    def _from_polar(self, chunk: Complexes) -> None:
        assert self.scale
        with np.errstate(invalid="ignore"):  # Infinite voxels become NaN, which no fit uses.
            phase = chunk.imag - np.float32(self.scale.zero)
            phase *= np.float32(self.scale.radians)
            np.multiply(chunk.real, np.sin(phase), out=chunk.imag)
            chunk.real *= np.cos(phase, out=phase)

    def _inspect(self, data: Complexes) -> None:
        self._inverted = np.zeros(0, int)
        if self.why_no_phase:
            return
        first_frame = data[:, :, :, 0].T
        # The last echo, since fat-water reconstructions often zero the phase of the first.
        flat = flatness(first_frame[0, -1])
        if flat > _FLAT_ENOUGH_FOR_SWI and hints_at_filtering(self.description):
            self.why_no_phase = not_raw(f"{FILTERED}, by its name and its flatness")
            return
        if flat > _SUSPICIOUSLY_FLAT:
            self.notes.append(
                "The phase lies flat about zero. No label says that it was filtered, but if it "
                "was, heat will read low."
            )
        if self.vendor == "GE":
            self._inverted = inverted_slices(first_frame[:, 0])
            if self._inverted.size:
                self.notes.append(
                    f"{self._inverted.size} slices were π apart from their neighbours, as GE "
                    "stores some scans. Their sign was restored."
                )


def _chunks(data: Complexes) -> list[Complexes]:
    flat = data.reshape(-1, order="F")
    return [flat[start : start + _CHUNK] for start in range(0, flat.size, _CHUNK)]


def _range(chunk: Complexes) -> tuple[float, float]:
    """Of the finite values of the phase."""
    phase = np.ascontiguousarray(chunk.imag)
    lowest, highest = float(phase.min()), float(phase.max())
    if np.isfinite(highest - lowest):
        return lowest, highest
    phase = phase[np.isfinite(phase)]
    return float(phase.min(initial=np.inf)), float(phase.max(initial=-np.inf))
