"""What a user may choose, and which method heeds it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from math import inf
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, get_args

from inbore.errors import InputError
from inbore.physics import PRF_COEFFICIENT

if TYPE_CHECKING:  # The command line's help loads this module, and must not wait for NumPy.
    from numpy.typing import ArrayLike

    from inbore.regions import Region

Method = Literal["auto", "baseline", "masked-l2", "reweighted-l1", "finite-difference"]
CoilRule = Literal["mean", "joint"]

HIGHEST_ORDER = 12
PAPER_ORDER, PAPER_EPSILON = 5, 0.01

_ALL = get_args(Method)
_REWEIGHTED = ("reweighted-l1", "finite-difference")
_REFERENCELESS = ("masked-l2", *_REWEIGHTED)
_FITTING = ("auto", *_REFERENCELESS)


def _option(
    default: Any,
    methods: Sequence[str] = _ALL,
    unit: str = "",
    limits: tuple[type, float, float] | None = None,
) -> Any:
    return field(default=default, metadata={"methods": methods, "unit": unit, "limits": limits})


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The keywords of `estimate` and `Thermometer`."""

    method: Method = _option("auto")
    order: int | None = _option(None, _FITTING, limits=(Integral, 0, HIGHEST_ORDER))
    """Total degree of the background. None: `auto` chooses, and the paper's methods take 5."""
    baseline_frames: int = _option(1, ("auto", "baseline"), limits=(Integral, 0, inf))
    """How many unheated frames begin the series. With 0, `auto` takes each frame alone."""
    region: Region | None = _option(None)
    """Where to fit and to map. None: wherever there is signal."""
    hot_spot: Region | None = _option(None, _FITTING)
    """Mapped, but left out of the fit."""
    frame_width: float | None = _option(None, _FITTING, "voxels", (Real, 1, 1e4))
    """Narrows the region to `hot_spot` and a frame this wide round it, voxels."""
    fat_mask: Region | None = _option(None)
    """Fitted with a phase offset of its own, and NaN in the map."""
    basis: Sequence[ArrayLike] = _option((), _FITTING)
    """Further background functions, each an array on the scan's grid."""
    fit_3d: bool = _option(False, _FITTING)
    """One polynomial in x, y and z, in place of one in x and y for each slice."""
    reweights: int = _option(25, _REWEIGHTED, limits=(Integral, 0, 10_000))
    """l_max; 0 is plain L1."""
    epsilon: float | None = _option(None, _REWEIGHTED, "rad", (Real, 1e-6, 100))
    """Of Eq. 4, rad. None: 0.01, or tuned."""
    tolerance: float = _option(0.0, _REWEIGHTED, limits=(Real, 0, 1))
    """Stop once a reweight changes the residual by less than this share of its norm."""
    carry_over: bool = _option(False, _REWEIGHTED)
    """Start each frame from the last one's coefficients."""
    change_penalty: float = _option(0.0, _REWEIGHTED, limits=(Real, 0, 1e6))
    """With `carry_over`: the weight of the last frame's background, where this frame's is 1."""
    coils: CoilRule = _option("mean", _REWEIGHTED)
    """Reweight each coil by its own residual, or jointly by the coils' mean residual."""
    tune_target: Region | None = _option(None, _REFERENCELESS)
    """Choose order and epsilon, unless given, for the least error here in the first frame."""
    unwrap: bool = _option(True, ("baseline", *_REFERENCELESS))
    """False takes the phase as it is stored."""
    echo: int | None = _option(None, limits=(Integral, 0, inf))
    """Index from 0. None: the echo whose echo time times signal is greatest."""
    alpha: float = _option(PRF_COEFFICIENT, unit="ppm/°C", limits=(Real, -0.05, -0.002))
    """The PRF coefficient, ppm/°C."""
    min_snr: float = _option(6.0, limits=(Real, 0, 1e4))
    """Voxels with a lower signal-to-noise ratio are NaN."""

    @classmethod
    def of(cls, **given: Any) -> Options:
        if unknown := sorted(given.keys() - _FIELDS.keys()):
            raise InputError(f"Unknown option {unknown[0]}. Choose from {', '.join(_FIELDS)}.")
        if "basis" in given:
            given["basis"] = () if given["basis"] is None else tuple(given["basis"])
        return cls(**given)

    def __post_init__(self) -> None:
        for name, choices in (("method", _ALL), ("coils", get_args(CoilRule))):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"Unknown {name} {getattr(self, name)!r}. Choose from {', '.join(choices)}."
                )
        for name in self.changed():
            self._check(name)
        if self.method == "masked-l2" and self.hot_spot is None:
            raise InputError(
                "masked-l2 must be told where the heat is. Give --hot-spot, --hot-spot-voxels or "
                "--hot-spot-mm (Python: hot_spot=), or use auto, which needs no mask."
            )
        if self.frame_width is not None and self.hot_spot is None:
            raise InputError("A frame lies round a hot-spot mask. Give one, or no frame width.")
        if self.change_penalty and not self.carry_over:
            raise InputError("A change penalty needs the last frame's fit. Add --carry-over.")
        if self.method == "baseline" and not self.baseline_frames:
            raise InputError("The baseline method needs baseline_frames of at least 1.")

    def with_paper_defaults(self) -> Options:
        order = PAPER_ORDER if self.order is None and self.method in _REFERENCELESS else self.order
        epsilon = self.epsilon or (PAPER_EPSILON if self.heeds("epsilon") else None)
        return replace(self, order=order, epsilon=epsilon)

    def heeds(self, name: str) -> bool:
        return self.method in _FIELDS[name].metadata["methods"]

    def changed(self) -> list[str]:
        """The names of the options that differ from their defaults."""
        return [name for name in _FIELDS if not _is_default(getattr(self, name), name)]

    def units(self) -> dict[str, str]:
        """The unit of each option that the method heeds."""
        return {name: item.metadata["unit"] for name, item in _FIELDS.items() if self.heeds(name)}

    def _check(self, name: str) -> None:
        value, metadata = getattr(self, name), _FIELDS[name].metadata
        # Every call may pass the two that `estimate` names.
        if not self.heeds(name) and name not in ("order", "baseline_frames"):
            raise InputError(
                f"The {self.method} method does not use {name}. Leave it out, or choose the "
                f"method {' or '.join(metadata['methods'])}."
            )
        if metadata["limits"]:
            kind, least, most = metadata["limits"]
            if not (isinstance(value, kind) and least <= value <= most):
                raise InputError(
                    f"Cannot use {name}={value!r}. Give a {'whole ' * (kind is Integral)}number "
                    + (f"from {least:g} to {most:g}." if most < inf else f"of {least:g} or more.")
                )


_FIELDS = {item.name: item for item in fields(Options)}


def _is_default(value: Any, name: str) -> bool:
    default = _FIELDS[name].default
    if name == "basis":
        return len(value) == 0
    return value is None if default is None else bool(value == default)
