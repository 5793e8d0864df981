"""The options of every command that maps temperature."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import inbore
from inbore.cli.groups import OptionGroup
from inbore.cli.shared import MM, VOXELS, region
from inbore.errors import InputError
from inbore.thermometry.options import CoilRule, Method, Options

_Forms = tuple[Path | None, str | None, str | None]


@dataclass(frozen=True)
class ThermometryOptions(OptionGroup):
    # fmt: off
    method: Annotated[Method, Option(
        help="auto is the most accurate, and checks its own maps. The rest are the papers'."
    )] = Options.method
    order: Annotated[int | None, Option(
        help="Total degree of the background. [default: auto chooses; otherwise 5]")] = None
    baseline_frames: Annotated[int, Option(
        help="Unheated frames that begin each scan: for a breathing patient, a few breaths' worth. "
        "With 0, auto maps each frame alone.")] = Options.baseline_frames
    body_temperature: Annotated[float, Option(
        help="Of unheated tissue, degrees C.")] = Options.body_temperature
    curve: Annotated[list[str] | None, Option(
        metavar="[NAME=]NIFTI", help="A region whose curve is wanted. May be repeated.")] = None
    curve_voxels: Annotated[list[str] | None, Option(
        metavar=f"[NAME=]{VOXELS}", help="Such a region, in voxels. May be repeated.")] = None
    curve_mm: Annotated[list[str] | None, Option(
        metavar=f"[NAME=]{MM}", help="Such a region, in RAS mm. May be repeated.")] = None
    lesion_dose: Annotated[float, Option(
        help="CEM43 from which tissue counts as lesion, minutes.")] = Options.lesion_dose
    r_above: Annotated[float, Option(help="CEM43's R from 43 degrees C up.")] = Options.r_above
    r_below: Annotated[float, Option(help="CEM43's R below 43 degrees C.")] = Options.r_below
    frequency_factor: Annotated[float, Option(
        help="Arrhenius' A, 1/s.")] = Options.frequency_factor
    activation_energy: Annotated[float, Option(
        help="Arrhenius' Ea, J/mol.")] = Options.activation_energy
    lesion_damage: Annotated[float, Option(
        help="Arrhenius damage from which tissue counts as lesion.")] = Options.lesion_damage
    trust_sign: Annotated[bool, Option(
        "--trust-sign", help="Keep the phase sign even if the fat's spectrum contradicts it."
    )] = False
    echo: Annotated[int | None, Option(
        help="Use this echo alone, from 0. [default: all, or else the best]")] = None
    alpha: Annotated[float, Option(help="PRF coefficient, ppm per degree C.")] = Options.alpha
    min_snr: Annotated[float, Option(
        help="Signal-to-noise ratio below which a voxel is NaN.")] = Options.min_snr
    region_file: Annotated[Path | None, Option(
        "--region", metavar="NIFTI", help="Where to fit and map. [default: all signal]")] = None
    region_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The region as a disc or ball, in voxels from 0.")] = None
    region_mm: Annotated[str | None, Option(
        metavar=MM, help="The region as a ball, in RAS mm.")] = None
    hot_spot: Annotated[Path | None, Option(
        metavar="NIFTI", help="Mapped, but left out of the fit. masked-l2 needs one.")] = None
    hot_spot_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The hot-spot mask, in voxels.")] = None
    hot_spot_mm: Annotated[str | None, Option(
        metavar=MM, help="The hot-spot mask, in RAS mm.")] = None
    frame_width_voxels: Annotated[float | None, Option(
        help="Fit only a frame this wide round the hot-spot mask. [default: all the region]"
    )] = None
    fat_mask: Annotated[Path | None, Option(
        metavar="NIFTI", help="Fat: fitted with a phase offset of its own, and NaN in the map."
    )] = None
    fat_mask_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The fat mask, in voxels.")] = None
    fat_mask_mm: Annotated[str | None, Option(
        metavar=MM, help="The fat mask, in RAS mm.")] = None
    basis: Annotated[list[Path] | None, Option(
        metavar="NIFTI", help="Further background functions, one a volume. May be repeated."
    )] = None
    fit_3d: Annotated[bool, Option(
        "--fit-3d", help="One polynomial for the volume. [default: one a slice]")] = False
    reweights: Annotated[int, Option(
        help="For reweighted-l1 and finite-difference; 0 is plain L1.")] = Options.reweights
    epsilon: Annotated[float | None, Option(
        help="Softens the reweighting, rad. [default: 0.01]")] = None
    tolerance: Annotated[float, Option(
        help="Stop once a reweight changes the residual by less than this share."
    )] = Options.tolerance
    carry_over: Annotated[bool, Option(
        "--carry-over", help="Start each frame's reweighting from the last frame's fit.")] = False
    change_penalty: Annotated[float, Option(
        help="With --carry-over: weight of the last frame's fit, where this frame's is 1."
    )] = Options.change_penalty
    tune_target: Annotated[Path | None, Option(
        metavar="NIFTI",
        help="Choose order and epsilon for the least error here in the unheated first frame."
    )] = None
    tune_target_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The tuning target, in voxels.")] = None
    tune_target_mm: Annotated[str | None, Option(
        metavar=MM, help="The tuning target, in RAS mm.")] = None
    coils: Annotated[CoilRule, Option(
        help="Reweight each coil alone, or jointly by their mean residual.")] = Options.coils
    unwrap: Annotated[bool, Option(
        help="Whether the paper's methods unwrap the phase.")] = Options.unwrap
    # fmt: on

    @property
    def files(self) -> list[Path]:
        """The masks and basis functions."""
        forms = (*self._regions().values(), *self._curves().values())
        return [Path(file) for file in (*(f[0] for f in forms), *(self.basis or ())) if file]

    def keywords(self, first: inbore.Series | None) -> dict[str, Any]:
        """For a `Thermometer` whose `first` frame is this. With none, no file is read."""
        if absent := [file for file in self.files if not file.is_file()]:
            raise InputError(f"{absent[0]} does not exist. Check the path.")
        keywords = self.named_in(Options)
        for name, forms in self._regions().items():
            keywords[name] = region(first, f"--{name.replace('_', '-')}", *forms)
        curves = {name: region(first, "--curve", *forms) for name, forms in self._curves().items()}
        basis = [] if first is None else [
            function.T
            for path in self.basis or ()
            for function in inbore.io.read_volume(path, first).reshape(*first.grid_shape, -1).T
        ]  # fmt: skip
        own = {"curves": curves or None, "basis": basis, "frame_width": self.frame_width_voxels}
        return keywords | own

    def _regions(self) -> dict[str, _Forms]:
        return {
            "region": (self.region_file, self.region_voxels, self.region_mm),
            "hot_spot": (self.hot_spot, self.hot_spot_voxels, self.hot_spot_mm),
            "fat_mask": (self.fat_mask, self.fat_mask_voxels, self.fat_mask_mm),
            "tune_target": (self.tune_target, self.tune_target_voxels, self.tune_target_mm),
        }

    def _curves(self) -> dict[str, _Forms]:
        return _named(self.curve, self.curve_voxels, self.curve_mm)


def _named(
    files: list[str] | None, voxels: list[str] | None, mm: list[str] | None
) -> dict[str, _Forms]:
    """Each region as `region` takes it. One with no name is numbered, since a file's name may
    hold the patient's."""
    regions: dict[str, _Forms] = {}
    for form, texts in enumerate((files, voxels, mm)):
        for text in texts or ():
            has_name = "=" in text and not Path(text).is_file()
            name, place = text.split("=", 1) if has_name else (f"region {len(regions) + 1}", text)
            if name in regions:
                raise InputError(f"Two curves are named {name!r}. Give each its own name.")
            regions[name] = (
                Path(place) if form == 0 else None,
                place if form == 1 else None,
                place if form == 2 else None,
            )
    return regions
