"""How well labels match the truth, as the paper scores them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inbore.errors import InputError
from inbore.fatwater.result import Label


class Scores(NamedTuple):
    """Each from 0 to 1; NaN where it would divide by zero."""

    dice: float
    sensitivity: float
    specificity: float


def scores(labels: ArrayLike, truth: ArrayLike) -> dict[str, Scores]:
    """For "water" and "fat", over all voxels. A mixed voxel counts for both.

    >>> scores([0, 1, 3, 3], [0, 1, 1, 2])["fat"]
    Scores(dice=0.6666666666666666, sensitivity=1.0, specificity=0.6666666666666666)
    """
    found, true = (np.squeeze(array).astype(np.uint8) for array in (labels, truth))
    if found.shape != true.shape:
        raise InputError(f"The labels have shape {found.shape}, and the truth {true.shape}.")

    def of(species: Label) -> Scores:
        counts = np.bincount(
            (2 * (true & species > 0) + (found & species > 0)).ravel(), minlength=4
        )
        neither, false, missed, hit = counts.tolist()
        ratios = (
            (2 * hit, 2 * hit + false + missed),
            (hit, hit + missed),
            (neither, neither + false),
        )
        return Scores(*(part / whole if whole else np.nan for part, whole in ratios))

    return {"water": of(Label.WATER), "fat": of(Label.FAT)}
