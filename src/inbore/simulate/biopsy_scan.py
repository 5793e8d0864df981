"""A multispectral scan after a breast biopsy."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from scipy.spatial.transform import Rotation

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.marker import PAPER_PROTOCOL, Implant, Protocol
from inbore.marker.acquisition import Acquisition
from inbore.marker.imprint import Imprint, reach
from inbore.marker.spins import Grid, image
from inbore.numerics.resampling import resampled
from inbore.numerics.threads import serial_blas
from inbore.series import Series
from inbore.simulate.breast import Anatomy, Breast, Pocket, induced_field
from inbore.simulate.limits import check_numbers

Air = Literal["none", "adjacent", "surrounding", "floating"]

VOXEL = 210 / 256, 210 / 256, 2.0
"""The paper's, mm: to the front, to the head and to the right."""
_FAINTEST = 5.0
"""Hz: where a marker's field is let go."""
_SCALE, _ECHO_TIME = 1000.0, 0.017


@dataclass(frozen=True, eq=False)
class PlacedMarker:
    position_ras_mm: Reals
    axis_ras: Reals
    implant: Implant


@dataclass(frozen=True, eq=False)
class BiopsyScan:
    series: Series
    """Magnitudes, with the bins on the echo axis."""
    markers: tuple[PlacedMarker, ...]
    site_ras_mm: Reals
    """Where the first marker is, or would have been."""
    cavity_ras_mm: Reals | None

    @property
    def truth(self) -> dict[str, Any]:
        """As plain values."""
        markers = [
            {"position_ras_mm": m.position_ras_mm.tolist(), "axis_ras": m.axis_ras.tolist()}
            | asdict(m.implant)
            for m in self.markers
        ]
        places = {"site_ras_mm": self.site_ras_mm, "cavity_ras_mm": self.cavity_ras_mm}
        return {"markers": markers} | {name: np.asarray(p).tolist() for name, p in places.items()}


