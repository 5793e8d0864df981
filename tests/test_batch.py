"""`inbore batch`, on local processes and on a real Dask cluster."""

import csv
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor

import nibabel
import numpy as np
import pydicom
import pytest
from distributed import LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import inbore
from inbore import io, simulate
from inbore.study.table import write_table
from inbore.study.workers import Workers


def hifu(peak):
    return simulate.hifu(size=48, frames=6, peak=peak, seed=peak).series


def table(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["scan"]: row for row in csv.DictReader(file)}


def times_of_results(folder):
    return {path.parent: path.stat().st_mtime_ns for path in folder.rglob("summary.json")}


@pytest.fixture
def study(tmp_path):
    root = tmp_path / "study"
    for folder in ("site/a", "=cmd|b"):
        (root / folder).mkdir(parents=True)
    io.write_series(hifu(10), root / "site" / "a", "one")
    io.write_series(hifu(15), root / "site" / "a", "two")
    io.write_series(hifu(20), root / "=cmd|b", "scan")
    for path in io.write_dicom(hifu(25), root / "c"):
        series = root / "c" / str(pydicom.dcmread(path).SeriesNumber)
        series.mkdir(exist_ok=True)
        path.move_into(series)
    (root / "notes.txt").write_text("No scan.")
    return root


def test_every_scan_gets_a_result_and_a_rerun_does_only_what_is_missing(run, study):
    out = study / "results"
    (study / "bad").mkdir()
    (study / "bad" / "image.dcm").write_bytes(b"cut short")
    code, said = run("batch", "thermometry", study, "-o", out)
    assert code == 1
    assert "4 done now, 0 done before, 1 failed" in said
    rows = table(out)
    assert "image.dcm" in rows.pop("bad/damaged")["problem"]
    peaks = {name: float(row["peak_change_c"]) for name, row in rows.items()}
    expected = {"site/a/one": 10, "site/a/two": 15, "'=cmd|b/scan": 20, "c/series5": 25}
    assert peaks == pytest.approx(expected, abs=3)
    alone = inbore.thermometry.estimate(inbore.read(study / "c")).temperature_change
    batched = nibabel.load(out / "c" / "series5" / "temperature_change.nii.gz").get_fdata()
    np.testing.assert_array_equal(batched, alone)

    before = times_of_results(out)
    shutil.rmtree(study / "bad")
    shutil.copytree(study / "c", study / "copy")
    (out / "site" / "a" / "one" / "dose_cem43.nii.gz").unlink()
    sidecar = next((study / "=cmd|b").glob("*phase*.json"))
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"Manufacturer": "Other"}))
    code, said = run("batch", "thermometry", study, "-o", out)
    assert (code, said.count("3 done now, 2 done before, 0 failed")) == (0, 1)
    kept = {path.name for path, when in times_of_results(out).items() if before.get(path) == when}
    assert kept == {"two", "series5"}
    assert len(table(out)) == 5

    code, said = run("batch", "thermometry", study, "-o", out, "--body-temperature", 20)
    assert (code, "other options" in said) == (1, True)


def test_a_result_that_the_batch_did_not_make_is_left_alone(run, tmp_path):
    (root := tmp_path / "study").mkdir()
    io.write_series(hifu(10), root, "scan")
    inbore.write(inbore.thermometry.estimate(hifu(20)), tmp_path / "out" / "scan")
    before = times_of_results(tmp_path / "out")
    code, said = run("batch", "thermometry", root, "-o", tmp_path / "out")
    assert (code, "--overwrite" in said) == (1, True)
    assert times_of_results(tmp_path / "out") == before


def test_patients_in_shared_folders_keep_their_own_names(run, tmp_path):
    def export(peak):
        for path in io.write_dicom(hifu(peak), tmp_path / "new", name=str(peak), study=str(peak)):
            folder = tmp_path / "study" / pydicom.dcmread(path).ImageType[2]
            folder.mkdir(parents=True, exist_ok=True)
            path.move_into(folder)

    export(20)
    export(25)
    assert run("batch", "thermometry", tmp_path / "study", "-o", tmp_path / "out")[0] == 0
    before = table(tmp_path / "out")
    export(10)
    assert (
        "1 done now" in run("batch", "thermometry", tmp_path / "study", "-o", tmp_path / "out")[1]
    )
    assert all(table(tmp_path / "out")[name] == row for name, row in before.items())
    for row in before.values():
        assert f"{round(float(row['peak_change_c']) / 5) * 5}" in row["first_file"]


