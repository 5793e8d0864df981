"""A group of images as a `Scan`."""

from functools import partial

from inbore.errors import InputError
from inbore.io.assembly.batch import assemble
from inbore.io.assembly.image import Image
from inbore.io.assembly.selection import select
from inbore.io.scan import Outline, Scan


def scan_of(images: list[Image], name: str | None = None) -> Scan:
    """By default it is named by its first series' number."""
    acquisition = images[0].acquisition
    numbers = sorted({image.acquisition.number or 0 for image in images})
    return Scan(
        name or str(numbers[0]),
        acquisition.format,
        acquisition.description,
        partial(_outline, images),
        partial(assemble, images),
        [str(number) for number in numbers],
        None if name else numbers[0],
    )


def _outline(images: list[Image]) -> Outline:
    acquisition, meanings = images[0].acquisition, {image.meaning for image in images}
    try:
        has_phase = select(images).why_no_phase is None
    except InputError:
        # Phase that has lost its magnitude stays in the running, lest another scan be taken.
        has_phase = any(meaning.part == "phase" and not meaning.derived for meaning in meanings)
    aside = "a localiser" if acquisition.is_localiser else None
    if all(meaning.derived for meaning in meanings):
        aside = images[0].meaning.derived
    echoes = len({(image.echo_time, image.echo_number) for image in images})
    places = {image.label for image in images}
    is_one_frame = (acquisition.plan.frames or 1) == 1 and len(places) == len(images)
    return Outline(has_phase, echoes, acquisition.protocol, aside, is_one_frame)
