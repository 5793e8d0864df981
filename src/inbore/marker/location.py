"""`locate`: a series through any of the three methods."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import InputError, RegionError
from inbore.marker.acquisition import Acquisition
from inbore.marker.auto import auto
from inbore.marker.bins import FROM_PRESET, acquisition_of, magnitudes_of
from inbore.marker.calibration import calibrate
from inbore.marker.dimms import dimms
from inbore.marker.field_map import thresholded
from inbore.marker.implant import Implant
from inbore.marker.options import Options
from inbore.marker.protocol import KEYS
from inbore.marker.result import Finding, Location, Marker, View, ras
from inbore.marker.searched import Ball
from inbore.marker.tissue import Tissue
from inbore.numerics.threads import serial_blas
from inbore.series import Parameter, Series, parameters_of, require_series

_UNSTATED = ("Demodulation", "ReadoutDirection", "SlabDirection", "RFProfile")
"""What the paper's scan may have had otherwise than the preset has it."""


@serial_blas
def locate(series: Series, method: str = "auto", **options: Any) -> Location:
    """Say whether a multispectral scan shows a marker, and where. `Options` lists the keywords.

    >>> from inbore.simulate import biopsy
    >>> scan = biopsy(anatomy="site", air="adjacent", slices=8)
    >>> found = locate(scan.series)
    >>> found.verdict, len(found.hiding_places)
    ('present', 1)
    >>> bool(np.linalg.norm(found.markers[0].position_ras_mm - scan.site_ras_mm) < 0.3)
    True
    """
    require_series(series)
    chosen = Options.of(method=method, **options)
    implant = Implant(chosen.shape, chosen.length, chosen.diameter, chosen.susceptibility)
    acquisition, origins = acquisition_of(series, chosen.protocol)
    ball = _ball(chosen, acquisition)
    images, scale, missing = magnitudes_of(series, acquisition)
    open_keys = [key for key in _UNSTATED if origins[key] == FROM_PRESET]
    calibration = calibrate(images, acquisition, open_keys)
    tissue = calibration and Tissue.of(calibration, missing)
    measured: dict[str, Parameter] = {}
    if not (calibration and tissue):
        finding = Finding(verdict="indeterminate", reason="no tissue stands clear of the noise.")
    else:
        if method == "auto":
            finding, calibration = auto(calibration, tissue, implant, ball, open_keys)
        else:
            finding = _as_in_the_paper(tissue, chosen, implant, ball)
        images, acquisition = calibration.images, calibration.acquisition
        origins |= {key: "the images" for key in open_keys if key in calibration.settled}
        measured = {
            "noise": Parameter(calibration.noise.sigma * scale, "", "the images"),
            "tissue_frequency": Parameter(round(calibration.frequency), "Hz", "the images"),
        }
    assert series.affine is not None
    markers, candidates = (
        [_scaled(m, scale) for m in some] for some in (finding.markers, finding.candidates)
    )
    notes = series.notes + finding.notes
    return Location(
        **vars(replace(finding, markers=markers, candidates=candidates, notes=notes)),
        anatomy=acquisition.to_series_axes(np.linalg.norm(images, axis=0) * scale),
        affine=series.affine,
        parameters=_parameters(chosen, acquisition, origins) | measured,
        source=series.source,
    )


def _as_in_the_paper(
    tissue: Tissue, options: Options, implant: Implant, ball: Ball | None
) -> Finding:
    images, acquisition = tissue.images, tissue.acquisition
    allowed: Mask = ball.mask(acquisition) if ball else np.ones(acquisition.shape, bool)
    if options.method == "field-map":
        return thresholded(images, acquisition, tissue.noise, allowed, options.threshold_hz)
    axis = None if options.axis is None else _vector(options.axis, "axis") @ acquisition.axes
    if axis is not None and not axis.any():
        raise InputError("The axis has no length. Give a direction R,A,S, as in 0,0,1.")
    unit = None if axis is None else axis / np.linalg.norm(axis)
    return dimms(images, acquisition, allowed, implant, unit, options.window, options.threshold)


def _ball(options: Options, acquisition: Acquisition) -> Ball | None:
    if options.near is None:
        return None
    near = _vector(options.near, "near")
    centre, (first, last) = acquisition.from_ras(near), acquisition.corners(acquisition.whole)
    if any(np.abs(centre - (first + last) / 2) > (last - first + acquisition.voxel) / 2):
        raise RegionError(
            f"--near (Python: near=) is {ras(near)}, outside the scan, which runs from "
            f"{ras(acquisition.to_ras(first))} to {ras(acquisition.to_ras(last))}. DICOM viewers "
            "show LPS, whose first two numbers have the other sign."
        )
    return Ball(centre, options.radius)


def _vector(value: Any, name: str) -> Reals:
    try:
        return np.asarray_chkfinite(value, float).reshape(3)
    except TypeError, ValueError:
        raise InputError(f"Cannot use {name}={value!r}. Give three numbers, R,A,S.") from None


def _scaled(marker: Marker, scale: float) -> Marker:
    view = marker.view
    modelled = None if view.modelled is None else view.modelled * scale
    return replace(marker, view=View(view.affine, view.measured * scale, modelled))


def _parameters(
    options: Options, acquisition: Acquisition, origins: Mapping[str, str]
) -> dict[str, Parameter]:
    own = parameters_of(options, lambda _, value: np.asarray(value).tolist())
    del own["protocol"]
    keys = acquisition.protocol.as_keys()
    return own | {
        name: Parameter(keys[key], unit, origins.get(key, "default"))
        for key, (name, unit) in KEYS.items()
    }
