"""Monitors to test against, in this process or another, and what a scanner or a viewer does."""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import nibabel
import numpy as np
import pyigtl
import pytest

import inbore
from inbore.cli.monitor import ThermometryJob
from inbore.cli.reading import Stated
from inbore.cli.thermometry_options import ThermometryOptions
from inbore.live.monitor import Settings, monitoring
from inbore.live.publishers.page import serving_page
from inbore.live.replay.dicom import dicom_frames
from inbore.live.replay.takes import takes_of

PATIENCE = 60.0
"""s. Only a failing test waits for it."""
COMPARED = "temperature_change", "uncertainty", "dose_cem43", "peak_temperature", "lesion"


def required(path, package):
    """In CI a missing program fails the test, rather than pass for a skip."""
    if not (path and Path(path).exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{package} is not installed")
    return path


def program(name, package):
    """From the system, since pynetdicom installs namesakes of DCMTK's programs."""
    return required(shutil.which(name, path=os.defpath), package)


def until(condition):
    end = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.005)
    return outcome


@cache
def sonication(**scene):
    return inbore.simulate.hifu(**{"size": 64, "frames": 10, "peak": 25.0} | scene).series


def frames_of(series, **place):
    """The files of each frame, as Siemens writes them."""
    take = takes_of([series])[0]
    return list(dicom_frames(type(take)(**vars(take) | place), may_copy=False))


def exported(frames, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for content in (content for frame in frames for content in frame):
        paths.append(folder / f"{len(list(folder.iterdir())):05}.dcm")
        paths[-1].write_bytes(content)
    return paths


def batch(*inputs, **options):
    return inbore.thermometry.estimate(inbore.read_treatment(inputs), **options)


def differing_maps(folder, heat):
    """Those in the folder that are not exactly the result's."""
    return [
        name
        for name in COMPARED
        if not np.array_equal(
            nibabel.load(folder / f"{name}.nii.gz").dataobj, heat.maps[name], equal_nan=True
        )
    ]


class _Unwritten(ThermometryJob):
    def write(self, run, is_quiet):
        """A report takes a second, which most tests can spare."""


class Running:
    """A monitor in this process, and every picture that it has published."""

    def __init__(self, monitor, stack):
        self.monitor, self.board, self.ports = monitor, monitor.intake.board, monitor.ports
        self.pictures, self._stack = [], stack
        self.board.listeners.add(self.pictures.append)

    @cached_property
    def page(self):
        """Its server is slow to stop, so it starts only if it is wanted."""
        server = serving_page(self.board, self.monitor.worker, self.monitor.access, 0)
        return Page(self.monitor.page or self._stack.enter_context(server))

    @property
    def view(self):
        return self.board.view

    def take(self, *frames):
        """As any DICOM source would, and then waits for the mapper to have seen them."""
        for frame in frames:
            for content in frame:
                self.monitor.intake.dicom(content, time.monotonic())
            self.monitor.worker.call(lambda mapper: None)

    def shown(self, index):
        return until(lambda: (p := self.view.picture) and p.index == index and p)

    def has_notice(self, words):
        return any(words in text for text in self.view.notices)


@contextmanager
def running(output, *, writes=False, stated=None, options=None, **settings):
    kind = ThermometryJob if writes else _Unwritten
    job = kind(Stated(**stated or {}), ThermometryOptions(**options or {}))
    inputs = {} if {"watch", "mrd_port"} & settings.keys() else {"dicom_port": 0}
    settings = Settings(output=output, **{"page_port": None} | inputs | settings)
    with monitoring(settings, job) as monitor, ExitStack() as stack:
        yield Running(monitor, stack)


class Page:
    def __init__(self, address):
        # Whatever it listens on, it is reached by loopback.
        parts = urlsplit(address)
        self.root, self.path = f"http://127.0.0.1:{parts.port}", parts.path
        self._opener = build_opener(ProxyHandler({}))

    @property
    def address(self):
        return self.root + self.path

    def fetch(self, path, body=None, **headers):
        """The status and the content."""
        url = self.root + path if path.startswith("/") else self.address + path
        try:
            with self._opener.open(Request(url, body, headers), timeout=PATIENCE) as response:
                return response.status, response.read()
        except HTTPError as refusal:
            with refusal:
                return refusal.code, refusal.read()

    def command(self, name, **body):
        return self.fetch(name, json.dumps(body).encode(), **{"Content-Type": "application/json"})

    def state(self, **query):
        content = self.fetch(f"state?{urlencode(query)}")[1]
        return json.loads(content[4 : 4 + struct.unpack_from("<I", content)[0]])

    def alarms(self):
        return self.state()["watch"]["alarms"]


class Process:
    """`inbore monitor`, once it is ready."""

    def __init__(self, *arguments):
        command = [sys.executable, "-m", "inbore", "monitor", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        )
        self.told = {}
        while not (line := self.process.stdout.readline()).startswith("Ready"):
            assert line, self.told
            name, _, value = line.strip().partition(": ")
            self.told[name] = value
        self.page = Page(self.told["Page"])

    def port(self, name):
        return int(self.told[name].rpartition(":")[2])

    def ended(self, timeout=PATIENCE):
        """Its exit code, and the rest of what it printed."""
        printed, _ = self.process.communicate(timeout=timeout)
        return self.process.returncode, printed

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()


@contextmanager
def connected(port):
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE)
    with connection, connection.makefile("rwb") as stream:
        yield stream


def igtl_messages(stream):
    while start := stream.read(58):
        header = pyigtl.MessageBase.parse_header(start)
        message = pyigtl.MessageBase.create_message(header["message_type"])
        message.unpack(header, stream.read(header["body_size"]))
        yield message


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = required(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()
