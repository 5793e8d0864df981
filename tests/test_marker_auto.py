"""The default detector, on the package's scenes and on independent ones."""

from dataclasses import replace

import numpy as np
import pytest
from nibabel.orientations import apply_orientation, inv_ornt_aff
from scipy.spatial.transform import Rotation

import inbore
from inbore.marker import Implant, locate
from inbore.numerics.threads import parallel_map
from inbore.simulate import biopsy

from markers import SHARED, error, shared_truth, site, two_bins, with_keys


def test_the_independent_scenes(real_data):
    truth = shared_truth()
    names = [f"scene{n:02}" for n in (2, 3, 6, 9, 10, 12, 23, 26, 27, 30, 31, 32, 33, 34, 35)]
    results = parallel_map(lambda name: locate(inbore.read(SHARED / f"{name}.nii.gz")), names)
    for name, found in zip(names, results, strict=True):
        scene = truth[name]
        if scene["air"] == "floating":
            assert found.verdict != "present"
            assert np.linalg.norm(found.hiding_places[0].position_ras_mm - scene["site_ras_mm"]) < 1
            assert "afloat" in found.statement
            assert "afloat" in repr(found)
        elif scene["marker_present"]:
            assert len(found.markers) == 1, name
            assert error(found, scene["centre_ras_mm"]) < (
                0.7 if scene["air"] == "surrounding" else 0.3
            )
            assert (
                scene["air"] == "surrounding"
                or abs(found.markers[0].axis_ras @ scene["axis_ras"]) > 0.95
            )
        else:
            assert found.verdict != "present", name
            assert bool(found.hiding_places) == (scene["air"] != "none")


def test_one_cavity_is_one_hiding_place(real_data):
    assert len(locate(inbore.read(SHARED / "scene00.nii.gz")).hiding_places) == 1


@pytest.mark.parametrize("markers", [0, 2])
def test_a_breast_with_skin_a_track_and_a_cavity(markers):
    scan = biopsy(size=128, slices=8, markers=markers, snr=14, seed=11)
    found = locate(scan.series)
    assert len(found.markers) == markers
    for true in scan.markers:
        assert (
            min(np.linalg.norm(m.position_ras_mm - true.position_ras_mm) for m in found.markers)
            < 0.3
        )
    assert (
        min(np.linalg.norm(p.position_ras_mm - scan.cavity_ras_mm) for p in found.hiding_places)
        < 1.5
    )
    assert [m.score for m in found.markers] == sorted(
        (m.score for m in found.markers), reverse=True
    )


@pytest.mark.parametrize("turn", [[(2, -1), (0, 1), (1, -1)], [(1, -1), (2, 1), (0, 1)]])
def test_the_arrays_orientation_changes_nothing(turn):
    series = site(seed=1).series
    turned = replace(
        series,
        data=np.array(apply_orientation(series.data, turn)),
        affine=series.affine @ inv_ornt_aff(turn, series.grid_shape),
    )
    plain, found = locate(series), locate(turned)
    assert error(found, plain.markers[0].position_ras_mm) < 0.06
    assert abs(found.markers[0].axis_ras @ plain.markers[0].axis_ras) > 0.99
    assert found.anatomy.shape == turned.grid_shape


def test_a_scan_turned_about_b0_keeps_its_marker():
    scan, turn = site(seed=1), np.eye(4)
    turn[:3, :3] = Rotation.from_euler("z", 20, degrees=True).as_matrix()
    found = locate(replace(scan.series, affine=turn @ scan.series.affine))
    assert error(found, turn[:3, :3] @ scan.site_ras_mm) < 0.2


