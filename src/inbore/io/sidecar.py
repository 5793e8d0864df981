"""JSON sidecars."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from inbore.errors import InputError


def load_sidecars(paths: Iterable[Path]) -> dict[str, Any]:
    """The keys of those that exist. A later one's count for more."""
    return {key: value for path in paths if path.is_file() for key, value in _load(path).items()}


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_conflicts)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the sidecar {path}: {error}. Correct it.") from None
    if not isinstance(content, dict):
        raise InputError(f'The sidecar {path} must be one JSON object, as {{"EchoTime": 0.02}}.')
    return content


def _without_conflicts(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content and content[key] != value:
            raise ValueError(f"it gives {key} twice, with different values")
        content[key] = value
    return content
