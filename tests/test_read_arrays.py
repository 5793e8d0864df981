"""MATLAB and NumPy files."""

import json
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib import format as npy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import inbore
from inbore.errors import InputError
from inbore.series import AXES

from scenes import noise

DATA = noise(np.random.default_rng(0), (7, 6, 2, 5, 3), 1).astype(np.complex64)
"""(x, y, z, coil, echo)."""
KNOWN = {"TE": [0.001, 0.002, 0.004], "FieldStrength": 1.5}


def save_7_3(path, variables):
    """As MATLAB lays it out: HDF5 after a 512-byte header, with the axes reversed."""

    def store(group, name, value):
        if isinstance(value, dict):
            inner = group.create_group(name)
            for field, item in value.items():
                store(inner, field, item)
            return
        array = np.ascontiguousarray(np.atleast_2d(value).T)
        if np.iscomplexobj(array):
            array = array.astype(complex).view([("real", float), ("imag", float)])
        group.create_dataset(name, data=array, compression="gzip")

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(file, name, value)


both_versions = pytest.mark.parametrize("save", [savemat, save_7_3])


@both_versions
@pytest.mark.parametrize(
    ("index", "slices", "coils"),
    [
        (np.s_[...], 2, 5),
        (np.s_[:, :, :1], 1, 5),
        (np.s_[:, :, :, 0], 2, 1),
        (np.s_[:, :, 0, 0], 1, 1),
    ],
)
def test_imdataparams_squeezed_or_not(tmp_path, save, index, slices, coils):
    struct = KNOWN | {"images": DATA[index], "PrecessionIsClockwise": 1, "mask": np.ones((7, 6))}
    save(tmp_path / "scan.mat", {"imDataParams": struct})
    series = inbore.read(tmp_path)
    assert_array_equal(series.data[:, :, :, 0], DATA[:, :, :slices, :coils].swapaxes(3, 4))
    assert (series.echo_times.tolist(), series.field_strength) == tuple(KNOWN.values())
    assert (series.phase_sign, series.affine) == (1, None)


@pytest.mark.parametrize(("clockwise", "sign"), [(1, 1), (0, -1), (-1, -1)])
def test_the_sign_of_precession(tmp_path, clockwise, sign):
    struct = KNOWN | {"images": DATA, "PrecessionIsClockwise": clockwise}
    savemat(tmp_path / "scan.mat", {"imDataParams": struct})
    assert inbore.read(tmp_path).phase_sign == sign


def test_an_echo_time_in_milliseconds_is_named(tmp_path):
    savemat(tmp_path / "scan.mat", {"data": DATA[:, :, 0, 0], "te": [1.1, 2.2, 3.3]})
    with pytest.raises(InputError, match=r"scan.mat.* 1.1, which is implausible in seconds"):
        inbore.read(tmp_path)
    assert inbore.read(tmp_path, echo_times=KNOWN["TE"]).data.shape == (7, 6, 1, 1, 3, 1)


@given(order=st.permutations(range(6)), suffix=st.sampled_from([".mat", ".npy", ".npz"]))
def test_a_plain_array_takes_its_axes_in_any_order(tmp_path_factory, order, suffix):
    data = noise(np.random.default_rng(1), (40, 30, 4, 5, 2, 3), 1).astype(np.complex64)
    path, stored = tmp_path_factory.mktemp("array") / f"a{suffix}", data.transpose(order)
    if suffix == ".mat":
        savemat(path, {"anything": stored})
    else:
        (np.save if suffix == ".npy" else np.savez)(path, stored)
    with pytest.raises(InputError, match="--axes"):
        inbore.read(path)
    assert_array_equal(inbore.read(path, axes=",".join(AXES[axis] for axis in order)).data, data)


def test_an_npz_can_describe_itself(tmp_path):
    known = {"echo_times": KNOWN["TE"], "field_strength": 3, "phase_sign": -1, "affine": np.eye(4)}
    np.savez(tmp_path / "a.npz", data=DATA, axes="x y time coil echo", frame_times=[0, 2], **known)
    series = inbore.read(tmp_path)
    assert series.data.shape == (7, 6, 1, 2, 3, 5)
    for name, value in (known | {"frame_times": [0, 2]}).items():
        assert_array_equal(getattr(series, name), value)


