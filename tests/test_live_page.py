"""The page, in Chromium. With INBORE_SCREENSHOTS naming a folder, each state is saved there."""

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import matplotlib.image
import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect

from monitors import PATIENCE, chromium, frames_of, running, sonication

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="module")
def frames():
    """So far apart that a slow computer still shows them as live."""
    return frames_of(sonication(size=128, slices=3, frame_interval=60.0))


def assert_state(page, kind, title):
    expect(page.locator("#state")).to_have_text(title)
    expect(page.locator("body")).to_have_attribute("data-state", kind)
    expect(page.locator("#veil")).to_be_visible(visible=kind != "live")
    snap(page, title)


def snap(page, name):
    if folder := os.environ.get("INBORE_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name.lower().replace(' ', '-')}.png")


def place_of(page, voxel):
    """The gel's x runs to the patient's right and its y to the front, so both are turned."""
    box = page.locator("#map").bounding_box()
    side = min(box["width"], box["height"])
    x, y = ((127.5 - index) / 128 * side for index in voxel[:2])
    return {"x": (box["width"] - side) / 2 + x, "y": (box["height"] - side) / 2 + y}


def colour_at(page, voxel):
    pixels = matplotlib.image.imread(BytesIO(page.locator("#map").screenshot()))
    place = place_of(page, voxel)
    return pixels[int(place["y"]), int(place["x"]), :3]


def test_only_a_fresh_picture_looks_live(page, frames, tmp_path):
    blank = replace(sonication(size=128, slices=3, frame_interval=60.0))
    blank = replace(blank, data=blank.data * (np.arange(10) != 6)[:, None, None].astype("f4"))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with ExitStack() as stack:
        live = stack.enter_context(running(tmp_path))
        page.goto(live.page.address)
        assert_state(page, "waiting", "WAITING")
        live.take(*frames[:6])
        assert_state(page, "live", "LIVE")
        expect(page.locator("#age")).to_have_text(re.compile(r"Age \d+\.\d s"))
        picture = live.view.picture
        live.take(frames_of(blank)[6])
        assert_state(page, "unusable", "FRAME UNUSABLE")
        live.take(frames[7])
        expect(page.locator("#state")).to_have_text("LIVE")
        expect(page.locator("#cautions")).to_contain_text("Unusable frames: 1")
        live.board.update(picture=replace(picture, stale_after=0.2))
        assert_state(page, "stale", "FRAMES STOPPED")
        live.board.update(picture=picture)
        expect(page.locator("#state")).to_have_text("LIVE")
        page.route("**/state?*", lambda route: None)  # The link hangs, and does not close.
        assert_state(page, "lost", "LINK LOST")
        page.unroute_all(behavior="ignoreErrors")
        expect(page.locator("#state")).to_have_text("LIVE")
        stack.close()
        assert_state(page, "lost", "LINK LOST")
    assert all(url.startswith(live.page.address) for url in requests)


def test_an_operators_session(page, frames, tmp_path):
    with running(tmp_path) as live:
        page.goto(live.page.address)
        live.take(*frames[:3])
        expect(page.locator("body")).to_have_attribute("data-frame", "2")
        focus = live.view.picture.maps.peak.voxel
        page.locator("#new-limit").fill("90")
        page.locator("#map").click(position=place_of(page, focus))
        row = page.locator("#points tr")
        expect(row).to_contain_text(", ".join(map(str, focus)))
        row.get_by_role("spinbutton").fill("55")
        row.get_by_role("spinbutton").press("Enter")
        live.take(*frames[3:6])
        expect(page.locator("#alarms")).to_contain_text("Its limit is 55")
        picture = live.view.picture
        expect(page.locator("#peak")).to_have_text(f"{37 + picture.maps.peak.change:.1f} °C")
        expect(page.locator("#lesion")).to_have_text(f"{picture.dose.lesion_volume:.0f} mm³")
        snap(page, "alarm")
        page.locator("#acknowledge").click()
        expect(page.locator("#acknowledge")).to_be_disabled()
        row.get_by_role("button").click()
        expect(page.locator("#alarms")).to_be_empty()

        red, _, blue = colour_at(page, focus)
        assert red > blue + 0.4
        assert np.ptp(colour_at(page, focus[1::-1])) < 0.1
        page.get_by_label("Dose").check()
        page.locator("#slice").fill("0")
        page.locator("#map").hover(position=place_of(page, focus))
        minutes = picture.dose.cem43[(*focus[:2], 0)]
        expect(page.locator("#cursor")).to_contain_text(re.compile(", 0: .* min"))
        assert float(page.locator("#cursor").inner_text().split()[-2]) == pytest.approx(
            minutes, 0.01
        )
        snap(page, "dose")

        page.locator("#baseline").click()
        page.locator("#confirm-baseline").click()
        expect(page.locator("#notices")).to_contain_text("A new baseline follows frame 5")
        live.take(frames[6])
        expect(page.locator("#detail")).to_contain_text("taking the baseline")


def test_a_page_whose_script_has_stopped_covers_itself(page, frames, tmp_path):
    page.add_init_script("setInterval = () => {}")
    with running(tmp_path) as live:
        page.goto(live.page.address)
        live.take(*frames[:2])
        expect(page.locator("#state")).to_have_text("LIVE")
        expect(page.locator("#frozen")).to_have_css("opacity", "0")
        page.evaluate("void (fetch = () => new Promise(() => {}))")
        expect(page.locator("#frozen")).to_have_css("opacity", "1")


def test_header_text_stays_text(page, frames, tmp_path):
    with running(tmp_path) as live:
        page.goto(live.page.address)
        for content in frames[0] + frames[1]:
            dataset = pydicom.dcmread(BytesIO(content))
            dataset.SeriesDescription = f"{MARKUP} SIM0001"
            dataset.save_as(buffer := BytesIO())
            live.take([buffer.getvalue()])
        expect(page.locator("#detail")).to_contain_text(f"{MARKUP} ***")
        assert page.locator("img").count() == 0
