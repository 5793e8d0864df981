"""Choosing the order and epsilon on an unheated image, as the paper's discussion proposes."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from inbore.errors import InputError, RegionError
from inbore.regions import Region, as_mask
from inbore.series import Series
from inbore.thermometry.options import Options
from inbore.thermometry.referenceless import Referenceless
from inbore.thermometry.setup import Setup

ORDERS = range(1, 9)
EPSILONS = (0.001, 0.003, 0.01, 0.03, 0.1)


@dataclass(frozen=True)
class Tuning:
    order: int
    epsilon: float | None
    """rad; None for masked-l2, which has none."""
    errors: dict[tuple[int, float | None], float]
    """RMS temperature in the target, °C, for each (order, epsilon) tried."""


def tune(
    series: Series, target: Region, *, method: str = "reweighted-l1", **options: Any
) -> Tuning:
    """The order and epsilon that read `target` nearest to 0 °C in the unheated first frame.

    The target is left out of each fit, as heat there would be; otherwise the highest order would
    always win. An order or epsilon among the `options` is kept.
    """
    given: dict[str, Any] = {"method": method, "hot_spot": target, **options}
    return tuned(series.frame(0), Options.of(tune_target=target, **given))


def tuned(first: Series, options: Options) -> Tuning:
    assert options.tune_target is not None
    target = as_mask(options.tune_target, first, "tuning target")
    setup = Setup.of(first, options)
    priors = setup.priors
    masked = target.T if priors.hot_spot is None else target.T | priors.hot_spot
    water = target.T if priors.fat is None else target.T & ~priors.fat
    slabs = replace(setup, priors=replace(priors, hot_spot=masked)).slabs(first)[1]
    scored = [
        (slab, water[slices])
        for slab, slices in zip(slabs, setup.slab_slices, strict=True)
        if (slab.support & water[slices]).any()
    ]
    if not scored:
        raise InputError("The tuning target has no signal. Place it in tissue, inside the region.")

    free_epsilon = options.heeds("epsilon") and options.epsilon is None
    errors: dict[tuple[int, float | None], float] = {}
    for order, epsilon in product(
        ORDERS if options.order is None else [options.order],
        EPSILONS if free_epsilon else [options.epsilon],
    ):
        trial = replace(options, order=order, epsilon=epsilon)
        try:
            shifts = [(Referenceless(trial).update(slab), inside) for slab, inside in scored]
        except RegionError:
            if errors:
                break
            raise
        phases = np.concatenate(
            [shift.phase[inside[shift.box] & shift.measured] for shift, inside in shifts]
        )
        errors[order, epsilon] = float(np.mean(phases**2) ** 0.5 / abs(setup.radians_per_degree))
    return Tuning(*min(errors, key=errors.__getitem__), errors)
