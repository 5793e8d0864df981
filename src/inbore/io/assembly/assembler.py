"""A running scan's images, as they come, into frames in order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf

from inbore.errors import InputError
from inbore.io.assembly.frames import Frames
from inbore.io.assembly.image import Image
from inbore.io.assembly.layout import Layout, Place
from inbore.io.assembly.salvage import frames_despite_faults, without_rivals
from inbore.io.assembly.timeline import sort_in_time
from inbore.io.loading import OpenScan
from inbore.io.overrides import Overrides
from inbore.series import Series


@dataclass(frozen=True)
class Assembled:
    """A complete frame, whose pixels are still in its files."""

    opened: OpenScan
    index: int
    """Which of the frames of `opened`."""
    layout: Layout
    arrived: float
    """When its last image did."""
    skipped: int
    """How many frames just before it were given up."""

    @property
    def images(self) -> list[Image]:
        return list(self.opened.store.images[self.index])

    def load(self) -> Series:
        return self.opened.frame(self.index)


class Assembler:
    """Headers seldom say how many slices and echoes will come, so the layout is learnt once it
    has repeated, and the first frame is held until then.

    Times are on the caller's clock. A frame waits for those before it until it is `overdue`: until
    it arrived before that time.
    """

    def __init__(self, overrides: Overrides | None = None, frames_to_learn: int = 2) -> None:
        self._overrides, self._frames_to_learn = overrides or Overrides(), frames_to_learn
        self.opened: OpenScan | None = None
        """The frames that the layout and the phase's scale were learnt from."""
        self.late = 0
        """The images that came after their frame had been passed."""
        self.was_preceded = False
        """Whether one of those is from before the first frame given."""
        self._learnt: Frames | None = None
        self._pending: dict[Image, float] = {}
        self._places: set[Place] = set()
        """Of the pending images."""
        self._is_sorted, self._held_since = True, inf
        self._anchors: list[list[Image]] = []
        """The first two frames given and the last, which fix the clock and the count."""
        self._number, self._step = 0, inf

    @property
    def sample(self) -> list[Image]:
        """Enough of the scan to tell whether another series belongs to it."""
        return [*(image for frame in self._anchors for image in frame), *self._pending]

    @property
    def waiting_since(self) -> float:
        """The arrival of the oldest image that is in no frame yet."""
        return min(self._pending.values(), default=inf)

    def add(self, image: Image) -> list[Series]:
        """For a caller with no clock: the frames that an image completes, with no waiting."""
        self.take(image, 0.0)
        return [frame.load() for frame in self.release(inf)] if self.learn(inf) else []

    def take(self, image: Image, arrived: float) -> None:
        """An image that does not fit the scan is refused, and changes nothing."""
        if self._learnt:
            layout, meaning = self._learnt.layout, image.meaning
            known = {(i.meaning.part, i.meaning.derived) for i in self._learnt.selection.images}
            if (meaning.part, meaning.derived) not in known:
                return
            try:
                self._places.add(layout.place(image))
            except LookupError:
                raise InputError(
                    f"{image.file} is no slice, echo or coil of the scan so far. Start a new scan."
                ) from None
        self._pending[image], self._is_sorted = arrived, False

    def learn(self, overdue: float) -> bool:
        """Whether the layout is known. It raises InputError if the phase is of no use so far."""
        if self._learnt:
            return True
        if len({image.meaning.part for image in self._pending} - {"mag"}) == 0:
            return False
        if (
            len(self._pending)
            < len({i.label for i in self._pending}) * self._frames_to_learn * 0.75
        ):
            return False
        frames, _ = frames_despite_faults(list(self._pending), self._overrides)
        whole = [index for index, is_whole in enumerate(frames.complete) if is_whole]
        _, slices, echoes, _ = frames.layout.shape
        plan = frames.selection.images[0].acquisition.plan
        is_short = slices < (plan.slices or 0) or echoes < (plan.echoes or 0)
        if len(whole) < self._frames_to_learn or (is_short and self.waiting_since > overdue):
            return False
        own = frames.only(whole)
        opened = own.opened(range(len(whole)), own.timeline.numbers, own.joiner(), ())
        opened.streamed().header.require()
        self.opened, self._learnt = opened, own.only([0])
        self._keep([image for frame in frames.timeline.frames for image in frame])
        return True

    def release(self, overdue: float, is_quiet: bool = False) -> Iterator[Assembled]:
        """The frames that are due. If it `is_quiet`, even a few images are looked at."""
        if not (self._learnt and self.opened):
            return
        may_complete = is_quiet or len(self._places) == self._learnt.layout.size
        if (self._is_sorted or not may_complete) and self._held_since >= overdue:
            return
        frames, anchors = self._sorted(self._learnt)
        timeline, complete = frames.timeline, frames.complete
        last = anchors[-1] if anchors else -1
        passed = [image for frame in timeline.frames[: last + 1] for image in frame]
        self.late += sum(image in self._pending for image in passed)
        self.was_preceded |= bool(anchors and anchors[0])

        due: dict[int, tuple[float, int]] = {}
        self._held_since = inf
        for index in (i for i in range(last + 1, len(complete)) if complete[i]):
            arrived = max(self._pending[image] for image in timeline.frames[index])
            step = int(timeline.numbers[index] - timeline.numbers[last])
            if last < 0:
                skipped = timeline.first_count - 1 + int(timeline.numbers[index])
            else:
                skipped = (
                    max(index - last, step // (1 if self._step == inf else int(self._step))) - 1
                )
            if skipped and arrived > overdue:
                self._held_since = arrived
                break
            self._step = self._step if last < 0 else min(self._step, step)
            due[index], last = (arrived, skipped), index
        self._keep([image for frame in timeline.frames[last + 1 :] for image in frame])
        self._is_sorted = True
        if not due:
            return
        frames = frames.only([*anchors, *due])
        numbers = frames.timeline.numbers
        numbers = numbers[len(anchors) :] + self._number - numbers[max(len(anchors) - 1, 0)]
        self._number, given = int(numbers[-1]), frames.timeline.frames
        self._anchors = given[:2] + given[2:][-1:]
        notes = frames.selection.notes
        opened = frames.opened(range(len(anchors), len(given)), numbers, self.opened.joiner, notes)
        for index, (arrived, skipped) in enumerate(due.values()):
            yield Assembled(opened, index, frames.layout, arrived, skipped)

    def _sorted(self, learnt: Frames) -> tuple[Frames, list[int]]:
        """The anchors and the pending images, and which of those frames are the anchors."""
        anchored = [image for frame in self._anchors for image in frame]
        given = {(image.label, image.moment, image.instance) for image in anchored}
        fresh = [i for i in self._pending if (i.label, i.moment, i.instance) not in given]
        self.late += len(self._pending) - len(fresh)
        try:
            images, _ = without_rivals(anchored + fresh)
            timeline = sort_in_time(images, learnt.layout, self._overrides.is_timed)
        except InputError:
            self._keep([])  # Or the image at fault would block every later frame.
            self._is_sorted, self._held_since = True, inf
            raise
        firsts = {frame[0] for frame in self._anchors}
        anchors = [i for i, frame in enumerate(timeline.frames) if not firsts.isdisjoint(frame)]
        return replace(learnt, timeline=timeline), anchors

    def _keep(self, images: list[Image]) -> None:
        assert self._learnt is not None
        # Images that were numbered as echoes are copies, with their originals' pixels.
        arrivals = {image.pixels: time for image, time in self._pending.items()}
        self._pending = {image: arrivals[image.pixels] for image in images}
        self._places = set(map(self._learnt.layout.place, images))
