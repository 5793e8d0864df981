"""Everything that the first frame settles for a scan: the echoes, the scale and the masks."""

from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import InputError, RegionError
from inbore.numerics.noise import Signal, find_signal
from inbore.physics import radians_per_degree
from inbore.regions import Region, as_mask, described, on_grid
from inbore.series import Parameter, Series, parameters_of
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Priors, Slab

if TYPE_CHECKING:
    from inbore.thermometry.species import Species

SCALING_FIELDS = ("echo_times", "field_strength", "phase_sign")
_ECHOES_FOR_FAT = 3
_SAME_PLACE = 0.25
"""Voxels, which allows for the rounding in two scans' headers."""


@dataclass(frozen=True)
class Setup:
    first: Series
    options: Options
    echoes: list[int]
    """Those that are used, in order of time."""
    echo_time: float
    """That every phase is referred to, s."""
    radians_per_degree: float
    sign: Parameter
    region: Mask | None
    """(z, y, x)."""
    priors: Priors
    species: Species | None
    why_no_fat: str
    """Why fat is not told from water; empty if it is."""

    @classmethod
    def of(cls, first: Series, options: Options) -> Setup:
        combines = options.corrects and options.echo is None and options.baseline_frames
        combines = combines and first.data.shape[4] > 1
        species, why_no_fat = _species(first, options) if combines else (None, "One echo is used.")
        if options.method == "fat-referenced" and species is None:
            first.require(*SCALING_FIELDS)
            raise InputError(
                f"The fat-referenced method needs {_ECHOES_FOR_FAT} or more echoes that tell fat "
                f"from water. {why_no_fat} Use the auto method."
            )
        first.require(*SCALING_FIELDS[: 2 if species else 3])
        assert first.echo_times is not None
        assert first.field_strength is not None
        sign, times = species.sign if species else first.parameter("phase_sign"), first.echo_times
        best = _chosen_echo(first, times, options.echo)
        echoes = np.argsort(times).tolist() if combines and np.ptp(times) > 0 else [best]
        scale = radians_per_degree(
            float(times[best]), first.field_strength, sign.value, options.alpha
        )

        region = _mask(options.region, first, "region")
        hot_spot = _mask(options.hot_spot, first, "hot-spot mask")
        if hot_spot is not None and options.frame_width is not None:
            framed = _framed(hot_spot, options.frame_width, options.fit_3d)
            region = framed if region is None else region & framed
            if not region.any():
                raise RegionError("The hot-spot mask lies outside the region. Move one of them.")
        fat = _mask(options.fat_mask, first, "fat mask")
        priors = Priors(
            hot_spot, fat, tuple(_basis_function(each, first) for each in options.basis)
        )
        return cls(
            first,
            options,
            echoes,
            float(times[best]),
            scale,
            sign,
            region,
            priors,
            species,
            why_no_fat,
        )

    @property
    def echo_times(self) -> Reals:
        assert self.first.echo_times is not None
        return self.first.echo_times[self.echoes]

    @property
    def slab_slices(self) -> list[slice]:
        """The slices that each background fit covers."""
        depth = self.first.grid_shape[2]
        return [slice(0, depth)] if self.options.fit_3d else [slice(z, z + 1) for z in range(depth)]

    def slabs(self, frame: Series) -> tuple[Signal, list[Slab]]:
        echoes, start = self.echoes, self.echoes[0]
        in_order = echoes == list(range(start, start + len(echoes)))
        images = frame.data[:, :, :, 0, slice(start, start + len(echoes)) if in_order else echoes].T
        images = np.ascontiguousarray(images).reshape(-1, *images.shape[2:])
        signal = find_signal(images, self.options.min_snr)
        return signal, [
            Slab(
                np.ascontiguousarray(images[:, slices]),
                signal.of_slices(slices),
                None if self.region is None else self.region[slices],
                self.priors.within((slices,)),
                self.species and self.species.mapped(itemgetter(slices)),
                len(echoes),
            )
            for slices in self.slab_slices
        ]

    def parameters(self) -> dict[str, Parameter]:
        """Each value that shapes the maps, with its origin."""
        first, options, times = self.first, self.options, self.echo_times.tolist()
        parameters = {
            "echo_time": replace(
                first.parameter("echo_times"), value=times if times[1:] else times[0]
            ),
            "field_strength": first.parameter("field_strength"),
            "phase_sign": self.sign,
            "phase_scale": first.phase_scale,
        }
        parameters |= parameters_of(options, _described)
        if times[1:]:
            parameters["echo"] = Parameter("all", "", "combined for the least noise")
        elif options.echo is None:
            origin = "greatest echo time × signal" if first.data.shape[4] > 1 else "the only echo"
            parameters["echo"] = Parameter(self.echoes[0], "", origin)
        return parameters

    def check_matches(self, frame: Series, is_new_scan: bool = False) -> None:
        """A new scan need share only the grid."""
        if frame.frame_count != 1:
            raise InputError(
                f"update takes one frame, not {frame.frame_count}. Loop over series.frames(), "
                "or call estimate."
            )
        if frame is self.first:
            return
        frame.require()
        shared = ("grid_shape",) if is_new_scan else ("data.shape", *SCALING_FIELDS)
        for name in (*shared, "affine"):
            now, then = map(attrgetter(name), (frame, self.first))
            if not (np.array_equal(now, then) or (name == "affine" and self._lies_on_grid(now))):
                raise InputError(
                    f"This frame's {name} is {now}, but the first frame's is {then}. "
                    "Start a new Thermometer, or call new_scan if the grid is the same."
                )

    def _lies_on_grid(self, affine: Reals | None) -> bool:
        own = self.first.affine
        if affine is None or own is None:
            return False
        moved = np.abs(affine - own)[:3] @ (*self.first.grid_shape, 1)
        return bool(moved.max() <= _SAME_PLACE * np.linalg.norm(own[:3, :3], axis=0).min())


def _species(first: Series, options: Options) -> tuple[Species | None, str]:
    if first.data.shape[4] < _ECHOES_FOR_FAT:
        return None, "There are only two echoes."
    from inbore.thermometry.species import Species  # It brings all of fat-water separation.

    found = Species.of(first, options.trust_sign)
    return (None, found) if isinstance(found, str) else (found, "")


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
    if name == "curves":
        return [f"{key}: {described(region)}" for key, region in value.items()] if value else None
    if name == "basis":
        return f"{len(value)} functions" if len(value) else None
    return described(value)
