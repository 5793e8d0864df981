"""Options that are defined once, as a dataclass, and taken by several commands."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from inbore.choices import Choices


@dataclass(frozen=True)
class OptionGroup:
    """Each field is one of the command's options."""

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})

    def named_in(self, options: type[Choices]) -> dict[str, Any]:
        """A value for each of a job's keywords: that of its namesake here, or None."""
        return {f.name: getattr(self, f.name, None) for f in fields(options)}

    def given(self) -> dict[str, Any]:
        """Those that are not at their defaults, as JSON."""
        values = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return {name: _plain(value) for name, value, default in values if value != default}


def _plain(value: object) -> object:
    if isinstance(value, list):
        return list(map(_plain, value))
    return str(value.absolute()) if isinstance(value, Path) else value


def with_groups(command: Callable[..., None], after: int = 0) -> Callable[..., None]:
    """Spreads each argument that is an `OptionGroup` into its options.

    In the help, the first argument's come `after` so many of the others.
    """
    first, *rest = own = list(inspect.signature(command).parameters.values())
    groups = {
        parameter.name: kind
        for parameter in own
        if isinstance(kind := parameter.annotation, type) and issubclass(kind, OptionGroup)
    }

    @functools.wraps(command)
    def wrapped(**options: Any) -> None:
        options |= {name: group.among(options) for name, group in groups.items()}
        command(**{parameter.name: options[parameter.name] for parameter in own})

    parameters = [
        each.replace(kind=each.KEYWORD_ONLY)
        for parameter in (*rest[:after], first, *rest[after:])
        for each in (
            inspect.signature(groups[parameter.name]).parameters.values()
            if parameter.name in groups
            else [parameter]
        )
    ]
    wrapped.__dict__["__signature__"] = inspect.Signature(parameters)
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped
