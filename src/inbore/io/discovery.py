"""Every scan under the inputs. A format's library is imported only if a file needs it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from inbore.errors import InputError
from inbore.io.inputs import RUN_MANIFEST, PathLike, as_paths, is_run, list_files
from inbore.io.labels import Part
from inbore.io.scan import Scan

_FORMATS = {
    "nifti": r"nii(\.gz)?",
    "parrec": r"par|rec",
    "plain": r"mat|np[yz]",
    "mrd": r"h5|hdf5|mrd|ismrmrd",
    "sidecar": r"json",
}
_SUFFIX = re.compile(
    r"\.(" + "|".join(f"(?P<{name}>{suffix})" for name, suffix in _FORMATS.items()) + ")$",
    re.IGNORECASE,
)


class NoScanError(InputError):
    """None of the files is in a format that is read."""


def find_scans(
    inputs: PathLike | Iterable[PathLike], magnitude: PathLike | None, phase: PathLike | None
) -> list[Scan]:
    items = as_paths(inputs)
    if magnitude is not None or phase is not None:
        if magnitude is None or phase is None or items:
            raise InputError("Give --magnitude and --phase together, in place of other inputs.")
        return [_pair(*(list_files(as_paths(part)) for part in (magnitude, phase)))]
    files, scans = _by_format(list_files(items)), []
    if files["dicom"]:
        from inbore.io.dicom.files import dicom_scans

        scans += dicom_scans(files["dicom"])
    if files["parrec"]:
        from inbore.io.parrec import parrec_scans

        scans += parrec_scans(files["parrec"])
    if files["nifti"]:
        from inbore.io.nifti.scan import nifti_scans

        scans += nifti_scans(files["nifti"])
    if files["plain"]:
        from inbore.io.plain.scan import plain_scans

        scans += plain_scans(files["plain"])
    if files["mrd"]:
        from inbore.io.mrd.files import mrd_scans

        scans += mrd_scans(files["mrd"])
    for path in map(Path, files["sidecar"]):
        if path.name == RUN_MANIFEST and is_run(path.parent):
            from inbore.io.run.scans import stored_scans

            scans += [stored.scan for stored in stored_scans(path.parent)]
    if not scans:
        where = ", ".join(map(str, items[:3])) or "an empty list"
        raise NoScanError(
            f"There is no scan in {where}. inbore reads MR images as DICOM (also in a zip), NIfTI, "
            "PAR/REC, MATLAB, NumPy and MRD files."
        )
    return uniquely_named(scans)


def _by_format(paths: Iterable[str]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for path in paths:
        match = _SUFFIX.search(path, len(path) - 8)
        files[next(name for name in _FORMATS if match[name]) if match else "dicom"].append(path)
    return files


def _pair(magnitudes: list[str], phases: list[str]) -> Scan:
    if set(magnitudes) & set(phases):
        raise InputError("--magnitude and --phase name the same files. Give each its own.")
    formats = set(_by_format(magnitudes + phases))
    if formats == {"nifti"} and len(magnitudes) == len(phases) == 1:
        from inbore.io.nifti.scan import nifti_pair

        return nifti_pair(magnitudes[0], phases[0])
    if formats == {"plain"} and len(magnitudes) == len(phases) == 1:
        from inbore.io.plain.scan import plain_pair

        return plain_pair(magnitudes[0], phases[0])
    from inbore.io.dicom.files import dicom_pair

    parts: dict[str, Part | None] = dict.fromkeys(magnitudes, "mag")
    return dicom_pair(parts | dict.fromkeys(phases, "phase"))


def uniquely_named(scans: list[Scan]) -> list[Scan]:
    """Namesakes become 6/1, 6/2 and so on."""
    totals, counted = Counter(scan.name for scan in scans), Counter[str]()
    renamed = []
    for scan in scans:
        counted[scan.name] += 1
        if totals[scan.name] > 1:
            name = f"{scan.name}/{counted[scan.name]}"
            scan = replace(scan, name=name, aliases=[scan.name, *scan.aliases])
        renamed.append(scan)
    return renamed
