"""What a user may choose, and which method heeds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from inbore.choices import Choices, Range
from inbore.errors import InputError
from inbore.physics import PRF_COEFFICIENT

if TYPE_CHECKING:  # The command line's help loads this module, and must not wait for NumPy.
    from numpy.typing import ArrayLike

    from inbore.regions import Region

Method = Literal[
    "auto", "fat-referenced", "baseline", "masked-l2", "reweighted-l1", "finite-difference"
]
CoilRule = Literal["mean", "joint"]

HIGHEST_ORDER = 12
PAPER_ORDER, PAPER_EPSILON = 5, 0.01

_CORRECTING = ("auto", "fat-referenced")
_REWEIGHTED = ("reweighted-l1", "finite-difference")
_REFERENCELESS = ("masked-l2", *_REWEIGHTED)
_FITTING = (*_CORRECTING, *_REFERENCELESS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Options(Choices):
    """The keywords of `estimate` and `Thermometer`."""

    method: Method = "auto"
    order: int | None = None
    """Total degree of the background. None: `auto` chooses, and the paper's methods take 5."""
    baseline_frames: int = 1
    """How many unheated frames begin each scan. With 0, `auto` takes each frame alone."""
    region: Region | None = None
    """Where to fit and to map. None: wherever there is signal."""
    hot_spot: Region | None = None
    """Mapped, but left out of the fit."""
    frame_width: float | None = None
    """Narrows the region to `hot_spot` and a frame this wide round it, voxels."""
    fat_mask: Region | None = None
    """Fitted with a phase offset of its own, and NaN in the map."""
    basis: Sequence[ArrayLike] = ()
    """Further background functions, each an array on the scan's grid."""
    fit_3d: bool = False
    """One polynomial in x, y and z, in place of one in x and y for each slice."""
    reweights: int = 25
    """l_max; 0 is plain L1."""
    epsilon: float | None = None
    """Of Eq. 4, rad. None: 0.01, or tuned."""
    tolerance: float = 0.0
    """Stop once a reweight changes the residual by less than this share of its norm."""
    carry_over: bool = False
    """Start each frame from the last one's coefficients."""
    change_penalty: float = 0.0
    """With `carry_over`: the weight of the last frame's background, where this frame's is 1."""
    coils: CoilRule = "mean"
    """Reweight each coil by its own residual, or jointly by the coils' mean residual."""
    tune_target: Region | None = None
    """Choose order and epsilon, unless given, for the least error here in the first frame."""
    unwrap: bool = True
    """False takes the phase as it is stored."""
    echo: int | None = None
    """Use this one alone, counted from 0. None: all of them if the method can, else the best."""
    trust_sign: bool = False
    """Keep the series' phase sign even if the fat's spectrum contradicts it."""
    alpha: float = PRF_COEFFICIENT
    """The PRF coefficient, ppm/°C."""
    min_snr: float = 6.0
    """Voxels with a lower signal-to-noise ratio are NaN."""
    body_temperature: float = 37.0
    """Of unheated tissue, °C."""
    curves: Mapping[str, Region] | None = None
    """Regions, by name, whose temperature is wanted in each frame."""
    lesion_dose: float = 240.0
    """The CEM43 from which tissue counts as lesion, minutes."""
    r_above: float = 0.5
    """CEM43's R, at or above 43 °C."""
    r_below: float = 0.25
    frequency_factor: float = 3.1e98
    """Arrhenius' A, 1/s. This and the next are Henriques'."""
    activation_energy: float = 6.28e5
    """J/mol."""
    lesion_damage: float = 1.0
    """The Arrhenius damage from which tissue counts as lesion by that model."""

    CHOICES: ClassVar = {"method": Method, "coils": CoilRule}
    ONLY_FOR: ClassVar = {
        **dict.fromkeys(("order", "hot_spot", "frame_width", "basis", "fit_3d"), _FITTING),
        **dict.fromkeys(
            ("reweights", "epsilon", "tolerance", "carry_over", "change_penalty", "coils"),
            _REWEIGHTED,
        ),
        "baseline_frames": (*_CORRECTING, "baseline"),
        "tune_target": _REFERENCELESS,
        "unwrap": ("baseline", *_REFERENCELESS),
        "echo": ("auto", "baseline", *_REFERENCELESS),
        "trust_sign": _CORRECTING,
    }
    TOLERATED: ClassVar = ("order", "baseline_frames")
    RANGES: ClassVar = {
        "order": Range(0, HIGHEST_ORDER, whole=True),
        "baseline_frames": Range(0, inf, whole=True),
        "frame_width": Range(1, 1e4),
        "reweights": Range(0, 10_000, whole=True),
        "epsilon": Range(1e-6, 100),
        "tolerance": Range(0, 1),
        "change_penalty": Range(0, 1e6),
        "echo": Range(0, inf, whole=True),
        "alpha": Range(-0.05, -0.002),
        "min_snr": Range(0, 1e4),
        "body_temperature": Range(0, 60),
        "lesion_dose": Range(1, 1e9),
        "r_above": Range(0.05, 0.95),
        "r_below": Range(0.05, 0.95),
        "frequency_factor": Range(1, 1e300),
        "activation_energy": Range(5e4, 2e6),
        "lesion_damage": Range(0.01, 1e6),
    }
    UNITS: ClassVar = {
        "frame_width": "voxels",
        "epsilon": "rad",
        "alpha": "ppm/°C",
        "body_temperature": "°C",
        "lesion_dose": "min",
        "frequency_factor": "1/s",
        "activation_energy": "J/mol",
    }

    @classmethod
    def of(cls, **given: Any) -> Self:
        if "basis" in given:
            given["basis"] = () if given["basis"] is None else tuple(given["basis"])
        return super().of(**given)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method == "masked-l2" and self.hot_spot is None:
            raise InputError(
                "masked-l2 must be told where the heat is. Give --hot-spot, --hot-spot-voxels or "
                "--hot-spot-mm (Python: hot_spot=), or use auto, which needs no mask."
            )
        if self.frame_width is not None and self.hot_spot is None:
            raise InputError("A frame lies round a hot-spot mask. Give one, or no frame width.")
        if self.change_penalty and not self.carry_over:
            raise InputError("A change penalty needs the last frame's fit. Add --carry-over.")
        if self.method in ("baseline", "fat-referenced") and not self.baseline_frames:
            raise InputError(f"The {self.method} method needs baseline_frames of at least 1.")
        if not isinstance(self.curves, Mapping | None):
            raise InputError('Give curves as a dict of regions by name: {"nerve": mask}.')

    @property
    def corrects(self) -> bool:
        """Whether the method follows motion, combines echoes and checks its maps."""
        return self.method in _CORRECTING

    @property
    def unheated_frames(self) -> int:
        """How many frames of each scan the method takes as its baseline."""
        return self.baseline_frames * self.heeds("baseline_frames")

    def with_paper_defaults(self) -> Options:
        order = PAPER_ORDER if self.order is None and self.method in _REFERENCELESS else self.order
        epsilon = self.epsilon or (PAPER_EPSILON if self.heeds("epsilon") else None)
        return replace(self, order=order, epsilon=epsilon)
