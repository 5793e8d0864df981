"""Which background `auto` keeps, of the fits from several starts, or that none will do."""

import numpy as np

from inbore.errors import BackgroundModelError
from inbore.numerics.noise import median
from inbore.thermometry.background import Background
from inbore.thermometry.patch import Patch
from inbore.thermometry.self_masking import fit_background

_HIGHEST_STATIC_ORDER = 8
_LOWER_STARTS = (5, 3)
_AS_CLOSE = 1.25
_MOST_OF_THE_TISSUE = 0.5
_LOWEST_HEAT, _DISAGREEMENT = 2.0, 0.3
"""°C."""
_HIGHEST_DRIFT_ORDER = 4
_FAR_BETTER = 4.0
_LEAST_DOME = 0.5
"""°C."""
_VOXELS_PER_CHOSEN_TERM = 50
_NEGLIGIBLE_MISFIT = 0.2
"""°C rms that is better left than chased by a higher order, which absorbs diffuse heat."""
_MOST_MISFIT = 2.0
"""°C."""
_LEAST_FOLLOWED_SHARE = 0.3

REMEDY = (
    "Give a region of one smooth tissue, several times the size of the hot spot, with --region, "
    "--region-voxels or --region-mm (Python: region=). A wrong phase scale has this effect too."
)


def fit_static(patch: Patch, order: int | None, radians_per_degree: float) -> Background:
    """Of tissue's whole phase.

    It starts high, so that no feature of the field is masked as heat. But a high order can swallow
    a broad spot or swing beneath it, so lower starts are tried as well.
    """
    orders = _orders(patch, order, _HIGHEST_STATIC_ORDER)
    best = fit_background(patch, orders, orders[-1], abs(radians_per_degree))
    for first in _LOWER_STARTS:
        if first in orders[:-1] and not best.explains_all:
            lower = fit_background(patch, orders, first, abs(radians_per_degree))
            if _overrules(lower, best):
                best = lower
    return _checked(best)


def fit_drift(patch: Patch, order: int | None, radians_per_degree: float) -> Background:
    """Of the change since the baseline.

    It starts low, so that diffuse heat is masked. But a low order can mask a curved drift all
    round the rim, so a high start is kept if it follows the rim far better.
    """
    orders = _orders(patch, order, _HIGHEST_DRIFT_ORDER)
    one_degree = abs(radians_per_degree)
    best = fit_background(patch, orders, orders[0], one_degree, _NEGLIGIBLE_MISFIT)
    rim, inside = best.edge_errors()
    if best.order < orders[-1] and rim > max(inside, _NEGLIGIBLE_MISFIT):
        higher = fit_background(patch, orders, orders[-1], one_degree)
        if higher.edge_errors()[0] < rim / _FAR_BETTER:
            best = higher
    if best.order > orders[0] and _is_broad_heat(best):
        best = fit_background(patch, orders[:1], orders[0], one_degree)
    return _checked(best)


def _is_broad_heat(drift: Background) -> bool:
    """A dome is drift only if it is plainly polynomial, and not merely the skirt of a blob."""
    height, under_a_blob = drift.dome()
    return height > _LEAST_DOME and (not drift.explains_all or (under_a_blob and drift.order > 3))


def _overrules(lower: Background, higher: Background) -> bool:
    """Whether `lower` fits the tissue about as closely, yet reads the main blob differently."""
    heights = np.abs(lower.heights)
    main = heights > max(np.percentile(heights, 99) / 2, _LOWEST_HEAT)
    return (
        lower.misfit <= max(_AS_CLOSE * higher.misfit, _NEGLIGIBLE_MISFIT)
        and lower.followed_share >= _MOST_OF_THE_TISSUE
        and median(np.abs(lower.heights - higher.heights)[main]) > _DISAGREEMENT
    )


def _orders(patch: Patch, given: int | None, ceiling: int) -> range:
    lowest = 1 if given is None else given
    patch.require_order(lowest)
    highest = patch.highest_order(_VOXELS_PER_CHOSEN_TERM, ceiling) if given is None else given
    return range(lowest, max(lowest, highest) + 1)


def _checked(background: Background) -> Background:
    if background.misfit > _MOST_MISFIT:
        raise BackgroundModelError(
            f"No smooth background describes this phase: order {background.order} misses it by "
            f"{background.misfit:.1f} °C, which would read as false heat. {REMEDY}"
        )
    if background.followed_share < _LEAST_FOLLOWED_SHARE:
        raise BackgroundModelError(
            f"Only {background.followed_share:.0%} of the tissue follows a smooth background, too "
            f"little to carry it under the rest. {REMEDY}"
        )
    return background
