"""Where the manual's pictures go."""

from pathlib import Path

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def save(figure, name, dpi):
    figure.savefig(IMAGES / f"{name}.png", dpi=dpi, metadata={"Software": None})
