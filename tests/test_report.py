"""The report, in a real browser with no network."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.data import hourly
from tests.projects import NAME


@pytest.fixture
def visit():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(
            offline=True
        )
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith("file:") or faults.append(request.url)
        )
        yield lambda path: page.goto(path.as_uri()) and page
    assert not faults


def test_after_some_nights_it_shows_forecast_errors_and_reasons(project, visit):
    page = visit(project.root / "reports" / f"{NAME}.html")
    assert "All is well" in page.inner_text("#verdict")
    assert page.locator("figure svg").count() == 5
    assert "2024-03-1" in page.text_content("#forecast svg")
    assert "A clear win" in page.inner_text("body")
    load = page.inner_html("#forecast svg")
    page.select_option("#picker", label="temp")
    assert page.inner_text("#forecast strong") == "temp"
    assert page.inner_html("#forecast svg") != load

    project.run("report", "--as-of", "2024-03-20", "--out", "late.html")
    assert "Run `informer forecast`" in visit(project.root / "late.html").inner_text("#verdict")


def test_charts_appear_in_a_frame_that_gets_its_width_late_as_mlflows_does(project, visit):
    frame = f'<iframe sandbox="allow-scripts" width="0" src="reports/{NAME}.html"></iframe>'
    (project.root / "framed.html").write_text(frame)
    page = visit(project.root / "framed.html")
    page.evaluate("document.querySelector('iframe').width = 900")
    expect(page.frame_locator("iframe").locator("figure svg")).to_have_count(5)


def test_a_first_night_of_321_series_with_odd_names_reads_well(empty, visit):
    names = [f"</script><img src=x onerror=alert({i})>" for i in range(321)]
    frame = pd.concat({name: hourly(200, i)["load"] for i, name in enumerate(names)}, axis=1)
    frame.set_index(hourly(200)["date"]).to_csv(empty.root / "load.csv")
    empty.run("run", "--set", "window.seq_len=24")
    page = visit(empty.root / "reports" / f"{NAME}.html")
    assert "No actuals have arrived" in page.inner_text("body")
    page.select_option("#picker", index=320)
    assert page.inner_text("#forecast strong") == names[320]
    assert page.locator("img").count() == 0
