"""Refusing a scene that cannot be simulated."""

from numbers import Integral, Real

from inbore.errors import InputError


def check_numbers(**ranges: tuple[float, float, float]) -> None:
    """Each keyword gives its value, the least allowed and the most."""
    for name, (value, least, most) in ranges.items():
        if not (isinstance(value, Real) and least <= value <= most):
            raise InputError(f"Cannot simulate {name}={value}. Give {least:g} to {most:g}.")


def check_counts(**ranges: tuple[int, float, float]) -> None:
    """As `check_numbers`, for whole numbers."""
    for name, (value, _, _) in ranges.items():
        if not isinstance(value, Integral):
            raise InputError(f"Cannot simulate {name}={value!r}. Give a whole number.")
    check_numbers(**ranges)
