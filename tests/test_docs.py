"""The manual's Python examples run, and it names every option."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
from typer.main import get_command

import inbore
from inbore.cli import app

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["heat"].hot_spot.peak == pytest.approx(25, abs=1.5)
    assert len(list(tmp_path.glob("*/report.html"))) == 1


def commands(group=None):
    group = group or get_command(app)
    return [
        c
        for one in group.commands.values()
        for c in (commands(one) if hasattr(one, "commands") else [one])
    ]


def test_every_options_help_gives_its_default():
    for command in commands():
        context = command.make_context(command.name, [], resilient_parsing=True)
        for option in command.params:
            name, text = option.get_help_record(context)
            assert not name.startswith("-") or re.search("default: |required", text), name
            assert text[0] != "[", name


@pytest.mark.parametrize("job", ["thermometry", "fatwater", "marker"])
def test_every_option_is_in_the_manual(run, job):
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    flags = set(re.findall(r"--[a-z][a-z0-9-]+", run(job, "--help")[1]))
    documented = {re.sub("-(voxels|mm)$", "", flag) for flag in flags} - {"--output", "--unwrap"}
    assert [flag for flag in documented if flag not in manual] == []
    options = fields(getattr(inbore, job).Options)
    assert [item.name for item in options if f"`{item.name}`" not in manual] == []
