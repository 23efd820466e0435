"""The page in headless Chromium."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from browsers import LAYOUT_FAULTS, LISTED, UNFOLD, check_download, installed
from page_reading import files, is_rounded
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import effectlens as el

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = installed("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and afterwards checks that it logged nothing and asked for nothing."""
    faults, file = [], tmp_path / "page.html"

    def open_page(content, width=1280, **settings):
        file.write_text(content, encoding="utf-8")
        page = browser.new_page(offline=True, viewport={"width": width, "height": 800}, **settings)
        page.on("console", lambda entry: faults.append(entry.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def listed(page):
    return page.locator("#ranking tbody tr:visible th > :first-child").all_inner_texts()


def test_sorting_and_filtering_work_by_keyboard(visit, plant_report, plant_page):
    page = visit(plant_page)
    ranked = listed(page)
    assert ranked == [entry.feature for entry in plant_report.importance.ranking]
    page.get_by_role("button", name="Importance").press("Enter")
    assert listed(page) == ranked[::-1]
    page.get_by_role("button", name="Feature").press("Space")
    assert listed(page) == sorted(ranked)
    assert page.locator("th[aria-sort=ascending]").inner_text() == "Feature"
    page.get_by_role("button", name="In words").press("Enter")
    assert listed(page)[-1] == "dust"
    page.get_by_role("searchbox").press_sequentially("ＴＩ")
    assert listed(page) == ["tilt"]
    assert page.locator(".count").inner_text() == "Showing 1 of 5."
    page.get_by_role("searchbox").fill("")
    page.get_by_role("combobox").select_option("agrees")
    assert listed(page) == [name for name in ranked if name != "dust"]
    page.emulate_media(media="print")
    assert len(listed(page)) == 5 and not page.get_by_role("searchbox").is_visible()


def test_links_lead_somewhere_and_verdicts_are_words(visit, plant_page):
    page = visit(plant_page)
    ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
    links = page.eval_on_selector_all("a:not([download])", "all => all.map(link => link.hash.slice(1))")
    assert len(ids) == len(set(ids)) and set(links) <= set(ids)
    assert {"Model agrees", "Little or none"} == set(page.locator("#ranking .badge").all_inner_texts())
    assert page.locator(".plot > svg:not([aria-label])").count() == 0


def test_the_ranking_draws_its_numbers_on_its_axis(visit, plant_page):
    page, sheet = visit(plant_page), files(plant_page)["ranking.csv"]
    middles = "all => all.map(each => each.getBoundingClientRect()).map(box => (box.left + box.right) / 2)"
    ticks = page.locator("#ranking thead .marks i")
    labels = [float(label.replace("−", "-")) for label in ticks.all_inner_texts()]
    first, *_, last = ticks.evaluate_all(middles)
    sheet["Middle"] = sheet.filter(like="95%").mean(axis=1)
    for mark, column in ((".dot", "Data"), (".interval", "Middle"), (".square", "Model")):
        places = first + (sheet[column] - labels[0]) * (last - first) / (labels[-1] - labels[0])
        assert page.locator(f"#ranking tbody {mark}").evaluate_all(middles) == pytest.approx(
            list(places), abs=2
        )
    assert page.locator("#ranking tbody").bounding_box()["y"] < 400


def test_pointer_touch_and_keyboard_read_a_value_with_its_interval(visit, plant_page):
    page, sheet = visit(plant_page, 360, has_touch=True), files(plant_page)["speed.csv"]
    chart = page.locator("#feature-1 .chart").first
    plot = chart.locator(".plot")

    def read_row():
        told = r"speed: (\S+) · Data: (\S+) \((\S+) to (\S+)\)(?: · Model: (\S+))?"
        texts = re.match(told, chart.locator(".readout").inner_text()).groups()
        row = (sheet["speed"] - float(texts[0])).abs().idxmin()
        assert all(map(is_rounded, filter(None, texts), sheet.iloc[row, :5]))
        return row

    for key, row in (("Home", 0), ("ArrowRight", 1), ("End", len(sheet) - 1)):
        plot.press(key)
        assert read_row() == row
    for action, value in ((plot.hover, "2"), (plot.tap, "8")):
        tick, whole = plot.get_by_text(value, exact=True).first.bounding_box(), plot.bounding_box()
        action(position={"x": tick["x"] + tick["width"] / 2 - whole["x"], "y": 80})
        assert read_row() == (sheet["speed"] - float(value)).abs().idxmin()
    groups = page.locator(".exhibit.groups .chart").first
    groups.locator(".plot").press("Home")
    assert re.findall(r"line = \w", groups.locator(".readout").inner_text()) == ["line = A", "line = B"]


def test_every_kind_of_chart_downloads_offline(visit, plant_page):
    page, saved = visit(plant_page), {}
    assert page.locator(".plot").count() == page.locator("[data-format=png]").count()
    kinds = (".ranked", "#feature-1", ".exhibit.groups", "#interactions")
    controls = [
        each for kind in kinds for each in page.locator(f"{kind} .downloads :is(a, button)").all()[:3]
    ]
    for control in (*controls, page.locator("#all-effects")):
        with page.expect_download() as started:
            control.click()
        saved[started.value.suggested_filename] = started.value.path().read_bytes()
        # Chromium drops downloads that come more than ten to the second.
        page.wait_for_timeout(100)
    assert len(saved) == 13 and {"ranking.png", "speed.svg", "speed-groups.csv", "effects.csv"} < set(saved)
    for name, content in saved.items():
        check_download(name, content)


def test_the_page_reads_without_a_script(visit, plant_page):
    page = visit(plant_page, java_script_enabled=False)
    assert len(listed(page)) == 5 and page.locator("input:visible, button:enabled:visible").count() == 0
    chart = page.locator("#feature-1 .chart").first
    chart.get_by_text("The numbers").click()
    assert chart.locator(".plot > svg").is_visible() and chart.locator("tbody tr:visible").count() > 10
    with page.expect_download() as started:
        chart.get_by_text("CSV").click()
    check_download(started.value.suggested_filename, started.value.path().read_bytes())


@pytest.mark.parametrize("name", ["plant_page", "hostile_page", "comparison_page"])
def test_nothing_is_cut_or_scrolls_sideways(visit, request, name):
    page = visit(request.getfixturevalue(name))
    page.evaluate(UNFOLD)
    for width in (320, 620, 1000):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(LAYOUT_FAULTS) == []


def test_hostile_names_stay_text(visit, hostile_report, hostile_page):
    page = visit(hostile_page)
    assert set(listed(page)) == set(hostile_report.diagnosis) and page.locator("img").count() == 0


def test_a_phone_has_a_way_back_and_back_keeps_the_filter_true(visit, plant_page):
    page = visit(plant_page, 320)
    every = listed(page)
    assert page.locator("#features article").count() == page.locator("#features .back:visible").count()
    page.get_by_role("searchbox").fill("tilt")
    page.locator("#ranking tbody").get_by_role("link").click()
    page.locator("article:target .back").click()
    assert 0 <= page.locator("#ranking").bounding_box()["y"] < 50
    page.goto("about:blank")
    page.go_back()
    wanted = page.get_by_role("searchbox").input_value()
    assert page.evaluate(LISTED) == [name for name in every if wanted in name]


def test_print_has_the_numbers_under_their_headers_and_charts_under_their_headings(visit, plant_page):
    page = visit(plant_page)
    sheets = [" ".join(each.extract_text().split()) for each in PdfReader(io.BytesIO(page.pdf())).pages]
    rows = page.locator("#feature-1 .printed").first.locator("tbody tr")
    cells = rows.evaluate_all("all => all.map(row => row.cells[1].textContent)")
    holding = [sheet for sheet in sheets if any(cell in sheet for cell in (cells[0], cells[-1]))]
    assert all(any(cell in sheet for sheet in sheets) for cell in cells)
    assert len(holding) > 1 and all("speed Data Model" in sheet for sheet in holding)
    for sheet in sheets:
        headings = re.findall(r"Back to the ranking|Download|For analysts|By group(?!.*Difference in)", sheet)
        assert headings == []
    (opening,) = (sheet for sheet in sheets if "Each effect" in sheet)
    assert "Values compared" in opening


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


@pytest.fixture(scope="module")
def comparison():
    """The models differ most in `bend`, at its high end; `size` has a long tail, and matters most."""
    rng, n = np.random.default_rng(0), 800
    X = pd.DataFrame(
        {"bend": rng.random(n), "site": rng.choice(list("abc"), n), "size": rng.lognormal(size=n)}
    )

    def truth(rows):
        return 2 * rows["size"] + rows["bend"] + 0.5 * (rows["site"] == "b")

    models = {"true": truth, "<i>bent": lambda rows: truth(rows) + 3 * rows["bend"] ** 3 + 0.1 * rows["size"]}
    return el.compare(models, X, y=(truth(X) + rng.normal(0, 0.3, n)).rename("sales"))


@pytest.fixture(scope="module")
def comparison_page(comparison):
    return comparison.to_html()


def test_a_comparison_is_in_the_rankings_order_and_says_where_the_models_differ(visit, comparison_page):
    page = visit(comparison_page)
    assert listed(page) == ["size", "bend", "site"]
    page.get_by_role("button", name="Typical gap").press("Enter")
    assert listed(page) == ["bend", "size", "site"]
    page.get_by_role("searchbox").fill("be")
    told = page.locator("#ranking tbody tr:visible").inner_text()
    assert re.search(r"widest where bend is near 0\.9\d*\. The data favour true", told)
    assert re.search(r"true gives \+0\.\d+, <i>bent gives \+3\.", page.locator("#feature-2").inner_text())


def test_a_comparison_reads_out_and_downloads_with_blue_for_the_data(visit, comparison, comparison_page):
    page, sheets = visit(comparison_page), files(comparison_page)
    chart, sheet = page.locator("#feature-2 .chart"), sheets["bend.csv"]
    for key in ("End", "ArrowLeft"):
        chart.locator(".plot").press(key)
    told = r"bend: (\S+) · Data: (\S+) \((\S+) to (\S+)\) · true: (\S+) · <i>bent: (\S+)"
    assert all(
        map(is_rounded, re.match(told, chart.locator(".readout").inner_text()).groups(), sheet.iloc[-2])
    )
    assert list(sheet["<i>bent"]) == pytest.approx(comparison.curve("<i>bent", "bend", "ale").estimate)
    lines = re.findall(r'<path d="([^"]{300,})"[^>]*fill: ?none;[^>]*stroke: ?(#\w+)', chart.inner_html())
    assert sorted(color for _, color in lines) == ["#0072b2", "#009e73", "#d55e00"]
    assert list(sheets["effects.csv"]["true"]) == pytest.approx(
        comparison.contrasts["true"].to_frame()["model"]
    )
    assert sheets["site.csv"]["true"].abs().max() == pytest.approx(0.5)
    for control in (
        *chart.locator(".downloads :is(a, button)").all(),
        page.locator(".ranked [data-format=png]"),
    ):
        with page.expect_download() as started:
            control.click()
        check_download(started.value.suggested_filename, started.value.path().read_bytes())
        page.wait_for_timeout(100)


def test_the_edge_of_a_chart_reads_a_point_that_is_drawn(visit, comparison_page):
    chart = visit(comparison_page).locator("#feature-1 .chart")
    plot = chart.locator(".plot")
    plot.hover(position={"x": plot.bounding_box()["width"] - 2, "y": 80})
    read = float(re.match(r"size: (\S+)", chart.locator(".readout").inner_text())[1])
    assert 4 < read < 9 < files(comparison_page)["size.csv"]["size"].max()


def test_entries_below_the_top_unfold_with_or_without_a_script(visit, plant_report, monkeypatch):
    monkeypatch.setattr("effectlens._report.page.FIRST_SHOWN", 2)
    content = plant_report.to_html()
    for has_script in (False, True):
        page = visit(content, java_script_enabled=has_script)
        assert len(listed(page)) == 2
        page.get_by_label("Show all 5").check()
        assert len(listed(page)) == 5
    page.get_by_label("Show all 5").uncheck()
    page.get_by_role("searchbox").fill("dust")
    assert listed(page) == ["dust"]
