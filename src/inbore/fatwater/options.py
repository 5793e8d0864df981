"""What a user may choose, and which method heeds it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from math import inf
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, get_args

from inbore.errors import InputError

if TYPE_CHECKING:  # The command line's help loads this module, and must not wait for NumPy.
    from inbore.regions import Region

Method = Literal["auto", "kmeans"]
Training = Literal["blocks", "region"]
Readout = Literal["detect", "monopolar", "bipolar"]

_ONLY_FOR = {
    "readout": "auto",
    "trust_sign": "auto",
    "training": "kmeans",
    "block_size": "kmeans",
    "expansion": "kmeans",
    "threshold": "kmeans",
}
_CHOICES = {"method": Method, "training": Training, "readout": Readout}
_RANGES: dict[str, tuple[type[Any], float, float]] = {
    "block_size": (Integral, 2, 4096),
    "expansion": (Real, 0, 100),
    "threshold": (Real, 0, inf),
}
UNITS = {"block_size": "voxels", "expansion": "ppm"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The keywords of `separate`."""

    method: Method = "auto"
    region: Region | None = None
    """Where to separate. None: everywhere."""
    readout: Readout = "detect"
    """Whether every other echo was read backwards."""
    trust_sign: bool = False
    """Keep the series' phase sign even if the fat's spectrum contradicts it."""
    training: Training = "blocks"
    """On square blocks, giving each species' range; or on the whole region, giving its mean."""
    block_size: int = 8
    """The paper's N, voxels."""
    expansion: float | None = None
    """The paper's df, ppm. None: half the gap between the species."""
    threshold: float | None = None
    """The spread above which k-means looks for two species. None: 10 for blocks, 5 for a region."""

    @classmethod
    def of(cls, **given: Any) -> Options:
        names = [item.name for item in fields(cls)]
        if unknown := sorted(given.keys() - set(names)):
            raise InputError(f"Unknown option {unknown[0]}. Choose from {', '.join(names)}.")
        return cls(**given)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in get_args(choices):
                raise InputError(
                    f"Unknown {name} {getattr(self, name)!r}. Choose from "
                    f"{', '.join(get_args(choices))}."
                )
        for name, method in _ONLY_FOR.items():
            if method != self.method and not self.is_default(name):
                raise InputError(
                    f"The {self.method} method does not use {name}. Leave it out, or choose the "
                    f"method {method}."
                )
        for name, (kind, least, most) in _RANGES.items():
            value = getattr(self, name)
            if not self.is_default(name) and not (
                isinstance(value, kind) and least <= value <= most
            ):
                raise InputError(
                    f"Cannot use {name}={value!r}. Give a {'whole ' * (kind is Integral)}number "
                    f"from {least} to {most}."
                )

    def is_default(self, name: str) -> bool:
        value, default = getattr(self, name), getattr(Options, name)
        return value is None if default is None else bool(value == default)

    def heeded(self) -> list[str]:
        names = (item.name for item in fields(self))
        return [name for name in names if _ONLY_FOR.get(name, self.method) == self.method]
