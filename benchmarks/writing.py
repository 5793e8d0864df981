"""Times each writer, each report and the readers of arrays: `python benchmarks/writing.py`."""

import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import nibabel
import numpy as np
from scipy.io import savemat

import inbore
from inbore import io, simulate
from inbore.report import page

from timing import milliseconds

SEED = 141_421


def row(name, work, peer=None):
    taken = milliseconds(work, 3)
    beside = f"{milliseconds(peer, 3) / taken:6.1f} x nibabel" if peer else ""
    print(f"  {name:34}{taken:8.0f} ms{beside}")


def files(fresh, size, slices, frames):
    print(f"{size} x {size} x {slices}, {frames} frames")
    series = simulate.hifu(size=size, slices=slices, frames=frames, seed=SEED).series
    maps = inbore.thermometry.estimate(series).temperature_change
    path = fresh() / "map.nii.gz"
    row(
        "Write a map as .nii.gz",
        partial(io.write_nifti, path, maps, series.affine),
        partial(nibabel.save, nibabel.Nifti1Image(maps, series.affine), path),
    )
    row("Write the scan as NIfTI", lambda: io.write_series(series, fresh(), "scan"))
    row("Write the scan as DICOM", lambda: io.write_dicom(series, fresh()))

    folder, arrays = fresh(), fresh()
    io.write_series(series, folder, "scan")
    np.save(arrays / "scan.npy", series.data)
    savemat(arrays / "scan.mat", {"scan": series.data[..., 0, 0]})

    def with_nibabel():
        size, phase = (nibabel.load(p).get_fdata(dtype="f4") for p in sorted(folder.glob("*.gz")))
        return size * np.exp(1j * phase)

    row("Read NIfTI", partial(inbore.read, folder), with_nibabel)
    row("Read .npy", partial(inbore.read, arrays / "scan.npy", axes="x y z time echo coil"))
    row("Read .mat", partial(inbore.read, arrays / "scan.mat", axes="x y z time"))


def results(fresh):
    print("Results: the report alone, and all of `write`")
    for size, slices in ((128, 1), (256, 8)):
        scene, folder = {"size": size, "seed": SEED}, fresh()
        io.write_dicom(simulate.hifu(**scene, slices=slices).series, folder)
        heat = inbore.thermometry.estimate(inbore.read(folder))
        tissue = inbore.fatwater.separate(
            simulate.prostate(**scene, slices=slices, frames=6).series.frame(0)
        )
        found = inbore.marker.locate(simulate.biopsy(**scene, slices=slices + 7).series)
        for result, report in (
            (heat, page.thermometry_files),
            (tissue, page.fatwater_files),
            (found, page.marker_files),
        ):
            name = f"{type(result).__name__}, {size}"
            row(f"{name}: report", partial(report, result))
            row(f"{name}: write", partial(inbore.write, result, fresh(), overwrite=True))
        with_dicom = partial(inbore.write, heat, fresh(), overwrite=True, dicom=True)
        row(f"Thermometry, {size}: with DICOM", with_dicom)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        numbers = count()

        def fresh():
            (folder := Path(scratch) / str(next(numbers))).mkdir()
            return folder

        files(fresh, 128, 1, 30)
        files(fresh, 256, 5, 60)
        results(fresh)
