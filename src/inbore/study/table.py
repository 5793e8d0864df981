"""results.csv: a row for each scan."""

import csv
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

NAME = "results.csv"
Row = dict[str, Any]

# What a spreadsheet would run; some split cells at semicolons. And what it would take for a number.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@])")
_NUMBER = re.compile(r"[\d\s.,:/%-]+([eE][+-]?\d+)?")


def _thermometry(summary: Mapping[str, Any]) -> Row:
    spot, dose, statuses = summary["hot_spot"], summary["dose"] or {}, summary["slice_statuses"]
    return {
        "frames": summary["shape"][3],
        "peak_change_c": spot["peak_c"],
        "uncertainty_c": spot["uncertainty_c"],
        "peak_frame": spot["frame"],
        **{
            name: dose.get(name)
            for name in (
                "greatest_cem43_min",
                "lesion_voxels",
                "lesion_volume_mm3",
                "lower_bound_voxels",
            )
        },
        "ended_hot": any(scan["ended_hot"] for scan in summary["scans"]),
        "blanked_voxels": (summary["blanked"] or {}).get("voxels", 0),
        "ambiguous_voxels": summary["most_ambiguous_voxels"],
        "unusable_slice_images": statuses.get("unusable", 0),
    } | {
        f"{key} {name}": region[key]
        for name, region in summary["regions"].items()
        for key in ("greatest_mean_c", "greatest_cem43_min")
    }


def _fatwater(summary: Mapping[str, Any]) -> Row:
    counts = {f"{label}_voxels": summary["labels"][label] for label in ("water", "fat", "both")}
    return counts | {"doubtful_voxels": summary["doubtful_voxels"]}


def _marker(summary: Mapping[str, Any]) -> Row:
    best: Mapping[str, Any] = next(iter(summary["markers"]), {})
    place = zip(("r_mm", "a_mm", "s_mm"), best.get("position_ras_mm", [None] * 3), strict=True)
    return {
        "verdict": summary["verdict"],
        "markers": len(summary["markers"]),
        **dict(place),
        "uncertainty_mm": best.get("uncertainty_mm"),
        "score": best.get("score"),
        "hiding_places": len(summary["hiding_places"]),
        "statement": summary["statement"],
    }


_FIGURES: dict[str, Callable[[Mapping[str, Any]], Row]] = {
    "thermometry": _thermometry,
    "fatwater": _fatwater,
    "marker": _marker,
}


def figures_of(summary: Mapping[str, Any]) -> Row:
    has_no_baseline = "baseline" not in summary.get("slice_statuses", ["baseline"])
    caution = ["There is no baseline, so a bump in the field can read as heat."] * has_no_baseline
    notes = " ".join([*summary["notes"], *summary.get("doubts", ()), *caution])
    return _FIGURES[summary["job"]](summary) | {"notes": notes}


def write_table(path: Path, rows: Sequence[Row]) -> None:
    # The mark at its start tells Excel that it is UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        columns = list(dict.fromkeys(name for row in rows for name in row))
        for cells in (columns, *(map(row.get, columns) for row in rows)):
            writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)


def _as_text(text: str) -> str:
    text = " ".join(text.split())
    return f"'{text}" if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)
