"""What the user says of a scan, which counts for more than its headers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from inbore.errors import InputError
from inbore.series import Series


@dataclass(frozen=True)
class Overrides:
    """`inbore.read` describes each."""

    echo_times: ArrayLike | None = None
    field_strength: float | None = None
    phase_sign: int | None = None
    phase_scale: float | None = None
    frame_times: ArrayLike | None = None
    frame_interval: float | None = None
    axes: str | None = None
    variable: str | None = None
    bins: int = 0

    def __post_init__(self) -> None:
        if self.phase_scale is not None and not 0 < self.phase_scale < np.inf:
            raise InputError(
                f"The phase scale is {self.phase_scale}. Give radians per stored unit, above 0."
            )
        if self.frame_interval is not None and not self.frame_interval > 0:
            raise InputError(
                f"The frame interval is {self.frame_interval}. Give a positive number of seconds."
            )

    def check(self) -> None:
        """Refuses now what any scan would refuse later."""
        Series.from_array(
            np.ones((1, 1, self.echo_count or 1)),
            "x y echo",
            echo_times=self.echo_times,
            field_strength=self.field_strength,
            phase_sign=self.phase_sign,
        )

    @property
    def echo_count(self) -> int:
        return self.bins if self.echo_times is None else int(np.size(self.echo_times))

    @property
    def is_timed(self) -> bool:
        return self.frame_times is not None or self.frame_interval is not None
