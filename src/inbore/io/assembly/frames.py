"""Images sorted into frames, and those frames as a series. Batch and live share all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Integers
from inbore.errors import InputError
from inbore.io.assembly.filling import store_of
from inbore.io.assembly.image import Image
from inbore.io.assembly.layout import Layout, numbered_as_echoes
from inbore.io.assembly.selection import Selection, select
from inbore.io.assembly.timeline import Timeline, sort_in_time
from inbore.io.headers import Headers
from inbore.io.labels import skipped_echo
from inbore.io.loading import OpenScan
from inbore.io.occasion import Occasion
from inbore.io.overrides import Overrides
from inbore.io.parts import Joiner
from inbore.io.scan import finish


@dataclass(frozen=True)
class Frames:
    selection: Selection
    layout: Layout
    timeline: Timeline
    overrides: Overrides

    @classmethod
    def of(cls, images: Sequence[Image], overrides: Overrides) -> Frames:
        selection = select(images)
        chosen = numbered_as_echoes(selection.images, overrides.echo_count)
        layout = Layout.of(chosen, selection.parts)
        return cls(selection, layout, sort_in_time(chosen, layout, overrides.is_timed), overrides)

    @property
    def complete(self) -> list[bool]:
        return [
            len(frame) == self.layout.size and all(image.is_whole for image in frame)
            for frame in self.timeline.frames
        ]

    def only(self, indices: Sequence[int]) -> Frames:
        """As if the other frames had never been. The clock and the count begin with the first."""
        timeline, kept = self.timeline, list(indices)
        frames, times = [timeline.frames[index] for index in kept], timeline.times
        return replace(
            self,
            selection=replace(self.selection, images=[i for frame in frames for i in frame]),
            timeline=replace(
                timeline,
                frames=frames,
                numbers=timeline.numbers[kept] - timeline.numbers[kept[0]],
                times=None if times is None else np.round(times[kept] - times[kept[0]], 6),
                first_count=timeline.first_count + int(timeline.numbers[kept[0]]),
            ),
        )

    def joiner(self) -> Joiner:
        magnitude, phase = (
            end(self.timeline.frames[0], key=self.layout.place) for end in (min, max)
        )
        return Joiner(
            self.layout.parts,
            magnitude.file,
            phase.acquisition.description,
            phase.acquisition.vendor,
            phase.meaning.scale,
            self.overrides.phase_scale,
            self.selection.why_no_phase,
        )

    def opened(
        self, indices: Sequence[int], numbers: Integers, joiner: Joiner, notes: Sequence[str]
    ) -> OpenScan:
        """Of some complete frames. `numbers` counts them from the scan's first."""
        layout, timeline = self.layout, self.timeline
        if message := skipped_echo(layout.numbered_echoes()):
            raise InputError(message)
        affine = layout.stack.affine()
        first = min(timeline.frames[0], key=layout.place)
        kind = f"{first.acquisition.format} header"
        files = dict.fromkeys(filter(None, (image.pixels.path for image in self.selection.images)))
        times = None if timeline.times is None else timeline.times[list(indices)]
        stamps = ((image.day, image.time_of_day) for image in timeline.frames[0])
        return finish(
            store_of([timeline.frames[index] for index in indices], layout),
            joiner,
            Headers(kind, {first.file: first.acquisition.protocol}),
            self.overrides,
            files,
            Occasion.of(first.acquisition.identity, stamps),
            study=first.acquisition.study,
            echo_times=layout.echo_times,
            frame_times=(times, f"{kind}: {timeline.clock}"),
            frame_numbers=numbers,
            affine=(affine, kind),
            notes=notes,
        )
