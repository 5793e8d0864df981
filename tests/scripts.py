"""Runs the scripts of validation/ or benchmarks/, each in a process of its own."""

import argparse
import subprocess
import sys
import time
from pathlib import Path


def run_scripts(main_file, names, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", choices=names, help="[default: all]")
    failed = []
    for name in parser.parse_args().parts or names:
        print(f"\n=== {name} ===", flush=True)
        start, script = time.perf_counter(), Path(main_file).with_name(f"{name}.py")
        failed += [name] * bool(subprocess.run([sys.executable, "-u", script]).returncode)
        print(f"({time.perf_counter() - start:.0f} s)")
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
