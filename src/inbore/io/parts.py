"""Joins the stored parts of a scan into complex images, in place."""

from collections.abc import Callable
from dataclasses import dataclass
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

WORTH_THREADS = 2**21
"""Voxels."""
_PIECE = 2**17
"""Voxels, whose temporary arrays stay in the cache."""
_FLAT_ENOUGH_FOR_SWI, _SUSPICIOUSLY_FLAT = 0.5, 0.9


def allocate(shape: tuple[int, ...], name: object) -> Complexes:
    check_size(shape, name)
    try:
        return np.zeros(shape, np.complex64, order="F")
    except MemoryError:
        raise InputError(f"{name} does not fit in memory. Give fewer files at a time.") from None


def slot(data: Complexes, part: Part, parts: tuple[Part, ...]) -> NDArray[Any]:
    """Where `part`, one of `parts`, waits for `Joiner.join`. It has the shape of `data`."""
    if "phase" in parts:
        return _halves(data)[..., int(part == "phase"), :, :].T
    return data if part == "complex" else data.imag if part == "imag" else data.real


def _halves(data: Complexes) -> Reals:
    """Each image's memory as two real images, which vector instructions can run along."""
    width, height, *others = data.shape
    return data.T.reshape(-1).view(np.float32).reshape(*others[::-1], 2, height, width)


def is_signed(values: Reals) -> bool:
    """Interpolation can undershoot zero a little; phase, real and imaginary do so by far more."""
    with np.errstate(invalid="ignore"):
        floor = -0.25 * np.fmax.reduce(values, axis=None)
        return bool(np.count_nonzero(values < floor) > 0.01 * values.size)


@dataclass
class Joiner:
    """It decides when it first joins, by what it has witnessed, and treats later images alike."""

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
    notes: tuple[str, ...] = ()
    _inverted: Integers | None = None
    _phase_range: tuple[float, float] = (np.inf, -np.inf)
    _is_signed: bool = False

    def witness(self, data: Complexes) -> None:
        """Take in the next frames, not yet joined, of those that the first `join` decides by."""
        if self._inverted is not None:
            return
        if "mag" in self.parts:
            magnitude = slot(data, "mag", self.parts)
            self._is_signed = is_signed(magnitude[:, :, data.shape[2] // 2, -1, 0, 0])
        if "phase" in self.parts:
            lowest, highest = _finite_range(slot(data, "phase", self.parts))
            self._phase_range = (
                min(lowest, self._phase_range[0]),
                max(highest, self._phase_range[1]),
            )

    def join(self, data: Complexes) -> None:
        """`data` is (x, y, z, time, echo, coil) from `allocate`, with each part in its `slot`."""
        undecided = self._inverted is None
        if undecided and self._is_signed:
            raise InputError(
                f"{self.magnitude_file} has large negative values, so it is no magnitude. Check "
                "that it is not a map, and that magnitude and phase are not swapped."
            )
        if "phase" in self.parts:
            if undecided:
                self._decide_scale()
            _for_each_piece(self._from_polar, data)
        if undecided:
            self._inspect(data)
        if self.why_no_phase and self.parts != ("mag",):
            _for_each_piece(lambda piece: np.copyto(piece, np.abs(piece)), data)
        elif self._inverted is not None:
            for z in self._inverted:
                data[:, :, z] *= -1

    def _decide_scale(self) -> None:
        try:
            self.scale = phase_scale(*self._phase_range, self.stated, self.given)
        except MissingParameterError as unknown:
            self.why_no_phase = self.why_no_phase or str(unknown)

    def _from_polar(self, piece: Complexes) -> None:
        magnitude, stored = (slot(piece, part, self.parts) for part in self.parts)
        scale = self.scale or PhaseScale(0, "unknown")
        with np.errstate(invalid="ignore"):  # Infinite voxels become NaN, which no fit uses.
            phase = stored * np.float32(scale.radians)
            if scale.zero:
                phase -= np.float32(scale.zero * scale.radians)
            imaginary, real = np.sin(phase), np.cos(phase, out=phase)
            imaginary *= magnitude
            real *= magnitude
        piece.real, piece.imag = real, imaginary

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
            self.notes += (
                "The phase lies flat about zero. No label says that it was filtered, but if it "
                "was, heat will read low.",
            )
        if self.vendor == "GE":
            self._inverted = inverted_slices(first_frame[:, 0])
            if self._inverted.size:
                self.notes += (
                    f"{self._inverted.size} slices were π apart from their neighbours, as GE "
                    "stores some scans. Their sign was restored.",
                )


def _for_each_piece(work: Callable[[Complexes], object], data: Complexes) -> None:
    """A piece is (x, y, image)."""
    images = data.reshape(*data.shape[:2], -1, order="F")
    step = max(1, min(_PIECE // images[..., 0].size, images.shape[2] // 8))
    pieces = [images[..., start : start + step] for start in range(0, images.shape[2], step)]
    parallel_map(work, pieces, data.size >= WORTH_THREADS)


def _finite_range(values: Reals) -> tuple[float, float]:
    lowest, highest = float(values.min()), float(values.max())
    if np.isfinite(highest - lowest):
        return lowest, highest
    finite = np.isfinite(values)
    return (
        float(values.min(where=finite, initial=np.inf)),
        float(values.max(where=finite, initial=-np.inf)),
    )