def test_scans_that_do_not_suit_are_listed(run, tmp_path):
    io.write_dicom(hifu(10), tmp_path / "study" / "heat")
    (tmp_path / "study" / "fat").mkdir()
    io.write_series(simulate.csi().series, tmp_path / "study" / "fat", "csi")
    assert run("batch", "fatwater", tmp_path / "study", "-o", tmp_path / "out")[0] == 0
    fat, heat = table(tmp_path / "out").values()
    assert (heat["status"], heat["problem"]) == ("skipped", "It lacks 3 echoes.")
    assert int(fat["fat_voxels"]) == pytest.approx(4413, rel=0.01)


def test_markers(run, tmp_path):
    scan = simulate.biopsy(anatomy="site", air="none", slices=8)
    (tmp_path / "study").mkdir()
    io.write_series(scan.series, tmp_path / "study", "breast")
    assert run("batch", "marker", tmp_path / "study", "-o", tmp_path / "out")[0] == 0
    [row] = table(tmp_path / "out").values()
    place = [float(row[f"{axis}_mm"]) for axis in "ras"]
    assert row["verdict"] == "present"
    assert np.linalg.norm(place - scan.site_ras_mm) < 6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["{0}/none", "-o", "{0}/out"], "not a folder"),
        (["{0}", "-o", "{0}"], "another output folder"),
        (["{0}", "-o", "{0}/out", "--order", "99"], "order"),
        (["{0}", "-o", "{0}/out"], "no scan"),
    ],
)
def test_what_is_refused_leaves_nothing(run, tmp_path, arguments, cause):
    code, said = run("batch", "thermometry", *(each.format(tmp_path) for each in arguments))
    assert (code, cause in said) == (1, True)
    assert not list(tmp_path.iterdir())


@given(st.text("=+-@;\t\r\n \"'a1e./", min_size=1, max_size=6))
def test_no_text_in_the_table_is_a_formula_or_a_number(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("table")
    write_table(folder / "results.csv", [{"scan": "x", "text": text, "change": -1.5}])
    row = table(folder)["x"]
    assert row["change"] == "-1.5"
    for cell in row["text"].split(";"):
        assert not cell.lstrip(' "').startswith(tuple("=+-@\t\r\n"))
    with pytest.raises(ValueError, match="could not convert"):
        float(row["text"])


def test_a_process_that_dies_costs_only_its_own_item():
    with Workers(None, 2) as workers:
        outcomes = dict(workers.each(eval, ["1", "__import__('os')._exit(9)", "1 / 0", "2", "3"]))
    assert isinstance(outcomes.pop(1), BrokenExecutor)
    assert isinstance(outcomes.pop(2), ZeroDivisionError)
    assert outcomes == {0: 1, 3: 2, 4: 3}


def test_a_dask_cluster_finishes_though_one_of_its_two_workers_dies(study, tmp_path):
    out, quiet = tmp_path / "out", {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    cluster = LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        processes=False,
        protocol="tcp://",
    )
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    worker += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
    worker += ["--local-directory", tmp_path / "dask"]
    command = [sys.executable, "-m", "inbore", "batch", "thermometry", study, "-o", out]
    with (
        cluster,
        subprocess.Popen([*worker, "--name", "doomed"], **quiet) as doomed,
        subprocess.Popen(worker, **quiet) as survivor,
    ):
        try:
            cluster.wait_for_workers(2, timeout=120)
            with subprocess.Popen([*command, "--scheduler", cluster.scheduler_address]) as batch:
                [state] = (w for w in cluster.scheduler.workers.values() if w.name == "doomed")
                while not ((out / "batch.json").exists() and state.processing):
                    assert batch.poll() is None
                    time.sleep(0.01)
                doomed.kill()
            assert batch.returncode == 0
        finally:
            doomed.kill()
            survivor.kill()
    assert [row["status"] for row in table(out).values()] == ["done"] * 4
