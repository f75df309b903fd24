"""The answer fits the first screen of a laptop and of a phone, and a copy has no dead link."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from bdl_assets.reporting import embedding
from bdl_assets.reporting.page import index_page
from bdl_assets.reporting.reader import Reader
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets_tests.sweeps.synthetic import publish, report_page, warehouse

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

SCREENS = {"laptop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 844}}
WORDS_IN_VIEW = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), words = [];
  while (texts.nextNode()) {
    const range = document.createRange();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (box.height && box.top < innerHeight) words.push(...texts.currentNode.data.split(/\\s+/));
  }
  return words.filter((word) => /\\w/.test(word));
}"""
# Each dataset prefers its own depth.
OWN_DEPTH = "if(depth = [1, 3, 9][1 + poly_order % 3], 0.1, 1)"


def plain():
    return warehouse(signals=range(2, 8), scale=OWN_DEPTH)


def crowded():
    """Long names, different models, and every note at once."""
    connection = warehouse(
        signals=[2, 3, 4],
        rates=[f"{rate},noise_model=input_dependent,learning_rate=0.001" for rate in (0.05, 0.1)],
        widths=[6, 12],
        sizes=[1, 4],
        replicates=2,
        scored="width < 12 OR depth < 9",
        status="if(replicate = 0, 'collapsed', 'ok')",
        scale="if((poly_order = 2) = (variant LIKE '%0.05%'), 0.5, 1) * ensemble_size",
    )
    connection.execute("UPDATE fits SET converged = false")
    connection.execute("UPDATE studies SET title = repeat('A very long title of a study. ', 9)")
    for table in ("datasets", "fits", "architectures", "recommendations", "verdicts"):
        connection.execute(
            f"""CREATE OR REPLACE TABLE {table} AS SELECT t.* REPLACE (
                dataset || ' of the pumps in the north hall, batch ' || i AS dataset)
            FROM {table} AS t, range(18) AS copies(i)"""
        )
    return connection


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )


@pytest.fixture(scope="module", params=[plain, crowded])
def report(request, tmp_path_factory):
    connection, site = request.param(), tmp_path_factory.mktemp("warehouse") / "reports"
    (site / "mine").mkdir(parents=True)
    publish(connection, "what_to_build", site)
    report = site / "mine/index.html"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding, "BUDGET", 0)  # so that every download stays outside the page
        report.write_text(report_page(connection, site, ["what_to_build"]), "utf-8")
    (site / "index.html").write_text(index_page(connection, [SWEEPS], site), "utf-8")
    return report


@pytest.mark.parametrize("screen", SCREENS.values(), ids=SCREENS)
def test_the_first_screen_holds_the_whole_answer_and_little_else(browser, report, screen):
    with browser.new_page(viewport=screen) as page:
        page.goto(report.as_uri())
        assert 50 < len(page.evaluate(WORDS_IN_VIEW)) <= 250
        expect(page.locator("#answer .chip")).to_have_count(3)
        wide = ["img", ".onward"] if screen == SCREENS["laptop"] else []
        for part in (".headline", "table", ".notes", ".claims", *wide):
            expect(page.locator(f"#answer {part}")).to_be_in_viewport(ratio=0.999)
        assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
        for verdict in page.locator("#pooled .chip, #claims .chip").all():
            box = verdict.bounding_box()
            assert box["x"] + box["width"] <= screen["width"]
        # The picture's labels are 9 points high, at 160 dots to the inch.
        scale = page.locator("#answer img").evaluate("img => img.width / img.naturalWidth")
        assert 9 / 72 * 160 * scale >= 11


def test_a_report_links_to_the_index(browser, report):
    with browser.new_page() as page:
        page.goto(report.as_uri())
        headline = page.locator(".headline strong").inner_text()
        page.get_by_role("link", name="All studies").click()
        expect(page.locator("article")).to_contain_text(headline)


@pytest.mark.parametrize("scripts", [True, False])
def test_a_forwarded_report_has_no_dead_link(browser, report, tmp_path, scripts):
    (tmp_path / "mine").mkdir()
    with browser.new_page(java_script_enabled=scripts) as page:
        page.goto(report.as_uri())
        assert bool(page.locator("a[href^='figures/']").count()) == scripts
        page.goto(shutil.copy(report, tmp_path / "mine/index.html").as_uri())
        expect(page.get_by_text("All studies")).to_be_hidden()
        for link in page.locator("a[href]:not([href^='data:'])").all():
            target = link.get_attribute("href")
            assert target.startswith("#") and page.locator(target).count() == 1


def test_each_of_six_datasets_has_its_row():
    answer = SWEEPS.answer(Reader(plain(), "mine"))
    assert len(answer.table) == 1 + 6 and answer.more is None
