"""The paper's equations in plain, dense NumPy, sharing nothing with the package."""

from itertools import product

import numpy as np


def design_matrix(mask, order):
    """Monomials of total degree up to `order` at the voxels of a 2D or 3D mask."""
    points = [(i - i.mean()) / np.ptp(i) * 2 for i in np.nonzero(mask)]
    powers = [np.vander(p, order + 1, increasing=True) for p in points]
    degrees = [d for d in product(range(order + 1), repeat=mask.ndim) if sum(d) <= order]
    columns = [np.prod([p[:, n] for p, n in zip(powers, d, strict=True)], axis=0) for d in degrees]
    return np.stack(columns, axis=1)


def weighted_l2(design, target, weight):
    weighted = design.T * weight
    return np.linalg.solve(weighted @ design, weighted @ target)


def reweighted_l1(design, target, magnitude, reweights=25, epsilon=0.01):
    """Eqs. 3 and 4, each L1 problem by five steps of iteratively reweighted least squares."""
    weight = magnitude
    coefficients = weighted_l2(design, target, weight)
    for _ in range(reweights + 1):
        for _ in range(5):
            residual = np.abs(target - design @ coefficients)
            coefficients = weighted_l2(design, target, weight / np.maximum(residual, 1e-4))
        weight = magnitude / (np.abs(target - design @ coefficients) + epsilon)
    return coefficients


def phase_shift(unwrapped, magnitude, mask, order, **settings):
    """The phase less its reweighted-L1 background, and NaN outside the mask."""
    design = design_matrix(mask, order)
    shift = np.full(mask.shape, np.nan)
    fit = reweighted_l1(design, unwrapped[mask], magnitude[mask], **settings)
    shift[mask] = unwrapped[mask] - design @ fit
    return shift


def finite_difference_shift(phase, magnitude, mask, order):
    """Eq. 5 on a 2D wrapped phase, then the constant term. Wrapped, and NaN outside the mask."""
    basis = np.zeros((*mask.shape, (order + 1) * (order + 2) // 2 - 1))
    basis[mask] = design_matrix(mask, order)[:, 1:]
    rows, targets, weights = [], [], []
    for here, ahead in (np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:]):
        linked = mask[here] & mask[ahead]
        rows.append((basis[ahead] - basis[here])[linked])
        targets.append(np.angle(np.exp(1j * (phase[ahead] - phase[here])))[linked])
        weights.append(np.sqrt(magnitude[ahead] * magnitude[here])[linked])
    slopes = reweighted_l1(*map(np.concatenate, (rows, targets, weights)))
    left = np.exp(1j * (phase - basis @ slopes))[mask]
    left = np.angle(left / np.sum(left * magnitude[mask]))
    shift = np.full(mask.shape, np.nan)
    shift[mask] = left - reweighted_l1(np.ones((len(left), 1)), left, magnitude[mask])
    return shift
