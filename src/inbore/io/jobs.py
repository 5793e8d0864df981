"""What each job needs of a scan."""

from typing import Literal, get_args

from inbore.io.scan import Outline
from inbore.series import Series

Job = Literal["thermometry", "fatwater", "marker"]
JOBS: tuple[Job, ...] = get_args(Job)

_NEEDED = {
    "echo_times": "echo time",
    "field_strength": "field strength",
    "phase_sign": "phase sign",
}
_FIELDS: dict[Job, tuple[str, ...]] = {
    "thermometry": tuple(_NEEDED),
    "fatwater": ("echo_times", "field_strength"),
    "marker": ("field_strength",),
}


def images_lack(job: Job, outline: Outline) -> list[str]:
    """What no option can supply."""
    if job == "marker":
        return [] if "SpectralBinOffsets" in outline.protocol else ["spectral bins"]
    lacking = [] if outline.has_phase else ["phase"]
    return lacking + ["3 echoes"] * (job == "fatwater" and outline.echoes < 3)


def lacks(job: Job, series: Series) -> list[str]:
    outline = Outline(series.has_phase, series.data.shape[4], series.protocol)
    unknown = [_NEEDED[name] for name in _FIELDS[job] if getattr(series, name) is None]
    return images_lack(job, outline) + unknown
