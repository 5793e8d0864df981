"""How tissue's brightness and frequency vary from voxel to voxel, as two Gaussian fields."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Acquisition

_SCALES = np.array([0.3, 0.9, 2.0, 5.0])
"""mm: the widths of the Gaussians whose sum is a covariance."""
_LAGS = np.array(
    [(0, n, 0) for n in (1, 2, 3, 5, 8)]
    + [(0, 0, n) for n in (1, 2, 3, 5, 8)]
    + [(1, 0, 0), (2, 0, 0)]
)
_SAMPLES = 8000
_TYPICAL = np.array([0.15, 100]) ** 2
_LEAST_BRIGHTNESS = np.array([0.01, 0.01, 0.02, 0.05]) ** 2
_LEAST_FREQUENCY = np.array([5, 10, 15, 40]) ** 2
_HERTZ_A_STEP = 20.0


@dataclass(frozen=True, eq=False)
class Texture:
    brightness: Reals
    """The variance of its logarithm at each scale."""
    coupling: float
    """Hz for each unit of that. Fat differs from gland in both."""
    frequency: Reals
    """The variance at each scale, Hz², of what the coupling leaves."""

    @classmethod
    def of(
        cls,
        signal: Reals,
        level: Reals,
        mask: Mask,
        acquisition: Acquisition,
        sigma: float,
        frequency: float,
    ) -> Texture:
        """From the mean squares of differences between voxels, less their noise."""
        basis = channels(acquisition, frequency)
        gram = basis.transpose(0, 2, 1) @ basis + np.diag([1e-6, 1e-12])
        inverse = np.linalg.inv(gram)
        fields = np.einsum(
            "zcb,bzyx->czyx", (inverse @ basis.transpose(0, 2, 1)).astype("f4"), signal
        )
        places = np.argwhere(mask)[:: np.count_nonzero(mask) // _SAMPLES | 1]
        moments, kept = [], []
        for lag in _LAGS:
            here = places[(places + lag < mask.shape).all(axis=1)]
            here = here[mask[*(here + lag).T]]
            if len(here) < 100:
                continue
            ends = [tuple(here.T), tuple((here + lag).T)]
            one, other = (fields[:, *end] / level[end] for end in ends)
            scatter = sum(
                inverse[end[0]] * (sigma / level[end])[:, None, None] ** 2 for end in ends
            )
            change = (other - one).T
            products = change[:, :, None] * change[:, None, :] - scatter
            trust = 1 / (np.einsum("nii->ni", scatter) + _TYPICAL)
            weights = trust[:, :, None] * trust[:, None, :]
            moments.append(np.sum(weights * products, axis=0) / np.sum(weights, axis=0) / 2)
            kept.append(lag)
        if not kept:
            return cls(_LEAST_BRIGHTNESS, 0.0, _LEAST_FREQUENCY)
        (own, shared), (_, hertz) = np.transpose(moments, (1, 2, 0))
        coupling = shared.sum() / (np.abs(own).sum() + 0.01)
        rest = hertz - 2 * coupling * shared + coupling**2 * own
        design = 1 - correlations(np.array(kept), acquisition.voxel)
        return cls(
            nnls(design, own)[0] + _LEAST_BRIGHTNESS,
            float(coupling),
            nnls(design, rest)[0] + _LEAST_FREQUENCY,
        )


def correlations(lags: Reals, voxel: Reals) -> Reals:
    """(..., scale), for lags (..., 3) in voxels. A voxel's own size smooths the finest scales."""
    widths = _SCALES[:, None] ** 2 + (0.45 * voxel) ** 2
    return np.asarray(np.exp(-0.5 * np.square(lags * voxel) @ (1 / widths).T))


def channels(acquisition: Acquisition, frequency: float) -> Reals:
    """(slice, bin, 2): tissue's signal, and its change for each Hz."""
    below, here, above = (
        acquisition.slice_weights(frequency + n * _HERTZ_A_STEP).T for n in (-1, 0, 1)
    )
    return np.stack([here, (above - below) / (2 * _HERTZ_A_STEP)], axis=-1)
