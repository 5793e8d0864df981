"""A rough shift of any size between two images, by the cross-correlation of their edges."""

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.numerics.cells import Box, cell_sums

_CELLS_ACROSS = 64
_NEARNESS = 0.15
"""How much a shift of the whole image must outscore none. Of two like objects, the nearer wins."""


class Correlator:
    """For a template, of which only a (y, x) box counts."""

    def __init__(self, template: Reals, box: Box) -> None:
        self._factor = -(-max(template.shape) // _CELLS_ACROSS)
        edges, inside = self._edges(template), np.zeros(template.shape, bool)
        inside[box] = True
        self._shape = (2 * _CELLS_ACROSS,) * 2
        edges *= inside[:: self._factor, :: self._factor]
        self._spectrum = np.fft.fft2(edges, self._shape).conj()
        y, x = np.meshgrid(*[np.fft.fftfreq(self._shape[0])] * 2, indexing="ij", sparse=True)
        self._preference = (1 - 2 * _NEARNESS * np.hypot(y, x)).astype(np.float32)

    def shift(self, image: Reals) -> Reals:
        """(y, x), voxels."""
        scores = np.fft.ifft2(np.fft.fft2(self._edges(image), self._shape) * self._spectrum).real
        y, x = np.unravel_index((scores * self._preference).argmax(), self._shape)
        shift = []
        for line, peak in ((scores[:, x], y), (scores[y], x)):
            before, here, after = line.take([peak - 1, peak, peak + 1], mode="wrap")
            between = (after - before) / max(2 * (2 * here - before - after), 1e-30)
            shift.append(
                (peak + len(line) // 2) % len(line) - len(line) // 2 + np.clip(between, -1, 1)
            )
        return np.asarray(np.array(shift, float) * self._factor)

    def _edges(self, image: Reals) -> Complexes:
        """The gradient, as y + ix, of the square root, which shading changes less."""
        cells = cell_sums(image[None].astype(np.complex64), (1, self._factor, self._factor))[0].real
        cells = np.sqrt(cells / (cells.max() or 1))
        edges = np.zeros(cells.shape, np.complex64)
        # Not the last cells, which may be smaller.
        edges.real[1:-2, :-1] = cells[2:-1, :-1] - cells[:-3, :-1]
        edges.imag[:-1, 1:-2] = cells[:-1, 2:-1] - cells[:-1, :-3]
        return edges
