import os

import pytest
from hypothesis import settings

from inbore.cli import main

import real_scans

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    # In CI, missing data must fail rather than pass for a skip.
    if not real_scans.DATA.is_dir() and not os.environ.get("CI"):
        pytest.skip("INBORE_TEST_DATA does not name the folder of real scans")
    return real_scans.DATA


@pytest.fixture
def run(capsys):
    """Runs the command in this process; gives its exit code and all that it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, "".join(capsys.readouterr())

    return run
