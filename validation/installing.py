"""Installs inbore as a user would, and runs the demo: `python validation/installing.py`.

A wheel and a git URL of the last commit each go into a new environment, outside the checkout. The
wheel's is then made read-only. Run as root, it drops the privilege that would let it write there.
"""

import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1].resolve()
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)


def installed(folder, source):
    venv.create(folder, with_pip=True, symlinks=True)
    subprocess.run([folder / "bin" / "pip", "install", "-q", source], check=True)
    return folder


def inbore(environment, home, *words):
    home.mkdir(exist_ok=True)
    command = [*UNPRIVILEGED, environment / "bin" / "inbore", *words]
    variables = {"HOME": str(home), "PATH": os.environ["PATH"]}
    return subprocess.run(command, cwd=home, env=variables, capture_output=True, text=True)


def demo(name, environment, home):
    for run in ("first", "second"):
        start = time.perf_counter()
        done = inbore(environment, home, "demo", "--overwrite")
        done.check_returncode()
        print(
            f"{name}, {run} run: {time.perf_counter() - start:.0f} s, "
            f"{len(list(home.rglob('report.html')))} reports, "
            f"{'says' if 'compiling' in done.stderr else 'does not say'} that it compiles"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, ROOT]
        subprocess.run(build, check=True)
        wheel = installed(scratch / "wheel", next(scratch.glob("*.whl")))
        subprocess.run(["chmod", "-R", "a-w", wheel], check=True)
        demo("A read-only wheel", wheel, scratch / "one")
        print("Kernels cached in it:", len(list(wheel.rglob("*.nbi"))))
        for words in ("monitor -o x --dicom-port 0", "batch marker . -o x --scheduler localhost:1"):
            print(inbore(wheel, scratch / "one", *words.split()).stderr, end="")
        demo("A git URL", installed(scratch / "git", f"git+{ROOT.as_uri()}"), scratch / "two")
