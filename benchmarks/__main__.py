"""Takes every time in docs/performance.md: `python benchmarks`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scripts import run_scripts

PARTS = "thermometry treatment fatwater marker reading writing commands live".split()

run_scripts(__file__, PARTS, __doc__)
