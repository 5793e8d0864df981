"""The self-contained report.html."""

import base64
import io
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import jinja2
from matplotlib.figure import Figure

from inbore.report import thermometry as figures
from inbore.report.overlay import Overlay

_MOST_NOTES = 12


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()


def thermometry_page(content: Mapping[str, Any], overlay: Overlay, overview: bytes) -> str:
    """`content` is the summary, and `overview` the first figure as PNG."""
    notes = defaultdict(list)
    for doubt in content["doubtful_slices"]:
        notes[doubt["status"], doubt["reason"]].append(doubt)
    _, _, depth, frames = content["shape"]
    return (
        _templates()
        .get_template("thermometry.html")
        .render(
            summary=content,
            notes=list(notes.items())[:_MOST_NOTES],
            overview=overview,
            slices=png(figures.slices(overlay)) if depth > 1 else None,
            frames=png(figures.frames(overlay)) if frames > 1 else None,
        )
    )


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("inbore.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    environment.filters["shown"] = _shown
    return environment


def _embedded(image: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value)) or "none"
    return "none" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
