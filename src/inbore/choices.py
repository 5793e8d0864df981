"""The checks that jobs' options share. The command's help loads this, so it needs no NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import inf
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self, get_args

from inbore.errors import InputError


class Range(NamedTuple):
    least: float
    most: float
    whole: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Choices:
    method: str = "auto"

    CHOICES: ClassVar[Mapping[str, Any]]
    """The Literal type of each option that is a word."""
    ONLY_FOR: ClassVar[Mapping[str, tuple[str, ...]]]
    """The methods that heed an option, unless all do."""
    TOLERATED: ClassVar[tuple[str, ...]] = ()
    """Those that any call may pass, whether or not the method heeds them."""
    RANGES: ClassVar[Mapping[str, Range]]
    UNITS: ClassVar[Mapping[str, str]]

    @classmethod
    def of(cls, **given: Any) -> Self:
        names = [item.name for item in fields(cls)]
        if unknown := sorted(given.keys() - set(names)):
            raise InputError(f"Unknown option {unknown[0]}. Choose from {', '.join(names)}.")
        return cls(**given)

    def __post_init__(self) -> None:
        for name, choices in self.CHOICES.items():
            if getattr(self, name) not in get_args(choices):
                raise InputError(
                    f"Unknown {name} {getattr(self, name)!r}. Choose from "
                    f"{', '.join(get_args(choices))}."
                )
        for name, methods in self.ONLY_FOR.items():
            if not (self.heeds(name) or self.is_default(name) or name in self.TOLERATED):
                raise InputError(
                    f"The {self.method} method does not use {name}. Leave it out, or choose the "
                    f"method {' or '.join(methods)}."
                )
        for name, (least, most, whole) in self.RANGES.items():
            value, kind = getattr(self, name), Integral if whole else Real
            if not self.is_default(name) and not (
                isinstance(value, kind) and least <= float(value) <= most
            ):
                raise InputError(
                    f"Cannot use {name}={value!r}. Give a {'whole ' * whole}number "
                    + (f"from {least:g} to {most:g}." if most < inf else f"of {least:g} or more.")
                )

    def is_default(self, name: str) -> bool:
        value, default = getattr(self, name), getattr(type(self), name)
        return value is None if default is None else bool(value == default)

    def heeded(self) -> list[str]:
        return [item.name for item in fields(self) if self.heeds(item.name)]

    def heeds(self, name: str) -> bool:
        return self.method in self.ONLY_FOR.get(name, (self.method,))
