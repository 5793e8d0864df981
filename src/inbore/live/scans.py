"""Sorts arriving images into scans, and follows the one that is running."""

import time
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from inbore.errors import InputError
from inbore.io.assembly.assembler import Assembler
from inbore.io.assembly.image import Image
from inbore.io.assembly.scans import scan_of
from inbore.io.overrides import Overrides
from inbore.io.run.folder import file_of
from inbore.io.run.scans import in_order_of_arrival
from inbore.io.treatment.members import Member
from inbore.live import limits

_REST = 4
"""Sorting what fits nowhere may take one part in five of the time."""
_QUICK = 0.05
"""s."""

Arrivals = dict[Image, float]


class RunningScan:
    """A time series with phase, whose layout has been learnt."""

    def __init__(self, assembler: Assembler, images: list[Image]) -> None:
        assert assembler.opened is not None
        self.assembler = assembler
        self.acquisitions = {image.acquisition for image in images}
        self.first_number = min(file_of(image).number for image in images)
        self.last_number = max(file_of(image).number for image in images)
        self.example = images[0]
        self._member = Member(scan_of(images), assembler.opened)
        self.lasted = 0.0
        """Up to its last mapped frame, s."""

    @property
    def member(self) -> Member:
        return replace(self._member, lasted=self.lasted)


class Unsorted:
    """The images that belong to no running scan yet."""

    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self.images: Arrivals = {}
        self.why = ""
        """That the newest make no time series."""
        self._is_changed, self._not_before = False, -inf

    def add(self, image: Image, arrived: float) -> None:
        self.images[image], self._is_changed = arrived, True
        if len(self.images) > limits.UNSORTED_IMAGES:
            del self.images[next(iter(self.images))]

    def sort(
        self, current: RunningScan | None, overdue: float, is_quiet: bool
    ) -> Iterator[Arrivals | RunningScan]:
        """The images that are the `current` scan's after all, and each new scan."""
        start = time.monotonic()
        if not self.images or not (is_quiet or (self._is_changed and start >= self._not_before)):
            return
        sample = set(current.assembler.sample if current else ())
        known = sorted(sample, key=lambda image: file_of(image).number)
        self._is_changed, self.why = False, ""
        found: list[Arrivals | RunningScan] = []
        for group in in_order_of_arrival([*known, *self.images]):
            own = {image: self.images[image] for image in group if image in self.images}
            if not sample.isdisjoint(group):
                found.append(own)
            elif scan := self._learnt(own, overdue, 2):
                found.append(scan)
            else:
                continue
            for image in own:
                del self.images[image]
        if (took := time.monotonic() - start) > _QUICK and not found:
            self._not_before = time.monotonic() + _REST * took
        yield from found

    def lone_frame(self) -> RunningScan | None:
        """The newest scan, if it has one whole frame with phase so far."""
        groups, why = in_order_of_arrival(list(self.images)), self.why
        scan = self._learnt({i: self.images[i] for i in groups[-1]}, inf, 1) if groups else None
        self.why = why
        return scan

    def forget(self, before: int) -> None:
        """Those stored before that number, which a running scan has overtaken."""
        self.images = {i: t for i, t in self.images.items() if file_of(i).number >= before}

    def _learnt(self, images: Arrivals, overdue: float, frames: int) -> RunningScan | None:
        assembler = Assembler(self._overrides, frames)
        for image, arrived in images.items():
            assembler.take(image, arrived)
        try:
            if assembler.learn(overdue):
                self.why = ""
                return RunningScan(assembler, list(images))
        except InputError as error:
            self.why = str(error)
            return None
        has_phase = any(image.meaning.part != "mag" for image in images)
        self.why = (
            "A scan has begun. Its layout will be known once two frames are whole."
            if has_phase
            else "The newest images are magnitudes only. Thermometry needs the phase too."
        )
        return None
