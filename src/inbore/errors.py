"""Expected failures. Each message names the cause and the remedy."""


class InboreError(Exception):
    """Base of every failure that inbore expects."""


class InputError(InboreError, ValueError):
    """A file, array or option is malformed, implausible or at odds with another."""


class MissingParameterError(InputError):
    """The scan lacks something that scales the answer, and it will not be guessed."""


class PhaseSignError(InputError):
    """The fat's spectrum contradicts the stated phase sign."""


class RegionError(InputError):
    """A mask or region is empty, too small or on another grid."""


class BackgroundModelError(InboreError):
    """No smooth background describes the phase, so a map would show false heat."""


class OutputError(InboreError):
    """The result cannot be written where it was asked for."""
