"""The phase sign, from the fat's spectrum: its minor lines lie mostly on water's side."""

from inbore.errors import InputError, MissingParameterError
from inbore.fatwater.blocks import Blocks
from inbore.fatwater.calibration import fit_spectrum, telling_sample
from inbore.fatwater.field import choose_field
from inbore.fatwater.spectrum import Model
from inbore.series import Series

FROM_DATA = "the fat's spectrum"
_DECISIVE = 0.05
"""The share by which the right sign lowers the blocks' own costs."""
_SMOOTHER = 5.0
"""The factor by which the wrong one roughens the field."""


def signed_model(
    series: Series, model: Model, blocks: Blocks, trust_sign: bool
) -> tuple[Model, str]:
    """`model` has the series' sign, or +1. Returns it fitted to the scan, and its sign's origin."""
    sample, origin = telling_sample(blocks, model), series.parameter("phase_sign").origin
    own = fit_spectrum(sample, model)
    if trust_sign:
        series.require("phase_sign")
        return own.model, origin
    other = fit_spectrum(sample, model.mirrored())
    shown = None
    # One line fits either sign alike. So it shows none, and is no rival if six fit better.
    if min(own, other, key=lambda fit: fit.costs @ sample.weights).with_six_lines is None:
        own, other = own.with_six_lines or own, other.with_six_lines or other
        lead = sample.gain(other.costs, own.costs) - sample.gain(own.costs, other.costs)
        if abs(lead) > _DECISIVE:
            shown = own.model if lead > 0 else other.model
        else:
            shown = _smoother(blocks, own.model, other.model)

    if series.phase_sign is None:
        if shown is None:
            raise MissingParameterError(
                "The phase sign is unknown, and this scan's fat does not show it. The wrong one "
                "swaps fat and water. Give --phase-sign (Python: phase_sign=), or PhaseSign in the "
                "sidecar: +1 for Siemens and Philips, -1 for GE."
            )
        return shown, FROM_DATA
    if shown is not other.model:
        return own.model, origin
    # Three echoes leave so little over that other faults can pass for the wrong sign.
    if origin.startswith("vendor") and len(model.times) > 3:
        return other.model, f"{FROM_DATA}, against the {origin}"
    raise InputError(
        f"The phase sign is {series.phase_sign:+d} ({origin}), but the fat's spectrum shows that "
        f"it is {-series.phase_sign:+d}, and the wrong one swaps fat and water. Give --phase-sign "
        f"{-series.phase_sign:+d} (Python: phase_sign=), or insist with --trust-sign."
    )


def _smoother(blocks: Blocks, one: Model, other: Model) -> Model | None:
    """With the wrong sign, the field must jump wherever fat meets water."""
    fields = [choose_field(blocks, model) for model in (one, other)]
    unavoidable = min(float(each.candidates.costs.min(axis=-1).sum()) for each in fields)
    rough = [each.energy - unavoidable + float(blocks.scatter.sum()) for each in fields]
    if max(rough) < _SMOOTHER * min(rough):
        return None
    return one if rough[0] < rough[1] else other
