"""A running scan's images, one at a time, into frames as they complete."""

from dataclasses import replace

from inbore.errors import InputError
from inbore.io.assembly.frames import Frames
from inbore.io.assembly.image import Image
from inbore.io.assembly.layout import Place
from inbore.io.assembly.timeline import sort_in_time
from inbore.io.labels import parts_to_read
from inbore.io.overrides import Overrides
from inbore.io.parts import Joiner
from inbore.series import Series


class Assembler:
    """Headers do not say how many slices and echoes will come, so the first frame is held until
    every image has repeated. The images of a frame that a later one overtakes are dropped."""

    def __init__(self, overrides: Overrides | None = None, needs_phase: bool = True) -> None:
        """With `needs_phase`, it waits for a phase series that lags its magnitude."""
        self._overrides, self._needs_phase = overrides or Overrides(), needs_phase
        self._pending: list[Image] = []
        self._first_seen: dict[object, Image] = {}
        self._repeated: set[object] = set()
        self._learnt: tuple[Frames, Joiner] | None = None
        self._places: set[Place] = set()
        """Of the pending images."""
        self._anchors: list[list[Image]] = []
        """The first two frames given and the last, which fix the clock and the count."""
        self._number = -1

    def add(self, image: Image) -> list[Series]:
        """The frames that it completes, each a series of one time.

        An image that does not fit the scan is refused, and changes nothing.
        """
        if self._learnt is None:
            self._learn(image)
        elif image.meaning.part in self._learnt[0].layout.parts and not image.meaning.derived:
            try:
                self._places.add(self._learnt[0].layout.place(image))
            except LookupError:
                raise InputError(
                    f"{image.file} is no slice, echo or coil of the scan so far. Start a new scan."
                ) from None
            self._pending.append(image)
        if self._learnt is None or len(self._places) < self._learnt[0].layout.size:
            return []
        return self._completed(*self._learnt)

    def _learn(self, image: Image) -> None:
        self._pending.append(image)
        key = image.meaning.part, image.position, image.echo_time, image.echo_number, image.coil
        first = self._first_seen.setdefault(key, image)
        if (first.moment, first.instance) == (
            image.moment,
            image.instance,
        ) or key in self._repeated:
            return
        self._repeated.add(key)
        if len(self._repeated) < len(self._first_seen):
            return
        parts = parts_to_read({seen.meaning.part for seen in self._first_seen.values()})
        if parts and not (self._needs_phase and parts == ("mag",)):
            frames = Frames.of(self._pending, self._overrides)
            self._learnt = frames, frames.joiner()
            self._pending = [image for frame in frames.timeline.frames for image in frame]
            self._places = set(map(frames.layout.place, self._pending))

    def _completed(self, learnt: Frames, joiner: Joiner) -> list[Series]:
        images = [image for frame in self._anchors for image in frame] + self._pending
        timeline = sort_in_time(images, learnt.layout, self._overrides.is_timed)
        frames = replace(learnt, timeline=timeline)
        latest = self._anchors[-1][0] if self._anchors else None
        last = next((i for i, frame in enumerate(timeline.frames) if latest in frame), -1)
        new = [index for index, whole in enumerate(frames.complete) if whole and index > last]
        self._pending = [i for frame in timeline.frames[max([last, *new]) + 1 :] for i in frame]
        self._places = set(map(learnt.layout.place, self._pending))
        if not new:
            return []
        numbers = timeline.numbers[new] + (self._number - timeline.numbers[last] if latest else 0)
        self._number = int(numbers[-1])
        given = self._anchors + [timeline.frames[index] for index in new]
        self._anchors = given[:2] + given[2:][-1:]
        return list(frames.opened(new, numbers, joiner, learnt.selection.notes).whole().frames())