@serial_blas
def biopsy(
    *,
    anatomy: Anatomy = "breast",
    air: Air = "adjacent",
    markers: int = 1,
    implant: Implant | None = None,
    axis: Sequence[float] | None = None,
    size: int | None = None,
    slices: int = 14,
    snr: float = 12.0,
    lumpiness: float = 0.15,
    protocol: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> BiopsyScan:
    """The paper's sagittal scan, or that with some of its `protocol` keys changed.

    A "breast" has skin, outside air, a lung and a needle track, and a "site" is 48 voxels of its
    inside. Both have fat, gland, coil shading, an uneven field and bubbles; a "gel" has none,
    and its site is its middle voxel.
    `air` says how a cavity lies to the first marker, whose wall has lumps of `lumpiness` mm.
    Further markers lie elsewhere in tissue. With no `implant`, each is a titanium rod or hourglass
    1 to 1.5 mm wide, and with no `axis` (RAS) it points anywhere. `snr` is of the tissue round the
    site, in a bin that excites it fully.
    """
    size = (256 if anatomy == "breast" else 48) if size is None else size
    _check(anatomy, air, markers, size, slices, snr, lumpiness, seed)
    random = np.random.default_rng(seed)
    acquired = Protocol.of({**PAPER_PROTOCOL, **(protocol or {})})
    affine = np.eye(4)
    affine[:3, :3] = np.eye(3)[:, [1, 2, 0]] * VOXEL
    affine[:3, 3] = random.uniform(-40, 40, 3) - affine[:3, :3] @ [size / 2, size / 2, slices / 2]
    acquisition = Acquisition.of(acquired, affine, (size, size, slices))
    breast = Breast.random(anatomy, (np.array(acquisition.shape) - 1) * acquisition.voxel, random)
    site, *others = _places(breast, max(markers, 1), random)
    if anatomy == "gel":
        site = np.array(acquisition.shape) // 2 * acquisition.voxel
    cavity = [] if air == "none" else [_cavity(site, air, lumpiness, random)]
    pockets = cavity + ([] if anatomy == "gel" else _bubbles(site, random))
    if anatomy == "breast":
        pockets = _track(breast, cavity[0].centre if cavity else site, random) + pockets
    placed = [
        PlacedMarker(
            acquisition.to_ras(place),
            _direction(random) if axis is None else np.divide(axis, np.linalg.norm(axis)),
            implant
            or Implant(("rod", "hourglass")[random.integers(2)], 3.0, random.uniform(1, 1.5)),
        )
        for place in [site, *others][:markers]
    ]
    signal = _signal(acquisition, breast, pockets, placed, site, random)
    noise = random.standard_normal((2, *signal.shape), np.float32) / np.float32(snr)
    magnitude = acquisition.to_series_axes(_SCALE * np.hypot(signal + noise[0], noise[1]))
    series = Series.from_array(
        magnitude,
        "x y z echo",
        echo_times=[_ECHO_TIME] * len(signal),
        field_strength=acquired.field_strength,
        affine=affine,
        protocol={key: value for key, value in acquired.as_keys().items() if value is not None},
    )
    return BiopsyScan(
        series,
        tuple(placed),
        acquisition.to_ras(site),
        acquisition.to_ras(cavity[0].centre) if cavity else None,
    )


def _signal(
    acquisition: Acquisition,
    breast: Breast,
    pockets: list[Pocket],
    placed: list[PlacedMarker],
    site: Reals,
    random: np.random.Generator,
) -> Reals:
    per_voxel = (3, 2, 2) if acquisition.shape[1] > 96 else (6, 3, 3)
    grid = Grid.over(acquisition.whole, acquisition.voxel, per_voxel, (3, 6, 6))
    density, shift, susceptibility = breast.spins(pockets, grid)
    field = induced_field(susceptibility, grid, acquisition.b0)
    if breast.anatomy != "gel":
        field += _shim(field, density, grid, random)
    near = tuple(
        np.abs(nodes - middle) < 15 for nodes, middle in zip(grid.nodes, site, strict=True)
    )
    typical = np.mean(around := density[np.ix_(*near)], where=around > 0.3 * around.max())
    hertz = np.float32(acquisition.hertz_per_ppm)
    # Tissue goes on beyond the scan. It fades, or its edge would ring into view.
    for axis, nodes in enumerate(grid.nodes):
        fade = np.minimum(
            np.minimum(nodes - nodes[0], nodes[-1] - nodes) / (5 if axis == 0 else 4), 1
        )
        density *= np.expand_dims(np.sin(np.pi / 2 * fade) ** 2, tuple(range(1, 3 - axis)))
    signal = image(
        acquisition, acquisition.whole, grid, (density, hertz * (field + shift)), blurred=True
    )

    def surroundings(centred: Grid, position: Reals) -> tuple[Reals, Reals]:
        fine = centred.moved(position)
        density, shift, _ = breast.spins(pockets, fine)
        places = [
            (n - even[0]) / w[0]
            for n, even, w in zip(fine.nodes, grid.nodes, grid.widths, strict=True)
        ]
        return density, hertz * (resampled(field, places) + shift)

    for marker in placed:
        position = acquisition.from_ras(marker.position_ras_mm)
        radius = reach(marker.implant, acquisition, _FAINTEST) + 6
        box = acquisition.box(position - radius, position + radius)
        imprint = Imprint.graded(marker.implant, acquisition, _FAINTEST, 0.55)
        signal[:, *box] += imprint(
            box, position, marker.axis_ras @ acquisition.axes, 1.0, surroundings
        )
    return np.asarray(signal / typical)


def _shim(field: Reals, density: Reals, grid: Grid, random: np.random.Generator) -> Reals:
    """ppm: a plane that levels the field over the tissue, and a tilt and offset that it misses."""
    z, y, x = np.ix_(*(nodes - nodes.mean() for nodes in grid.nodes))
    some = (slice(None, None, 4),) * 3
    inside = density[some] > 0
    design = np.column_stack([v[some][inside] for v in np.broadcast_arrays(np.float32(1), z, y, x)])
    plane = -np.linalg.lstsq(design, field[some][inside])[0]
    plane += random.normal(0, [0.5, *[1.2 / np.ptp(x)] * 3])
    return np.asarray(plane[0] + plane[1] * z + plane[2] * y + plane[3] * x)


def _places(breast: Breast, count: int, random: np.random.Generator) -> list[Reals]:
    """Well inside the scan and the body, and 8 mm apart."""
    places: list[Reals] = []
    for _ in range(10_000):
        margin = np.minimum([3.2, 10.5, 10.5] if not places else [3.2, 4, 4], breast.extent / 2)
        place = random.uniform(margin, breast.extent - margin)
        is_inside = breast.anatomy != "breast" or (
            breast.under_skin(*place) > 12 and place[2] > 0.3 * breast.extent[2]
        )
        if is_inside and all(np.linalg.norm(place - other) > 8 for other in places):
            places.append(place)
        if len(places) == count:
            return places
    raise InputError(f"There is no room for {count} markers. Give a larger size.")


def _cavity(site: Reals, air: Air, lumpiness: float, random: np.random.Generator) -> Pocket:
    lumps = np.array(
        [[*random.uniform(0.6, 1.5) * _direction(random), lumpiness / 2] for _ in range(8)]
    )
    turn = Rotation.random(None, random).as_matrix()
    pocket = Pocket(np.zeros(3), random.uniform(2.5, 5, 3), turn, lumps[: 8 * (lumpiness > 0)])
    gaps = {"adjacent": (0.8, 3.0), "surrounding": (-1.5, -0.5), "floating": (0, 0)}
    ray = np.linspace(0, 12, 600)[:, None] * _direction(random)
    beyond = pocket.outside(ray) > random.uniform(*gaps[air])
    return replace(pocket, centre=site - ray[beyond.argmax()] * (air != "floating"))


def _bubbles(site: Reals, random: np.random.Generator) -> list[Pocket]:
    return [
        Pocket.ball(site + random.uniform(5, 12) * _direction(random), random.uniform(0.6, 2.2))
        for _ in range(random.integers(4))
    ]


def _track(breast: Breast, end: Reals, random: np.random.Generator) -> list[Pocket]:
    """Blood from the skin to the site, with lengths of air or a plastic obturator in it."""
    angle = random.uniform(-2, 2)
    direction = np.array([random.uniform(-0.15, 0.15), np.sin(angle), np.cos(angle)])
    turn = np.linalg.qr(np.column_stack([direction, np.eye(3)[:, :2]]))[0]
    along = np.arange(7.0, 200.0)
    length = along[np.argmax(breast.under_skin(*(end + along[:, None] * direction).T) < -3)]
    radius, is_plugged = random.uniform(1.0, 2.0), random.random() < 0.3

    def piece(middle: float, half: float, width: float, content: Any) -> Pocket:
        radii = np.array([half, width, width])
        return Pocket(end + middle * direction, radii, turn, np.zeros((0, 4)), content)

    pieces = [piece(middle, 8, radius + 0.7, "blood") for middle in np.arange(8, length, 5)]
    if is_plugged:
        return pieces + [
            piece(middle, 8, radius, "plastic") for middle in np.arange(17, length + 4, 3)
        ]
    middles = [middle for middle in np.arange(17, length + 4, 6) if random.random() < 0.6]
    return pieces + [piece(middle, random.uniform(3, 8), radius, "air") for middle in middles]


def _direction(random: np.random.Generator) -> Reals:
    vector = random.standard_normal(3)
    return np.asarray(vector / np.linalg.norm(vector))


def _check(
    anatomy: str,
    air: str,
    markers: int,
    size: int,
    slices: int,
    snr: float,
    lumpiness: float,
    seed: int,
) -> None:
    for name, value, choices in (("anatomy", anatomy, Anatomy), ("air", air, Air)):
        if value not in get_args(choices):
            raise InputError(
                f"Unknown {name} {value!r}. Choose from {', '.join(get_args(choices))}."
            )
    check_numbers(
        markers=(markers, 0, 8),
        size=(size, 96 if anatomy == "breast" else 24, 384),
        slices=(slices, 4, 32),
        snr=(snr, 0.1, np.inf),
        lumpiness=(lumpiness, 0, 1),
        seed=(seed, 0, np.inf),
    )