@pytest.mark.parametrize(
    ("implant", "protocol"),
    [
        (Implant("rod", 4.5, 0.8, 180), {}),
        (Implant("rod", 2.5, 0.5, 4000), {}),
        (Implant("sphere", diameter=1.8), {"SpectralBinOffsets": list(range(-2500, 3000, 1000))}),
        (Implant(), {"MagneticFieldStrength": 3.0}),
    ],
    ids=["seed", "steel", "ball", "3 T"],
)
def test_other_implants_and_protocols(implant, protocol):
    scan = biopsy(anatomy="site", air="none", slices=8, implant=implant, protocol=protocol, seed=3)
    described = {
        name: getattr(implant, name) for name in ("shape", "length", "diameter", "susceptibility")
    }
    found = locate(scan.series, **described)
    assert len(found.markers) == 1
    assert error(found, scan.site_ras_mm) < 0.3
    assert found.markers[0].strength == pytest.approx(1, abs=0.3)
    assert (found.markers[0].axis_ras is None) == (implant.shape == "sphere")


def test_steel_where_titanium_was_expected_is_not_absent():
    scan = biopsy(
        anatomy="site", air="none", slices=8, implant=Implant("rod", 3, 0.6, 5000), seed=3
    )
    found = locate(scan.series)
    assert found.verdict == "present"
    assert error(found, scan.site_ras_mm) < 2
    assert "as magnetic" in found.notes[0]


def test_near_leaves_out_an_old_clip():
    scan = site(markers=2, seed=5, snr=15)
    new, old = (marker.position_ras_mm for marker in scan.markers)
    found = locate(scan.series, near=new, radius=6)
    assert len(found.markers) == 1
    assert error(found, new) < 0.3
    elsewhere = locate(
        scan.series, near=(new + old) / 2, radius=np.linalg.norm(new - old) / 2 - 1.5
    )
    assert (elsewhere.verdict, elsewhere.markers) == ("absent", [])
    assert "within" in elsewhere.statement
    assert "just outside" in elsewhere.notes[0]


@pytest.mark.parametrize(
    "keys",
    [
        {"Demodulation": "bin", "ReadoutDirection": [0, -1, 0]},
        {"ReadoutDirection": [0, -1, 0], "SlabDirection": [-1, 0, 0], "RFProfile": "spin-echo"},
    ],
)
def test_a_preset_gives_way_to_the_images_and_a_file_does_not(keys):
    scan = biopsy(anatomy="site", air="none", slices=8, protocol=keys, seed=6)
    found = locate(replace(scan.series, protocol={}), protocol="dimms")
    assert error(found, scan.site_ras_mm) < 0.2
    assert found.parameters["readout_direction"].value == [0, -1, 0]
    assert found.parameters["readout_direction"].origin == "the images"
    assert found.parameters["slab_gradient"].origin == "preset dimms"
    for key in keys:
        with pytest.raises(inbore.InboreError, match=key):
            locate(with_keys(scan.series, **{key: inbore.marker.PAPER_PROTOCOL[key]}))


def test_a_cropped_scan_needs_its_slab_centre():
    scan = site(slices=14, seed=9)
    series, last = (
        scan.series,
        int(np.linalg.solve(scan.series.affine, [*scan.site_ras_mm, 1])[2]) > 6,
    )
    first, affine = 6 * last, series.affine.copy()
    affine[:3, 3] += first * affine[:3, 2]
    cropped = replace(series, data=series.data[:, :, first : first + 8], affine=affine)
    with pytest.raises(inbore.InboreError, match="SlabCentre"):
        locate(cropped)
    centre = (series.affine @ [24, 24, 6.5, 1])[:3]
    assert error(locate(with_keys(cropped, SlabCentre=centre.tolist())), scan.site_ras_mm) < 0.2


def test_two_bins_find_a_marker_but_cannot_clear_slices_that_they_miss():
    assert error(locate(two_bins(site(seed=1).series)), site(seed=1).site_ras_mm) < 0.4
    found = locate(two_bins(site(slices=14, markers=0, snr=8, seed=2).series))
    assert found.verdict == "indeterminate"
    assert "too weak" in found.reason


