"""The phase sign, from the fat's spectrum: its minor lines lie mostly on water's side."""

from inbore.errors import MissingParameterError, PhaseSignError
from inbore.fatwater.fat_lines import FatLines, Fit
from inbore.fatwater.field import roughness
from inbore.fatwater.search import Search
from inbore.fatwater.spectrum import Model
from inbore.series import Series

FROM_DATA = "the fat's spectrum"
_DECISIVE = 0.05
"""The share by which the right sign lowers the blocks' own costs."""
_SMOOTHER = 5.0
"""The factor by which the wrong one roughens the field."""


def signed_model(series: Series, lines: FatLines, trust_sign: bool) -> tuple[Model, str]:
    """`lines` has the series' sign, or +1. Returns the fitted model, and its sign's origin."""
    own, origin = lines.fit(), series.parameter("phase_sign").origin
    if trust_sign:
        series.require("phase_sign")
        return own.model, origin
    other, shown = lines.fit(mirrored=True), None
    # One line fits either sign alike. So it shows none, and is no rival if six fit better.
    if min(own, other, key=lambda fit: fit.costs @ lines.sample.weights).with_six_lines is None:
        own, other = own.with_six_lines or own, other.with_six_lines or other
        shown = _shown(lines, own, other, is_stated=series.phase_sign is not None)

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
    if origin.startswith("vendor") and len(own.model.times) > 3:
        return other.model, f"{FROM_DATA}, against the {origin}"
    raise PhaseSignError(
        f"The phase sign is {series.phase_sign:+d} ({origin}), but the fat's spectrum shows that "
        f"it is {-series.phase_sign:+d}, and the wrong one swaps fat and water. Give --phase-sign "
        f"{-series.phase_sign:+d} (Python: phase_sign=), or insist with --trust-sign."
    )


def _shown(lines: FatLines, own: Fit, other: Fit, is_stated: bool) -> Model | None:
    sample, models = lines.sample, (own.model, other.model)
    lead = sample.lead(own.costs, other.costs)
    if lead > _DECISIVE and is_stated:
        return own.model
    if abs(lead) > _DECISIVE:
        # In a uniform object, the grid's own misfit favours one sign in every block.
        finely = sample.lead(*(sample.costs(Search(model, fine=True))[0] for model in models))
        if abs(finely) > _DECISIVE and finely * lead > 0:
            return models[lead < 0]
    # With the wrong sign, the field must jump wherever fat meets water.
    rough = [roughness(lines.blocks, model) for model in models]
    return models[rough[1] < rough[0]] if max(rough) >= _SMOOTHER * min(rough) else None
