"""Times whole commands, from start to exit: `python benchmarks/commands.py`."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from real_scans import COOLING_TUBE, DATA
from timing import milliseconds

SCENES = {
    "long": "hifu --size 256 --slices 5 --frames 100 --format dicom",
    "liver": "liver --size 256",
    "phantom": "csi",
    "breast": "biopsy",
    **{f"study/{n}": f"hifu --seed {n}" for n in range(12)},
}
COMMANDS = {
    "--help": "--help",
    "demo": "demo --overwrite",
    "info, 1,000 DICOM files": "info long",
    "convert, the same": "convert long -o out1 --overwrite",
    "thermometry, the same": "thermometry long -o out2 --overwrite",
    "thermometry, a liver of 4 coils": "thermometry liver -o out3 --overwrite --baseline-frames 20",
    "fatwater, the paper's phantom": "fatwater phantom -o out4 --overwrite",
    "marker, 256 x 256 x 14": "marker breast -o out5 --overwrite",
    "batch, 12 small scans": "batch thermometry study -o out6 --overwrite",
}
REAL = {
    "thermometry, the cooling tube": ("thermometry", COOLING_TUBE),
    "fatwater, ISMRM case 12": ("fatwater", DATA / "fatwater" / "ismrm2012_case12.mat"),
}


def inbore(folder, *words, **environment):
    # An installed package has its bytecode.
    usual = {"PYTHONDONTWRITEBYTECODE": "", "NUMBA_CACHE_DIR": str(Path(folder) / "kernels")}
    command = [sys.executable, "-m", "inbore", *map(str, words)]
    environment = os.environ | usual | environment
    subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        inbore(scratch, "demo")
        print(f"{'the first demo, which compiles':36}{time.perf_counter() - start:6.1f} s")
        for name, scene in SCENES.items():
            inbore(scratch, "simulate", *scene.split(), "-o", name)
        commands = {name: line.split() for name, line in COMMANDS.items()}
        for name, (job, scan) in REAL.items() if DATA.is_dir() else ():
            commands[name] = [job, scan.resolve(), "-o", job, "--overwrite"]
        for name, words in commands.items():
            print(f"{name:36}{milliseconds(partial(inbore, scratch, *words), 3) / 1000:6.2f} s")
