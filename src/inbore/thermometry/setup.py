"""Everything that the first frame settles for a run: the echo, the scale and the masks."""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import InputError, RegionError
from inbore.numerics.noise import Signal, find_signal
from inbore.physics import radians_per_degree
from inbore.regions import Region, as_mask, described, on_grid
from inbore.series import Parameter, Series
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Priors, Slab

_SCALING_FIELDS = ("echo_times", "field_strength", "phase_sign")


@dataclass(frozen=True)
class Setup:
    first: Series
    options: Options
    echo: int
    radians_per_degree: float
    region: Mask | None
    """(z, y, x)."""
    priors: Priors

    @classmethod
    def of(cls, first: Series, options: Options) -> Setup:
        first.require(*_SCALING_FIELDS)
        assert first.echo_times is not None
        assert first.field_strength is not None
        assert first.phase_sign is not None
        echo = _chosen_echo(first, first.echo_times, options.echo)
        scale = radians_per_degree(
            float(first.echo_times[echo]), first.field_strength, first.phase_sign, options.alpha
        )
        region = _mask(options.region, first, "region")
        hot_spot = _mask(options.hot_spot, first, "hot-spot mask")
        if hot_spot is not None and options.frame_width is not None:
            framed = _framed(hot_spot, options.frame_width, options.fit_3d)
            region = framed if region is None else region & framed
            if not region.any():
                raise RegionError("The hot-spot mask lies outside the region. Move one of them.")
        fat = _mask(options.fat_mask, first, "fat mask")
        basis = tuple(_basis_function(function, first) for function in options.basis)
        return cls(first, options, echo, scale, region, Priors(hot_spot, fat, basis))

    @property
    def slab_slices(self) -> list[slice]:
        """The slices that each background fit covers."""
        depth = self.first.grid_shape[2]
        return [slice(0, depth)] if self.options.fit_3d else [slice(z, z + 1) for z in range(depth)]

    def slabs(self, frame: Series) -> tuple[Signal, list[Slab]]:
        self._check_matches(frame)
        images = np.ascontiguousarray(frame.data[:, :, :, 0, self.echo].T)
        signal = find_signal(images, self.options.min_snr)
        return signal, [
            Slab(
                np.ascontiguousarray(images[:, slices]),
                signal.of_slices(slices),
                None if self.region is None else self.region[slices],
                self.priors.within((slices,)),
            )
            for slices in self.slab_slices
        ]

    def parameters(self) -> dict[str, Parameter]:
        """Each value that shapes the maps, with its origin."""
        first, options, origins = self.first, self.options, self.first.origins
        assert first.echo_times is not None
        echo_time = float(first.echo_times[self.echo])
        parameters = {
            "echo_time": Parameter(echo_time, "s", origins.get("echo_times", "caller")),
            "field_strength": first.parameter("field_strength"),
            "phase_sign": first.parameter("phase_sign"),
            "phase_scale": first.phase_scale,
        }
        changed = options.changed()
        for name, unit in options.units().items():
            origin = "option" if name in changed else "default"
            parameters[name] = Parameter(_described(name, getattr(options, name)), unit, origin)
        if options.echo is None:
            origin = "greatest echo time × signal" if len(first.echo_times) > 1 else "the only echo"
            parameters["echo"] = Parameter(self.echo, "", origin)
        return parameters

    def _check_matches(self, frame: Series) -> None:
        if frame.frame_count != 1:
            raise InputError(
                f"update takes one frame, not {frame.frame_count}. Loop over series.frames(), "
                "or call estimate."
            )
        if frame is self.first:
            return
        frame.require(*_SCALING_FIELDS)
        for name in ("data.shape", "affine", *_SCALING_FIELDS):
            now, then = map(attrgetter(name), (frame, self.first))
            if not np.array_equal(now, then):
                raise InputError(
                    f"This frame's {name} is {now}, but the first frame's is {then}. "
                    "Start a new Thermometer for a new scan."
                )


def _chosen_echo(first: Series, echo_times: Reals, given: int | None) -> int:
    if given is not None and given >= len(echo_times):
        raise InputError(
            f"There is no echo {given}: the scan has {len(echo_times)}, counted from 0."
        )
    if given is not None or len(echo_times) == 1:
        return int(given or 0)
    magnitude = np.nan_to_num(np.abs(first.data[:, :, :, 0]), nan=0, posinf=0).sum(axis=-1)
    if not magnitude.any():
        raise InputError("The first frame is blank, so no echo can be chosen on it. Give --echo.")
    tissue = magnitude[..., 0] >= magnitude[..., 0].mean()
    return int(np.argmax(echo_times * magnitude[tissue].mean(axis=0)))


def _mask(region: Region | None, first: Series, name: str) -> Mask | None:
    return None if region is None else np.ascontiguousarray(as_mask(region, first, name).T)


def _basis_function(values: Any, first: Series) -> Reals:
    function = np.ascontiguousarray(on_grid(values, first, "basis function").T, dtype=float)
    if not np.isfinite(function).all():
        raise RegionError("A basis function has NaN or infinite values. Replace them with 0.")
    return function


def _framed(hot_spot: Mask, width: float, in_3d: bool) -> Mask:
    from scipy.ndimage import distance_transform_edt  # Slow to import, and seldom needed.

    slice_step = 1 if in_3d else width + 1
    return np.asarray(distance_transform_edt(~hot_spot, sampling=(slice_step, 1, 1))) <= width


def _described(name: str, value: Any) -> Any:
    """As plain JSON."""
    if name == "basis":
        return f"{len(value)} functions" if len(value) else None
    return described(value)
