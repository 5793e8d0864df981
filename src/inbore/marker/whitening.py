"""Turns a patch's residual into values that would be independent and of unit variance.

In each voxel the bins are rotated so that brightness shows in the first channel alone, and
frequency in the first two. Each of those is then predicted from the voxels before it, by kriging
(Vecchia's approximation). Texture multiplies the signal, so a void has noise but no texture.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.marker.texture import Texture, correlations
from inbore.numerics.jit import kernel

_EARLIER = np.array(
    [
        *(
            (0, y, x)
            for y, x in product((-2, -1, 0), range(-2, 3))
            if (y, x) < (0, 0) and y * y + x * x < 6
        ),
        *((-1, y, x) for y, x in ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0))),
        (0, 0, 0),
    ]
)
"""The neighbours that predict a voxel, and last the voxel itself."""
_LUMPS = np.array([0.05, 0.55, 0.4, 0])
"""The share of a wall's roughness at each of the texture's scales."""
_LANES = 64


@dataclass(frozen=True, eq=False)
class Whitening:
    rotation: Reals
    """(channel, bin, voxel), over the noise."""
    filters: Reals
    """(2, neighbour, voxel)."""
    steps: Integers
    """Back to each neighbour, in the flattened patch."""

    @classmethod
    def of(
        cls,
        spread: Reals,
        by_brightness: Reals,
        by_hertz: Reals,
        wall: Reals,
        texture: Texture,
        voxel: Reals,
    ) -> Whitening:
        """Each array is (bin, slab, phase, readout): the noise, and the signal's change with the
        brightness's logarithm, with the frequency, and with one sigma of a wall's roughness."""
        bins, *shape = spread.shape
        spread, bright, hertz, wall = (
            v.reshape(bins, -1)
            for v in (spread, by_brightness + texture.coupling * by_hertz, by_hertz, wall)
        )
        bright, hertz, wall = bright / spread, hertz / spread, wall / spread
        rotation = np.broadcast_to(
            np.eye(bins, dtype="f4")[..., None], (bins, *spread.shape)
        ).copy()
        for channel, direction in enumerate((bright, hertz)):
            _reflect(rotation[channel:], np.einsum("cbn,bn->cn", rotation[channel:], direction))
        between = correlations(_EARLIER[:, None] - _EARLIER, voxel)
        places = np.indices(shape).reshape(3, 1, -1) + _EARLIER.T[..., None]
        inside = np.all((places >= 0) & (places < np.reshape(shape, (3, 1, 1))), axis=0)
        steps = -_EARLIER @ [shape[1] * shape[2], shape[2], 1]
        loads = np.array(
            [
                np.sum(rotation[c] * v, axis=0)
                for c, v in ((0, bright), (0, wall), (1, hertz), (1, wall))
            ]
        )
        fields = np.array(
            [
                between @ texture.brightness,
                between @ _LUMPS,
                between @ texture.frequency,
                between @ _LUMPS,
            ]
        )
        filters = np.array(
            [
                _kriging(
                    loads[n : n + 2].astype("f4"), fields[n : n + 2].astype("f4"), inside, steps
                )
                for n in (0, 2)
            ]
        )
        return cls((rotation / spread).astype(np.float32), filters, steps)

    @property
    def log_spread(self) -> float:
        """Half the log determinant of the covariance, less the noise's own."""
        return -float(np.log(self.filters[:, -1]).sum(dtype=float))

    def __call__(self, images: Reals) -> Reals:
        """From (n, bin, slab, phase, readout) to (n, channel, voxel)."""
        flat = np.ascontiguousarray(images, np.float32).reshape(-1, *self.rotation.shape[1:])
        return _whiten(flat, self.rotation, self.filters, self.steps)


