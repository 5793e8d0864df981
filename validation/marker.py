"""The marker tables of docs/validation.md: `python validation/marker.py [PART...]`.

The parts are sites, breasts and independent, and every scene is simulated.
validation/marker_paper.py reruns the paper's own experiments.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numba
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from inbore import InboreError, read
from inbore.marker import locate
from inbore.simulate import biopsy

from markers import SHARED, shared_truth, two_bins

SEED = 271_828
"""No constant of the methods was chosen on scenes of this seed, or those after it."""
AIR = "none", "adjacent", "surrounding"
HIT = 3.0
"""mm."""
METHODS = {
    "auto": lambda series, site: locate(series),
    "auto, two bins": lambda series, site: locate(two_bins(series)),
    "dimms, within 6 mm": lambda series, site: locate(series, "dimms", near=site, radius=6),
    "field-map, within 6 mm": lambda series, site: locate(series, "field-map", near=site, radius=6),
}


def outcome(method, series, site, axis):
    """The verdict, the markers found, and the best's error in mm, in sigmas and in degrees."""
    try:
        found = METHODS[method](series, site)
    except InboreError:
        return "refused", 0, np.inf, np.nan, np.nan
    if not found.markers or axis is None:
        return found.verdict, len(found.markers), np.inf, np.nan, np.nan
    best = found.markers[0]
    error = np.linalg.norm(best.position_ras_mm - site)
    cosine = np.nan if best.axis_ras is None else min(abs(best.axis_ras @ axis), 1)
    return (
        found.verdict,
        len(found.markers),
        error,
        error / (best.uncertainty_mm or np.nan),
        np.degrees(np.arccos(cosine)),
    )


def simulated(task):
    number, methods, scene = task
    numba.config.NUMBA_NUM_THREADS = 1
    random = np.random.default_rng(SEED + number)
    usual = {
        "air": AIR[number % 3],
        "markers": number // 3 % 2,
        "slices": int(random.choice([8, 10, 12, 14])),
    }
    scene = usual | {"snr": random.uniform(5, 20)} | scene
    scan = biopsy(seed=SEED + number, **scene)
    axis = scan.markers[0].axis_ras if scan.markers else None
    return (
        scene["air"],
        axis is not None,
        [outcome(m, scan.series, scan.site_ras_mm, axis) for m in methods],
    )


def independent(name):
    scene, series = shared_truth()[name], read(SHARED / f"{name}.nii.gz")
    outcomes = [
        outcome(method, series, scene["site_ras_mm"], scene["axis_ras"]) for method in METHODS
    ]
    return scene["air"], scene["marker_present"], outcomes


def table(title, methods, work, tasks):
    with ProcessPoolExecutor() as pool:
        airs, has_marker, outcomes = zip(*pool.map(work, tasks), strict=True)
    airs, marked = np.array(airs), np.array(has_marker)
    print(f"\n{title}: {marked.sum()} scenes with a marker, {(~marked).sum()} without")
    for method, rows in zip(methods, zip(*outcomes, strict=True), strict=True):
        verdicts, counts, errors, sigmas, degrees = map(np.array, zip(*rows, strict=True))
        hit, around = errors < HIT, airs == "surrounding"

        lines = {
            "sensitivity": share(hit, marked),
            "  where air does not surround it": share(hit, marked & ~around),
            "  where it does": share(hit, marked & around),
            "specificity": share(verdicts != "present", ~marked),
            "false second markers": share(counts > 1, marked),
            "markers called absent": share(verdicts == "absent", marked),
            "marker-free scans indeterminate": share(verdicts == "indeterminate", ~marked),
            "refused": np.sum(verdicts == "refused"),
            "error, median and 95th percentile, mm": np.percentile(errors[hit], [50, 95]).round(2),
            "the same of the axis, degrees": np.percentile(degrees[hit], [50, 95]).round(),
            "errors within twice the uncertainty": share(sigmas < 2, hit),
        }
        print(f"  {method}", *(f"    {k}: {v}" for k, v in lines.items()), sep="\n", flush=True)


def share(flags, among):
    return f"{flags[among].sum()}/{among.sum()} = {flags[among].sum() / max(among.sum(), 1):.1%}"


if __name__ == "__main__":
    parts = sys.argv[1:] or ["sites", "breasts", "independent"]
    if "sites" in parts:
        table(
            "Sites", METHODS, simulated, [(n, [*METHODS], {"anatomy": "site"}) for n in range(450)]
        )
    if "breasts" in parts:
        table(
            "Whole breasts",
            ["auto"],
            simulated,
            [(n, ["auto"], {"slices": 14}) for n in range(1002, 1038)],
        )
        lumpy = {"anatomy": "site", "air": "surrounding", "lumpiness": 0.3}
        table(
            "Walls twice as lumpy",
            ["auto"],
            simulated,
            [(n, ["auto"], lumpy) for n in range(2004, 2064)],
        )
    if "independent" in parts:
        table("Independent scenes", METHODS, independent, [f"scene{n:02}" for n in range(30)])
