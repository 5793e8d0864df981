"""One frame's temperature, put together from the answers for its slabs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InboreError
from inbore.thermometry.patch import Shift, Status
from inbore.thermometry.screening import fields_from_other_slices
from inbore.thermometry.setup import Setup


@dataclass(frozen=True)
class Blanked:
    """Voxels that have signal, but whose phase `auto` does not believe to be heat. It may be."""

    voxels: int
    extreme: float
    """The greatest change that one of them would read, °C."""


@dataclass(frozen=True, eq=False)
class FrameMaps:
    """One frame's temperature, and how each slice of it was mapped."""

    temperature_change: Reals
    """(x, y, z), °C; NaN where there is no measurement."""
    time: float | None
    """s."""
    statuses: tuple[Status, ...]
    """For each slice."""
    orders: tuple[int | None, ...]
    """Of each slice's background, if one was fitted."""
    problems: Mapping[int, InboreError]
    """Why each unusable slice is so."""
    blanked: Mapping[int, Blanked]
    """For each slice that has any."""

    @property
    def status(self) -> Status:
        """The most doubtful of the mapped slices' statuses, or "unusable" if there is none."""
        mapped = Status.SCREENED, Status.REFERENCELESS, Status.SUBTRACTED, Status.BASELINE
        return next((status for status in mapped if status in self.statuses), Status.UNUSABLE)


def assemble(answers: Sequence[Shift | InboreError], setup: Setup, time: float | None) -> FrameMaps:
    shape = setup.first.grid_shape[::-1]
    degrees, doubtful = np.full(shape, np.nan, np.float32), np.zeros(shape, bool)
    statuses: list[Status] = []
    orders: list[int | None] = []
    problems: dict[int, InboreError] = {}
    for slices, answer in zip(setup.slab_slices, answers, strict=True):
        status, order, indices = Status.UNUSABLE, None, range(shape[0])[slices]
        if isinstance(answer, Shift):
            status, order = answer.status, answer.order
            within = degrees[slices][answer.box]
            np.copyto(
                within, answer.phase / setup.radians_per_degree, where=answer.measured
            )  # Eq. 6
            if answer.doubtful is not None:
                doubtful[slices][answer.box] = answer.doubtful
        elif setup.region is not None and not setup.region[slices].any():
            status = Status.OUTSIDE
        else:
            problems |= dict.fromkeys(indices, answer)
        statuses += [status] * len(indices)
        orders += [order] * len(indices)
    if setup.options.method == "auto" and not setup.options.baseline_frames and shape[0] > 2:
        doubtful |= fields_from_other_slices(np.where(doubtful, np.float32(np.nan), degrees))

    blanked = {}
    for z in np.flatnonzero(doubtful.any(axis=(1, 2))):
        values = degrees[z][doubtful[z]]
        blanked[int(z)] = Blanked(len(values), round(float(values[np.abs(values).argmax()]), 3))
        degrees[z][doubtful[z]] = np.nan
    return FrameMaps(degrees.T, time, tuple(statuses), tuple(orders), problems, blanked)
