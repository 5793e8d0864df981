"""The manual's Python examples run, and it names every option."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import inbore
from inbore.cli import app

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["heat"].hot_spot.peak == pytest.approx(25, abs=1.5)
    assert len(list(tmp_path.glob("*/report.html"))) == 1


def test_the_simulators_example_runs():
    [example] = blocks("docs/simulation.md", "python")
    exec(example, names := {})
    assert np.nanmedian(np.abs(names["error"])) < 0.5


@pytest.mark.parametrize("page", ["simulation", "treatment", "marker"])
def test_the_commands_that_need_no_scan_of_yours_run(page, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in blocks(f"docs/{page}.md", "sh")[0].splitlines()[:2]:
        assert run(*shlex.split(line)[1:])[0] == 0
    assert len(list(tmp_path.glob("*/report.html"))) == 1


def test_every_command_in_the_manual_parses():
    pages = ["README.md", *(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
    text = "".join(block for page in pages for block in blocks(page, "sh"))
    lines = [line for line in text.splitlines() if line.startswith("inbore ") and "[" not in line]
    assert len(lines) > 20
    for line in lines:
        command, words = get_command(app), shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(command.name, words)


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]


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