def test_magnitude_and_phase_as_variables_or_files(run, tmp_path):
    data = inbore.simulate.hifu(size=32, frames=4).series.data[:, :, 0, :, 0, 0]
    savemat(tmp_path / "both.mat", {"Mag": np.abs(data), "phase": np.angle(data)})
    np.save(tmp_path / "a.npy", np.abs(data))
    np.save(tmp_path / "b.npy", np.angle(data))
    (tmp_path / "b.json").write_text(json.dumps({"EchoTime": 0.016, "PhaseSign": 1}))
    found = inbore.read(tmp_path / "both.mat", axes="x y time")
    assert_allclose(found.data[:, :, 0, :, 0, 0], data, rtol=1e-5)

    pair = ["--magnitude", tmp_path / "a.npy", "--phase", tmp_path / "b.npy", "--axes", "x y time"]
    code, printed = run("thermometry", *pair, "--field-strength", 3, "-o", tmp_path / "out")
    assert code == 0
    assert "Greatest change: +2" in printed


@both_versions
def test_two_complex_arrays_need_a_choice(tmp_path, save):
    save(tmp_path / "a.mat", {"before": DATA[:, :, 0, 0, 0], "after": DATA[:, :, 1, 0, 0]})
    with pytest.raises(InputError, match=r"(before, after|after, before).*--variable"):
        inbore.read(tmp_path)
    assert_array_equal(inbore.read(tmp_path, variable="after").data.squeeze(), DATA[:, :, 1, 0, 0])


@pytest.mark.parametrize("name", ["a.mat", "b.mat", "a.npy", "a.npz"])
@pytest.mark.parametrize("kept", [0, 60, 140, -100])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    if name.endswith("mat"):
        (savemat if name == "a.mat" else save_7_3)(path, {"data": DATA})
    else:
        (np.save if name == "a.npy" else np.savez)(path, DATA)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=name):
        inbore.read(path, axes="x y z coil echo")


def test_a_pickle_is_never_run(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"a": 1}]))
    with pytest.raises(InputError, match="pickled"):
        inbore.read(tmp_path)


def test_a_header_that_claims_too_much(tmp_path):
    header = {"descr": "<c8", "fortran_order": False, "shape": (10**6, 10**6)}
    with (tmp_path / "a.npy").open("wb") as stream:
        npy.write_array_header_1_0(stream, header)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "data.npy")
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.create_dataset("data", (10**6, 10**6), "f4", chunks=(10, 10))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name}.*limit"):
            inbore.read(path)


@pytest.mark.parametrize(
    ("others", "outcome"),
    [
        (["phase", "ref_phase", "phase_diff", "kspace"], None),
        (["phase_diff"], "difference"),
        (["filtered_phase"], "filtered"),
        (["phase_pre", "phase_post"], "--variable"),
    ],
)
def test_which_variable_is_the_phase(tmp_path, others, outcome):
    data = noise(np.random.default_rng(2), (40, 30), 1)
    variables = {name: data if name == "kspace" else -np.angle(data) for name in others}
    variables |= {"mag": np.abs(data)} | ({} if outcome else {"phase": np.angle(data)})
    savemat(tmp_path / "a.mat", variables)
    if outcome == "--variable":
        with pytest.raises(InputError, match=outcome):
            inbore.read(tmp_path)
        assert inbore.read(tmp_path, variable="mag,phase_pre").has_phase
    elif outcome:
        assert outcome in inbore.read(tmp_path).why_no_phase
    else:
        assert_allclose(inbore.read(tmp_path).data.squeeze(), data, rtol=1e-5)


def test_an_array_that_is_merely_called_images_needs_its_axes(tmp_path):
    savemat(tmp_path / "a.mat", {"images": DATA[..., 0], "TE": 0.01})
    with pytest.raises(InputError, match="--axes"):
        inbore.read(tmp_path)
