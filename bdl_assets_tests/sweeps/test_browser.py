import shutil

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright

from bdl_assets.reporting.explorer import pack
from bdl_assets.reporting.page import index_page
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets_tests.sweeps.synthetic import publish, report_page, warehouse

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

AWKWARD = '</script><!--<img src=x> "it\'s" $1 $& ${x}'
LABEL = f"{AWKWARD}-gaussian-20db"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    connection = warehouse(
        signals=[3, AWKWARD],
        rates=["0", AWKWARD],
        scored="width < 24 OR ensemble_size != 4",
        status="if(width = 6 AND depth = 9, 'diverged', 'ok')",
        scale="""if(poly_order = 3, 2, 1) * if(variant = 'rate=0', 3, 1)
            * if(metric = 'bd', 5, 1) * if(split = 'ood', 7, 1)""",
    )
    connection.execute("UPDATE studies SET title = ?", [AWKWARD])
    (folder / "mine").mkdir()
    publish(connection, "best_depth", folder)
    (folder / "mine/index.html").write_text(
        report_page(connection, folder, ["best_depth"]), "utf-8"
    )
    (folder / "index.html").write_text(index_page(connection, [SWEEPS], folder), "utf-8")
    return folder


@pytest.fixture(scope="module", params=[1280, 360], ids=["desktop", "phone"])
def page(request, site):
    """The report, reached from the index. It must log nothing and fetch nothing."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": request.param, "height": 800}, has_touch=True)
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.is_navigation_request() or problems.append(r.url))
        page.goto((site / "index.html").as_uri())
        page.get_by_role("link", name=AWKWARD).click()
        expect(page.locator("#landscape")).to_have_attribute("aria-busy", "false")
        yield page
        browser.close()
    assert not problems


def choose(page, **choices):
    for name, label in choices.items():
        page.select_option(f"#pick-{name}", label=label)
    expect(page.locator("#landscape")).to_have_attribute("aria-busy", "false")


def cell(page, width, depth):
    return page.locator(f"td[aria-label^='Width {width}, depth {depth}:']")


def test_awkward_text_stays_text_and_the_page_fits_its_window(page):
    assert page.title() == page.inner_text("h1") == AWKWARD
    assert LABEL in page.locator("#pick-dataset option").all_text_contents()
    assert page.locator("img").count() == 1
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_every_choice_changes_the_value_that_hovering_shows(page):
    readout = page.locator("#readout")
    choose(page, dataset=LABEL, model=f"mc_dropout, rate={AWKWARD}", metric="l1", split="test")
    choose(page, size="10")
    cell(page, 12, 3).hover()
    expect(readout).to_contain_text("Width 12, depth 3: test l1 0.165 ± 0.00250; 6 replicates")
    for choice, value in [
        ({"size": "1"}, "test l1 0.300"),
        ({"dataset": "poly03-gaussian-20db"}, "test l1 0.600"),
        ({"model": "mc_dropout, rate=0"}, "test l1 1.80"),
        ({"metric": "bd"}, "test bd 9.01"),
        ({"split": "ood"}, "ood bd 63.0"),
        ({"metric": "recovered_order"}, "test recovered_order 3.00"),  # it has no other split
    ]:
        choose(page, **choice)
        expect(readout).to_contain_text(f"Width 12, depth 3: {value}")


def test_taps_and_arrow_keys_reach_the_best_the_unscored_and_the_diverged(page):
    readout = page.locator("#readout")
    choose(page, dataset=LABEL, metric="l1", size="4")
    cell(page, 24, 3).tap()
    expect(readout).to_have_text("Width 24, depth 3: not scored; the best")
    for key in ("Up", "Up", "Left", "Left", "Left"):
        page.keyboard.press(f"Arrow{key}")
    expect(readout).to_have_text("Width 6, depth 9: no value; 6 diverged")
    expect(cell(page, 6, 9)).to_be_focused()


def test_a_download_is_the_figures_file(page, site):
    with page.expect_download() as download:
        page.get_by_role("link", name="PDF").click()
    assert download.value.path().read_bytes() == (site / "best_depth.pdf").read_bytes()


SIZES = st.floats(1e-18, 9e17)


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(SIZES | SIZES.map(lambda size: -size), min_size=9, max_size=9))
@example([0, np.nan, np.inf, 1e30, 0.9996, 1000, -1e-18, 1e-30, -9.9999e17])
def test_packed_values_read_back_to_three_digits(page, values):
    values = np.array(values, float)
    expected = np.where(np.abs(values) < 1e18, values, np.nan)
    found = page.evaluate("text => unpack(text, 0)", pack(values))
    assert found == pytest.approx(list(expected), rel=0.00501, abs=1e-29, nan_ok=True)
