"""Reruns every figure of docs/validation.md, and draws its pictures: `python validation`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scripts import run_scripts

run_scripts(
    __file__, "thermometry treatment fatwater marker_paper marker live installing".split(), __doc__
)
