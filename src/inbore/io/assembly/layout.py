"""The slices, echoes and coils that each frame of a scan should have."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod

from inbore.errors import InputError
from inbore.io.assembly.geometry import Stack
from inbore.io.assembly.image import Image
from inbore.io.headers import UNKNOWN, Found, check_echo_time
from inbore.io.labels import PART_NAMES, Part
from inbore.io.names import natural_order

Place = tuple[int, int, int, int]
"""(part, slice, echo, coil)."""
Echo = tuple[float, int]
"""Its time, and its number where the time does not tell echoes apart. 0 is unknown."""


@dataclass(frozen=True)
class Layout:
    parts: tuple[Part, ...]
    stack: Stack
    echoes: dict[Echo, int]
    coils: dict[str, int]
    """Empty if the coils are combined."""
    by_number: bool
    echo_examples: list[Image]

    @classmethod
    def of(cls, images: Sequence[Image], parts: tuple[Part, ...]) -> Layout:
        labels = {(image.meaning.part, image.echo_time, image.echo_number) for image in images}
        by_number = len(labels) > len({label[:2] for label in labels})
        examples = {_echo(image, by_number): image for image in images}
        echoes = sorted(examples)
        names = {image.coil for image in images} if has_separate_coils(images) else set()
        return cls(
            parts,
            Stack.of(images),
            {echo: index for index, echo in enumerate(echoes)},
            {name: index for index, name in enumerate(sorted(names, key=natural_order))},
            by_number,
            [examples[echo] for echo in echoes],
        )

    @property
    def shape(self) -> Place:
        return len(self.parts), len(self.stack.examples), len(self.echoes), len(self.coils) or 1

    @property
    def size(self) -> int:
        """The images in one frame."""
        return prod(self.shape)

    def place(self, image: Image) -> Place:
        """It raises LookupError for an image that has none."""
        return (
            self.parts.index(image.meaning.part),
            self.stack.index(image),
            self.echoes[_echo(image, self.by_number)],
            self.coils[image.coil] if self.coils else 0,
        )

    @property
    def hides_echo_times(self) -> bool:
        """Some of GE's sequences write the first echo's time on all of them."""
        return len({time for time, _ in self.echoes}) < len(self.echoes)

    def echo_times(self) -> Found:
        if self.hides_echo_times or not all(time for time, _ in self.echoes):
            return UNKNOWN
        for (time, _), image in zip(self.echoes, self.echo_examples, strict=True):
            check_echo_time(time, image.file, "ms")
        origin = f"{self.echo_examples[0].acquisition.format} header: EchoTime"
        return [time for time, _ in self.echoes], origin

    def numbered_echoes(self) -> dict[int, str]:
        """A file of each echo, by its number. Split by echo, series N becomes N001, N002..."""
        series = {image.acquisition.number or 0: image.file for image in self.echo_examples}
        if len(series) > 1 and min(series) > 1000 and not self.echo_examples[0].echo_number:
            return {number % 1000: file for number, file in series.items()}
        return {i.echo_number: i.file for i in self.echo_examples if i.echo_number}

    def what_is_missing(self, frame: Sequence[Image]) -> str:
        """Of an incomplete frame. A missing file has no name, so its nearest neighbour is named."""
        present = {self.place(image): image for image in frame}
        # Start from the emptiest row, which a stray file makes for itself.
        counts = Counter((axis, index) for place in present for axis, index in enumerate(place))
        rows = [(axis, index) for axis, size in enumerate(self.shape) for index in range(size)]
        axis, index = min(rows, key=lambda row: counts[row] * self.shape[row[0]])
        ranges = [range(size) if a != axis else [index] for a, size in enumerate(self.shape)]
        missing = next(place for place in product(*ranges) if place not in present)
        nearest = max(
            present,
            key=lambda place: (
                place[axis] == index,
                sum(a == b for a, b in zip(place[1:], missing[1:], strict=True)),
                -abs(place[1] - missing[1]),
            ),
        )
        return (
            f"the {self._described(missing)} is missing. {present[nearest].file} is the "
            f"{self._described(nearest)}"
        )

    def _described(self, place: Sequence[int]) -> str:
        part, z, echo, coil = place
        text = f"{PART_NAMES[self.parts[part]]} of slice {z}"
        if len(self.echoes) > 1:
            text += f", echo {echo} ({list(self.echoes)[echo][0] * 1000:g} ms)"
        return f"{text}, coil {list(self.coils)[coil]}" if self.coils else text


def has_separate_coils(images: Sequence[Image]) -> bool:
    """A combined image names its coils too, and they may change from slice to slice."""
    if len({image.coil for image in images}) == 1:
        return False
    seen: dict[object, str] = {}
    return any(seen.setdefault(_exposure(image), image.coil) != image.coil for image in images)


def numbered_as_echoes(images: list[Image], count: int) -> list[Image]:
    """If each image has `count` twins that no header tells apart, those are echoes, in order."""
    if count < 2 or len({(image.echo_time, image.echo_number) for image in images}) > 1:
        return images
    twins: dict[object, dict[int, Image]] = defaultdict(dict)
    for image in images:
        twins[_exposure(image), image.coil].setdefault(image.instance or 0, image)
    if max(map(len, twins.values())) != count:
        return images
    if len(short := min(twins.values(), key=len)) < count:
        raise InputError(
            f"An echo is missing: the slice in {next(iter(short.values())).file} has {len(short)} "
            f"of the {count} given. Export the whole series."
        )
    return [
        replace(group[instance], echo_number=number)
        for group in twins.values()
        for number, instance in enumerate(sorted(group), 1)
    ]


def _exposure(image: Image) -> object:
    return image.meaning.part, image.position, image.echo_time, image.moment


def _echo(image: Image, by_number: bool) -> Echo:
    return image.echo_time or 0.0, (image.echo_number or 0) if by_number else 0