def test_coils_scale_and_threads_change_nothing_that_matters(monkeypatch):
    scan, random = site(snr=1000, seed=1), np.random.default_rng(0)
    noise = random.normal(0, 60, (2, *scan.series.data.shape[:5], 8))
    coils = replace(
        scan.series, data=(scan.series.data / 8**0.5 + noise[0] + 1j * noise[1]).astype("c8")
    )
    found = locate(coils)
    assert len(found.markers) == 1
    assert error(found, scan.site_ras_mm) < 0.3
    assert found.parameters["noise"].value == pytest.approx(60, rel=0.1)
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    again = locate(replace(coils, data=coils.data * 2.0**-40))
    assert np.array_equal(again.markers[0].position_ras_mm, found.markers[0].position_ras_mm)


@pytest.mark.parametrize("method", ["auto", "dimms", "field-map"])
@pytest.mark.parametrize("coils", [0, 1, 8])
def test_noise_alone_has_no_verdict(method, coils):
    series = site(seed=1).series
    noise = np.random.default_rng(coils).normal(size=(2 * coils, *series.data.shape))
    found = locate(replace(series, data=np.sqrt(np.sum(noise**2, axis=0)).astype("c8")), method)
    assert (found.verdict, found.markers) == ("indeterminate", [])


def test_faint_tissue_is_never_cleared():
    assert locate(site(markers=0, snr=2.2, seed=4).series).verdict == "indeterminate"
    assert locate(site(markers=0, snr=12, seed=4).series).verdict == "absent"


def test_a_readout_along_the_other_axis_is_found_out():
    scan = biopsy(
        anatomy="site", air="none", slices=8, protocol={"ReadoutDirection": [0, 0, 1]}, seed=6
    )
    found = locate(replace(scan.series, protocol={}), protocol="dimms", near=scan.site_ras_mm)
    assert error(found, scan.site_ras_mm) < 0.2
    assert found.parameters["readout_direction"].value == [0, 0, 1]
    assert found.anatomy == pytest.approx(locate(scan.series).anatomy, rel=1e-4)
    with pytest.raises(inbore.InboreError, match="ReadoutDirection"):
        locate(with_keys(scan.series, ReadoutDirection=[0, 1, 0]))


def reshaded(scan, factor, snr):
    """A noiseless scene times a function of each voxel's offset from the site, with fresh noise."""
    series = scan.series
    voxels = np.indices(series.grid_shape).transpose(1, 2, 3, 0)
    offsets = voxels @ series.affine[:3, :3].T + series.affine[:3, 3] - scan.site_ras_mm
    noise = np.random.default_rng(0).normal(0, 1000 / snr, (2, *series.data.shape))
    signal = series.data.real * factor(offsets)[..., None, None, None]
    return replace(series, data=np.hypot(signal + noise[0], noise[1]).astype("c8"))


@pytest.mark.parametrize(
    "factor",
    [lambda p: p[..., 2] < 0.8, lambda p: np.where(np.linalg.norm(p, axis=-1) < 6, 0.35, 1)],
    ids=["just under the skin", "in a dark haematoma"],
)
def test_a_marker_with_little_bright_tissue_round_it_is_not_absent(factor):
    scan = site(anatomy="gel", snr=1000, implant=Implant(diameter=1.3), axis=(1, 1, 1))
    found = locate(reshaded(scan, factor, 20))
    assert found.verdict != "absent"
    assert (
        np.linalg.norm((found.markers + found.candidates)[0].position_ras_mm - scan.site_ras_mm) < 1
    )


def test_missing_values_in_tissue_rule_out_absent_and_those_outside_do_not():
    scan = site(markers=0, anatomy="gel", snr=1000)
    hole = locate(reshaded(scan, lambda p: np.where(np.abs(p).max(axis=-1) < 3, np.nan, 1), 15))
    assert "no value" in hole.reason
    assert (
        locate(reshaded(scan, lambda p: np.where(p[..., 2] > 4, np.nan, 1), 15)).verdict == "absent"
    )
