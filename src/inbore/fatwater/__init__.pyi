from .metrics import Scores, scores
from .options import Options
from .poles import Lines, steiglitz_mcbride
from .result import FatWater, Label
from .separation import separate

__all__ = [
    "FatWater",
    "Label",
    "Lines",
    "Options",
    "Scores",
    "scores",
    "separate",
    "steiglitz_mcbride",
]
