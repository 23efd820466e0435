"""The page in headless Chromium. With EFFECTLENS_REQUIRE_BROWSER set, its absence is a failure."""

import os
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("EFFECTLENS_REQUIRE_BROWSER") else pytest.skip)(
            "Chromium is not on PATH"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and afterwards checks that it logged nothing and asked for nothing."""
    context, faults, file = browser.new_context(offline=True), [], tmp_path / "page.html"

    def open_page(content, width=1280):
        file.write_text(content, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda entry: faults.append(entry.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


def listed(page):
    return page.locator("#ranking tbody tr:visible th > :first-child").all_inner_texts()


def test_sorting_and_filtering_work_by_keyboard(visit, plant_report, plant_page):
    page = visit(plant_page)
    ranked = listed(page)
    assert ranked[:2] == ["speed", "grade"] and set(ranked) == set(plant_report.diagnosis)
    page.get_by_role("button", name="Effect").press("Enter")
    assert listed(page) == ranked[::-1]
    page.get_by_role("button", name="Feature").press("Space")
    assert listed(page) == sorted(ranked)
    assert page.locator("th[aria-sort=ascending]").inner_text() == "Feature"
    page.get_by_role("button", name="Check").press("Enter")
    assert listed(page)[:2] == ["speed", "grade"]
    page.get_by_role("searchbox").press_sequentially("ＴＩ")
    assert listed(page) == ["tilt"]
    assert page.locator(".count").inner_text() == "Showing 1 of 5."
    page.get_by_role("searchbox").fill("")
    page.get_by_role("combobox").select_option("agrees")
    assert listed(page) == ["speed", "grade"]
    page.emulate_media(media="print")
    assert len(listed(page)) == 5 and not page.get_by_role("searchbox").is_visible()


def test_links_lead_somewhere_and_verdicts_are_words(visit, plant_page):
    page = visit(plant_page)
    ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
    links = page.eval_on_selector_all("a:not([download])", "all => all.map(link => link.hash.slice(1))")
    assert len(ids) == len(set(ids)) and set(links) <= set(ids)
    assert {"Model agrees", "It depends"} < set(page.locator("#ranking .badge").all_inner_texts())
    assert page.locator(".plot > svg:not([aria-label])").count() == 0


def test_hostile_names_stay_text_and_fit_a_phone(visit, hostile_report):
    page = visit(replace(hostile_report, language="ja").to_html(), width=360)
    page.eval_on_selector_all("details", "all => all.forEach(element => element.open = true)")
    assert set(listed(page)) == set(hostile_report.diagnosis)
    assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]


def test_a_notebook_keeps_its_own_page(visit, plant_report, plant_page, monkeypatch):
    monkeypatch.setattr(type(plant_report), "to_html", lambda _: plant_page)
    page = visit(f"<meta charset=utf-8><h1>Notebook</h1>{plant_report._repr_html_()}")
    frame = page.frame_locator("iframe")
    frame.get_by_role("searchbox").fill("dust")
    assert listed(frame) == ["dust"]
    frame.locator("#ranking").get_by_role("link", name="dust").click()
    assert frame.locator("article:focus h3").inner_text().endswith("dust")
    assert page.evaluate(
        "[document.styleSheets.length, document.querySelector('iframe').contentDocument]"
    ) == [0, None]
