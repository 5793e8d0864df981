"""Prints a fat-water peer's median ms. It runs in the peer's own interpreter, without inbore."""

import sys
from importlib.resources import files

import numpy as np

from timing import milliseconds


def pycsemri(scan):
    from pycsemri.VARPRO_LUT import VARPRO_LUT

    period = 1 / np.diff(scan["times"]).mean()
    species = [{"relAmps": [1.0], "frequency": [0.0]}]
    species += [{"relAmps": scan["shares"].tolist(), "frequency": scan["places"].tolist()}]
    settings = {"SUBSAMPLE": 2, "range_fm": [-period / 2, period / 2], "NUM_FMS": 61}
    settings |= {"range_r2star": [0, 100], "NUM_R2STARS": 11, "species": species}
    known = {"TE": scan["times"], "FieldStrength": float(scan["tesla"]), "PrecessionIsClockwise": 1}
    slices = np.moveaxis(scan["images"], 2, 0)
    return milliseconds(lambda: [VARPRO_LUT(known | {"images": s}, settings) for s in slices], 7)


def mri_fatwater(scan):
    from mri_fatwater import fatwater

    spectrum = {"fatCS": (4.7 + scan["places"]).tolist(), "relAmps": scan["shares"].tolist()}

    def separate():
        fatwater.separate(
            data=np.moveaxis(scan["images"], -1, 0),
            data_params={"B0": float(scan["tesla"]), "t": scan["times"].tolist()},
            algo_param_file=files("mri_fatwater") / "configs" / "algoParams.yml",
            model_params={"watCS": 4.7} | spectrum,
        )

    return milliseconds(separate, 1)


if __name__ == "__main__":
    peer = {"pycsemri": pycsemri, "mri_fatwater": mri_fatwater}[sys.argv[1]]
    print("\nmedian", peer(dict(np.load(sys.argv[2]))), file=sys.stderr)