@dataclass(frozen=True, eq=False)
class Stationary:
    """The same for plain tissue of one brightness, within each slice: quick over a whole scan."""

    rotations: Reals
    """(channel, bin, slice)."""
    filters: Reals
    """(2, neighbour, slice)."""

    @classmethod
    def of(
        cls, sigma: float, signal: Reals, by_hertz: Reals, texture: Texture, voxel: Reals
    ) -> Stationary:
        """The two arrays are (bin, slice)."""
        rotations, filters = [], []
        for pair in zip(signal.T, by_hertz.T, strict=True):
            bright, hertz = (np.tile(v[:, None, None, None], (1, 1, 3, 5)) for v in pair)
            small = Whitening.of(
                np.full_like(bright, sigma), bright, hertz, 0 * bright, texture, voxel
            )
            rotations.append(small.rotation[..., -3])
            filters.append(small.filters[..., -3])
        return cls(np.stack(rotations, axis=-1), np.stack(filters, axis=-1))

    def __call__(self, images: Reals, slices: slice) -> Reals:
        """(..., bin, slab, phase, readout), of those slices."""
        *_, height, width = images.shape
        lines = images.reshape(*images.shape[:-2], -1).swapaxes(-3, -2)
        turned = self.rotations[..., slices].transpose(2, 0, 1) @ lines
        white = turned.swapaxes(-3, -2).reshape(images.shape)
        textured = white[..., :2, :, :, :]
        padded = np.pad(textured, [(0, 0)] * (images.ndim - 2) + [(2, 2)] * 2, "reflect")
        textured[:] = 0
        for weights, (z, y, x) in zip(
            self.filters[..., slices].swapaxes(0, 1), _EARLIER, strict=True
        ):
            if z == 0:
                textured += (
                    weights[..., None, None] * padded[..., 2 + y :, 2 + x :][..., :height, :width]
                )
        return white


def _reflect(rows: Reals, direction: Reals) -> None:
    """Householder's reflection that turns the first of the rows along `direction`, or against."""
    mirror = direction / (np.linalg.norm(direction, axis=0) + 1e-30)
    mirror[0] += np.where(mirror[0] < 0, -1, 1)
    rows -= (2 * mirror / np.sum(mirror**2, axis=0))[:, None] * np.einsum(
        "cn,cbn->bn", mirror, rows
    )


@kernel
def _kriging(loads: Reals, fields: Reals, inside: Mask, steps: Integers) -> Reals:
    """The last row of the inverse Cholesky factor of the covariance round each voxel."""
    count, voxels = inside.shape
    filters = np.zeros((count, voxels), np.float32)
    near = np.zeros((2, count, _LANES), np.float32)
    factor = np.zeros((count, count, _LANES), np.float32)
    for start in range(0, voxels, _LANES):
        lanes = min(_LANES, voxels - start)
        for field in range(2):
            for i in range(count):
                for n in range(lanes):
                    near[field, i, n] = (
                        loads[field, start + n - steps[i]] if inside[i, start + n] else 0
                    )
        for i in range(count):
            for j in range(i + 1):
                entry, own = factor[i, j], np.float32(i == j)
                one, other = fields[0, i, j], fields[1, i, j]
                for n in range(_LANES):
                    entry[n] = (
                        own
                        + one * near[0, i, n] * near[0, j, n]
                        + other * near[1, i, n] * near[1, j, n]
                    )
                for k in range(j):
                    left, right = factor[i, k], factor[j, k]
                    for n in range(_LANES):
                        entry[n] -= left[n] * right[n]
                # The diagonal holds reciprocals.
                diagonal = factor[j, j]
                if i == j:
                    for n in range(_LANES):
                        entry[n] = np.float32(1) / np.sqrt(max(entry[n], np.float32(1)))
                else:
                    for n in range(_LANES):
                        entry[n] *= diagonal[n]
        for i in range(count - 1, -1, -1):
            for n in range(lanes):
                total = np.float32(i == count - 1)
                for k in range(i + 1, count):
                    total -= factor[k, i, n] * filters[k, start + n]
                filters[i, start + n] = total * factor[i, i, n]
    return filters


@kernel
def _whiten(images: Reals, rotation: Reals, filters: Reals, steps: Integers) -> Reals:
    count, bins, voxels = images.shape
    white = np.zeros((count, bins, voxels), np.float32)
    turned = np.empty(voxels, np.float32)
    for image in range(count):
        for channel in range(bins):
            out = white[image, channel]
            target = turned if channel < 2 else out
            for n in range(voxels):
                target[n] = 0
            for b in range(bins):
                weights, values = rotation[channel, b], images[image, b]
                for n in range(voxels):
                    target[n] += weights[n] * values[n]
            if channel < 2:
                for i in range(len(steps)):
                    step = max(steps[i], 0)
                    later, weights = out[step:], filters[channel, i, step:]
                    for n in range(len(later)):
                        later[n] += weights[n] * turned[n]
    return white
