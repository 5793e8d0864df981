"""Has the help state a default for the flags and optional values, of which Typer says nothing."""

from typing import Any

from typer.core import TyperGroup, TyperOption


class WithDefaults(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for command in self.commands.values():
            _state_defaults(command)


def _state_defaults(command: Any) -> None:
    for option in command.params:
        if isinstance(option, TyperOption) and _is_silent(option):
            option.help = f"{option.help or ''} [default: {'off' if option.is_flag else 'none'}]"
    for below in getattr(command, "commands", {}).values():
        _state_defaults(below)


def _is_silent(option: TyperOption) -> bool:
    is_stated = option.required or option.secondary_opts or "[default" in (option.help or "")
    return not is_stated and (option.default is None or option.default is False)
