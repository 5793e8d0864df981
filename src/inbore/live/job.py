"""What a monitor needs to know of the user's options."""

from pathlib import Path
from typing import Any, Protocol

from inbore.io.overrides import Overrides
from inbore.series import Series


class Job(Protocol):
    @property
    def overrides(self) -> Overrides: ...

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults, as JSON."""

    def with_given(self, given: dict[str, Any]) -> Job:
        """The job of an earlier session."""

    def keywords(self, first: Series | None) -> dict[str, Any]:
        """For a `Thermometer` whose first frame is this. With none, masks are stand-ins."""

    def write(self, run: Path, is_quiet: bool) -> None:
        """Runs the batch job on a run folder, and writes the results there."""
