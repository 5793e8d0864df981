"""`separate`: a series through either method, frame by frame."""

from collections.abc import Callable
from typing import Any

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.errors import InputError
from inbore.fatwater.auto import Auto
from inbore.fatwater.coils import combined
from inbore.fatwater.kmeans import KMeans
from inbore.fatwater.noise_level import noise_level
from inbore.fatwater.options import Options
from inbore.fatwater.result import AMPLITUDES, FREQUENCIES, FatWater, Label, Maps, TypicalVoxel
from inbore.fatwater.spectrum import Model, even_spacing, uneven_echoes
from inbore.numerics.cells import bounding_box
from inbore.physics import hertz_per_ppm
from inbore.regions import as_mask, described
from inbore.series import Parameter, Series, parameters_of, require_series

FEWEST_ECHOES = {"auto": 3, "kmeans": 4}


def separate(
    series: Series,
    method: str = "auto",
    *,
    progress: Callable[[int], object] | None = None,
    **options: Any,
) -> FatWater:
    """Separate fat from water in every frame. `Options` lists the keywords.

    `auto` takes three or more echoes at any times, and `kmeans`, the paper's method, four or more
    evenly spaced ones. `progress` is called with the index of each finished frame.

    >>> from inbore.simulate import csi
    >>> from inbore.fatwater import scores
    >>> phantom = csi(snr=10)
    >>> scores(separate(phantom.series).labels, phantom.labels)["fat"].dice > 0.995
    True
    """
    require_series(series)
    chosen = Options.of(method=method, **options)
    model, order = checked_model(series, chosen)
    separator = Auto(series, model, chosen) if method == "auto" else KMeans(model, chosen)
    region = None if chosen.region is None else as_mask(chosen.region, series, "region").T
    # What lies round a region shows auto its readout, sign and field, so it takes the whole frame.
    of_images, of_maps = (region, None) if method == "kmeans" else (None, region)
    box = (slice(0, None),) * 3 if of_images is None else bounding_box(of_images)

    stacks: Maps = {}
    for index in range(series.frame_count):
        frame = series.data[(*box[::-1], index)]
        images, scale = combined(frame if order is None else frame[:, :, :, order])
        noise = noise_level(images)
        if of_images is not None:
            images *= of_images[box]
        maps = separator.separate(images, noise)
        if of_maps is not None:
            for name, values in maps.items():
                values[~of_maps] = _blank(name)
        sign = separator.model.phase_sign
        for name in maps.keys() & {*AMPLITUDES, *FREQUENCIES}:
            maps[name] *= np.float32(scale if name in AMPLITUDES else sign)
        if index == 0:
            typical = _typical(maps, images, scale, sign, [axis.start for axis in box])
        del images
        _stack(stacks, maps, (index, *box), (series.frame_count, *series.grid_shape[::-1]))
        if progress:
            progress(index)
    return FatWater(
        **{name: values.T for name, values in stacks.items()},
        echo_times=model.times,
        typical=typical,
        parameters=_parameters(series, chosen, separator.parameters),
        affine=series.affine,
        frame_times=series.frame_times,
        source=series.source,
        notes=series.notes,
    )


def checked_model(series: Series, options: Options) -> tuple[Model, Any]:
    """And the order of the echoes, if it is not already by time."""
    echoes, fewest = series.data.shape[4], FEWEST_ECHOES[options.method]
    if echoes < fewest and series.has_phase:
        raise InputError(
            f"The {options.method} method needs at least {fewest} echoes, to find the field as "
            f"well as fat and water, and the scan has {echoes}. If its echoes lie along another "
            "axis, give --axes or --te-ms."
        )
    series.require("echo_times", "field_strength", *["phase_sign"] * (options.method == "kmeans"))
    assert series.echo_times is not None
    assert series.field_strength is not None
    order = np.argsort(series.echo_times)
    times: Reals = series.echo_times[order]
    if np.diff(times).min() <= 0:
        raise InputError("Two echoes have the same time. Give each its own, with --te-ms.")
    if spacing := even_spacing(times):
        times = times[0] + spacing * np.arange(echoes)
    elif options.method == "kmeans":
        raise uneven_echoes("The kmeans method needs evenly spaced echoes", times)
    model = Model(times, hertz_per_ppm(series.field_strength, series.phase_sign or 1))
    model.check_tells_fat_from_water()
    frames = (frame.data for frame in series.frames())
    if not any(data.imag.any() or (data.real < 0).any() for data in frames) and series.data.any():
        raise InputError("The scan is magnitude only: its phase is zero. Export the phase too.")
    return model, order if (np.diff(order) < 0).any() else None


def _blank(name: str) -> float:
    return Label.NONE if name == "labels" else np.nan


def _stack(stacks: Maps, maps: Maps, place: tuple[Any, ...], shape: tuple[int, ...]) -> None:
    for name, values in maps.items():
        if values.size == np.prod(shape):
            stacks[name] = values[None]
            continue
        if name not in stacks:
            stacks[name] = np.full(shape, _blank(name), values.dtype)
        stacks[name][place] = values


def _typical(
    maps: Maps, images: Complexes, scale: float, sign: int, corner: list[int]
) -> dict[Label, TypicalVoxel]:
    """For each label, a bright voxel whose fat fraction is the label's own."""
    typical = {}
    step = maps["labels"].size // 20_000 | 1
    labels, fractions = (maps[name].ravel()[::step] for name in ("labels", "fat_fraction"))
    brightness = np.abs(images.reshape(len(images), -1)[:, ::step]).sum(axis=0)
    for label, ideal in ((Label.WATER, 0), (Label.FAT, 1), (Label.BOTH, 0.5)):
        # Real fat holds a little water, so it may all be labelled as both.
        is_own: Mask = (
            labels == label if label != Label.FAT else (labels & 2 > 0) & (fractions > 0.85)
        )
        if not len(own := np.flatnonzero(is_own)):
            continue
        misses = np.abs(fractions[own] - ideal)
        own = own[misses <= np.percentile(misses, 30)]
        ranked = own[np.argsort(-brightness[own], kind="stable")]
        place = np.unravel_index(ranked[len(ranked) // 20] * step, maps["labels"].shape)
        echoes = images[(slice(None), *place)] * scale
        z, y, x = (int(index + start) for index, start in zip(place, corner, strict=True))
        typical[label] = TypicalVoxel((x, y, z), echoes if sign > 0 else echoes.conj())
    return typical


def _parameters(
    series: Series, options: Options, found: dict[str, Parameter]
) -> dict[str, Parameter]:
    parameters = {
        name: series.parameter(name) for name in ("echo_times", "field_strength", "phase_sign")
    }
    parameters["phase_scale"] = series.phase_scale
    parameters |= parameters_of(options, lambda _, value: described(value))
    given = {name for name in options.heeded() if not options.is_default(name)}
    return parameters | {name: value for name, value in found.items() if name not in given}
