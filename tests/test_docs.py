"""The manual's Python examples run, and it names every option."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

import inbore

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["heat"].hot_spot.peak == pytest.approx(25, abs=1.5)
    assert len(list(tmp_path.glob("*/report.html"))) == 1


@pytest.mark.parametrize("job", ["thermometry", "fatwater", "marker"])
def test_every_option_is_in_the_manual(run, job):
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    flags = set(re.findall(r"--[a-z][a-z0-9-]+", run(job, "--help")[1]))
    documented = {re.sub("-(voxels|mm)$", "", flag) for flag in flags} - {"--output", "--unwrap"}
    assert [flag for flag in documented if flag not in manual] == []
    options = fields(getattr(inbore, job).Options)
    assert [item.name for item in options if f"`{item.name}`" not in manual] == []
