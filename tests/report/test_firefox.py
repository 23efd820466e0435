"""Layout and downloads in Firefox as Debian builds it, which Playwright cannot drive."""

from html import escape

import pytest
from browsers import LAYOUT_FAULTS, LISTED, UNFOLD, check_download, installed
from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads, tmp_path_factory):
    settings = {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "browser.download.viewableInternally.enabledTypes": "",
    }
    log = str(tmp_path_factory.mktemp("firefox"))
    program = installed("firefox-esr", "firefox")
    session = Marionette(port=0, bin=program, app="fxdesktop", headless=True, prefs=settings, gecko_log=log)
    session.start_session()
    yield session
    session.quit(in_app=False)
    session.cleanup()


def visit(firefox, file, content):
    file.write_text(content, encoding="utf-8")
    firefox.navigate(file.as_uri())


@pytest.mark.parametrize(
    ("page", "width"), [("plant_page", 320), ("plant_page", 1100), ("hostile_page", 320)]
)
def test_nothing_is_cut_or_scrolls_sideways(firefox, tmp_path, request, page, width):
    # A window cannot be as narrow as a phone, but a frame can. A phone's scroll bar takes no room.
    content = request.getfixturevalue(page).replace("<style>", "<style>html { scrollbar-width: none }", 1)
    frame = f'<meta charset="utf-8"><iframe width="{width}" height="700" srcdoc="{escape(content)}"></iframe>'
    visit(firefox, tmp_path / "frame.html", frame)
    firefox.switch_to_frame(0)
    assert firefox.execute_script(f"{UNFOLD}; return [innerWidth, {LAYOUT_FAULTS}]") == [width, []]


def test_charts_download(firefox, downloads, tmp_path, plant_page):
    visit(firefox, tmp_path / "page.html", plant_page)
    for chart in ("ranking", "tilt-groups"):
        controls = firefox.find_elements(By.CSS_SELECTOR, f'[data-name="{chart}"] :is(a, button)')
        for control, suffix in zip(controls, ("png", "svg", "csv"), strict=True):
            control.click()
            file = downloads / f"{chart}.{suffix}"
            Wait(firefox, 60).until(lambda _, file=file: file.exists() and file.stat().st_size)
            check_download(file.name, file.read_bytes())


def test_after_back_the_filter_and_the_rows_agree(firefox, tmp_path, plant_page):
    visit(firefox, tmp_path / "page.html", plant_page)
    every = firefox.execute_script(f"return {LISTED}")
    firefox.find_element(By.ID, "search").send_keys("tilt")
    assert firefox.execute_script(f"return {LISTED}") == ["tilt"]
    visit(firefox, tmp_path / "other.html", "<p>Elsewhere</p>")
    firefox.go_back()
    wanted = firefox.find_element(By.ID, "search").get_property("value")
    assert firefox.execute_script(f"return {LISTED}") == [name for name in every if wanted in name]
