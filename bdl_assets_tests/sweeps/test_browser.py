import csv
import io
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from bdl_assets.cli import main
from bdl_assets.reporting.explorer import explorer_section, pack
from bdl_assets.reporting.figure import Source, csv_files, literal
from bdl_assets.reporting.page import index_page
from bdl_assets.store.layout import Layout
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets_tests.sweeps.synthetic import (
    FIGURES,
    FIGURES_OF_METHODS,
    publish,
    report_page,
    warehouse,
)

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

AWKWARD = '</script><!--<img src=x> "it\'s" $1 $& ${x}'
LABEL = f"{AWKWARD}-gaussian-20db"
PLAIN = "poly03-gaussian-20db"
desktop_only = pytest.mark.parametrize("window", [1280], ids=["desktop"], indirect=True)


@pytest.fixture(scope="module")
def connection():
    connection = warehouse(
        signals=[3, AWKWARD],
        rates=["0", AWKWARD],
        scored="width < 24 OR ensemble_size != 4",
        status="if(width = 6 AND depth = 9, 'diverged', 'ok')",
        scale="""if(poly_order = 3, 2, 1) * if(variant = 'rate=0', 3, 1)
            * if(metric = 'bd', 5, 1) * if(split = 'ood', 7, 1)""",
    )
    connection.execute("UPDATE studies SET title = ?", [AWKWARD])
    return connection


@pytest.fixture(scope="module")
def site(tmp_path_factory, connection):
    folder = tmp_path_factory.mktemp("warehouse") / "reports"
    (folder / "mine").mkdir(parents=True)
    publish(connection, "best_depth", folder)
    (folder / "mine/index.html").write_text(
        report_page(connection, folder, ["best_depth"]), "utf-8"
    )
    (folder / "index.html").write_text(index_page(connection, [SWEEPS], folder), "utf-8")
    return folder


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@pytest.fixture(scope="module", params=[1280, 360], ids=["desktop", "phone"])
def window(request, browser):
    """Its pages must log nothing and fetch nothing."""
    window = browser.new_page(viewport={"width": request.param, "height": 800}, has_touch=True)
    problems = []
    window.on("console", lambda message: problems.append(message.text))
    window.on("pageerror", lambda error: problems.append(error))
    window.on("request", lambda r: r.is_navigation_request() or problems.append(r.url))
    yield window
    window.close()
    assert not problems


@pytest.fixture
def page(window, site):
    """The report, reached from the index."""
    window.goto((site / "index.html").as_uri())
    window.get_by_role("link", name=AWKWARD).click()
    window.mouse.move(0, 0)
    choose(window)
    return window


def choose(page, **choices):
    for name, label in choices.items():
        page.select_option(f"#pick-{name}", label=label)
    expect(page.locator("#landscape")).to_have_attribute("aria-busy", "false")


def assert_shows(page, dataset, model, size, text):
    """The readout, the controls and the grid all agree."""
    expect(page.locator("#readout")).to_contain_text(f"{dataset} · {model} · ensemble size {size}")
    expect(page.locator("#readout-cell")).to_contain_text(text)
    controls = [page.input_value(f"#pick-{name}") for name in ("dataset", "model", "size")]
    assert controls == [dataset, model, size]
    assert text in page.get_attribute("td[aria-selected=true]", "aria-label")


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
    readout = page.locator("#readout-cell")
    choose(page, dataset=LABEL, metric="l1", size="4")
    cell(page, 24, 3).tap()
    expect(readout).to_contain_text("Width 24, depth 3: not scored; the ")
    for key in ("Up", "Up", "Left", "Left", "Left"):
        page.keyboard.press(f"Arrow{key}")
    expect(readout).to_have_text("Width 6, depth 9: no value; 6 diverged")
    expect(cell(page, 6, 9)).to_be_focused()


@desktop_only
def test_back_forward_and_reload_show_the_numbers_of_the_selection(page):
    model = f"mc_dropout, rate={AWKWARD}"
    first = (LABEL, model, "10", "Width 12, depth 3: test l1 0.165")
    second = (PLAIN, model, "10", "Width 12, depth 3: test l1 0.330")
    third = (PLAIN, model, "1", "Width 12, depth 3: ood bd 21.0")
    choose(page, dataset=LABEL, model=model, size="10")
    cell(page, 12, 3).click()
    page.mouse.move(0, 0)
    choose(page, dataset=PLAIN)
    for move, expected in [(page.go_back, first), (page.go_forward, second), (page.reload, second)]:
        move()
        assert_shows(page, *expected)

    page.click("a[href='#figures']")
    for move in (page.reload, page.go_back):
        move()
        assert_shows(page, *second)

    choose(page, size="1", metric="bd", split="ood")
    address = page.url
    page.goto("about:blank")
    for move in (page.go_back, lambda: page.goto(address)):
        move()
        assert_shows(page, *third)


@desktop_only
def test_going_back_to_the_index_and_forward_again_shows_the_opening_selection(page):
    opening = page.inner_text("#readout"), page.input_value("#pick-dataset")
    choose(page, dataset=PLAIN)
    for move in (page.go_back, page.go_back, page.go_forward):
        move()
    choose(page)
    assert (page.inner_text("#readout"), page.input_value("#pick-dataset")) == opening


@desktop_only
def test_an_address_with_choices_that_the_report_lacks_shows_the_defaults(page):
    opening = page.inner_text("#readout")
    page.goto(f"{page.url}?dataset=gone&model=&metric=constructor&split=x&size=3&cell=5x5")
    choose(page)
    assert page.inner_text("#readout") == opening


@desktop_only
def test_a_click_pins_a_cell_until_a_second_click_or_escape(page):
    readout = page.locator("#readout-cell")
    for release in (cell(page, 6, 1).click, lambda: page.keyboard.press("Escape")):
        cell(page, 6, 1).click()
        cell(page, 12, 9).hover()
        page.mouse.move(0, 0)
        expect(readout).to_contain_text("Width 6, depth 1")
        assert "cell=6x1" in page.url
        release()
        cell(page, 12, 9).hover()
        expect(readout).to_contain_text("Width 12, depth 9")
        assert "cell=" not in page.url


@desktop_only
def test_the_chosen_metric_is_defined_with_its_better_direction(page):
    definition = page.locator("#metric-definition")
    expect(definition).to_have_text(
        "l1: The mean absolute error of the mean prediction. Lower is better."
    )
    choose(page, metric="recovered_order")
    expect(definition).to_contain_text("the true order. Neither lower nor higher is better")


@pytest.mark.parametrize(
    ("rank", "size", "text", "mark"),
    [
        (3, "4", "test l1 0.414 ± 0.00626; 6 replicates; the one to build", "◆"),
        (2, "10", "test l1 0.364 ± 0.00551; 6 replicates; the best", "★"),
    ],
    ids=["to build", "best"],
)
@desktop_only
def test_the_explorer_opens_on_the_highest_rank_with_its_model(
    window, connection, tmp_path, monkeypatch, rank, size, text, mark
):
    """Every architecture is tied as well, and the chosen model is not the first."""
    chosen = f"(variant, width, depth) = ({literal(f'rate={AWKWARD}')}, 12, 1)"
    ranks = f"""
    WITH cells AS (SELECT DISTINCT study, dataset, method, variant, width, depth FROM fits)
    SELECT *, 10 AS ensemble_size, 1 AS rank FROM cells UNION ALL
    SELECT *, {size}, {rank} FROM cells WHERE {chosen}
    """
    monkeypatch.setattr(SWEEPS, "sections", (explorer_section(ranks),))
    (tmp_path / "report.html").write_text(report_page(connection, tmp_path), "utf-8")
    window.mouse.move(0, 0)
    window.goto((tmp_path / "report.html").as_uri())
    assert_shows(window, LABEL, f"mc_dropout, rate={AWKWARD}", size, f"Width 12, depth 1: {text}")
    expect(cell(window, 12, 1)).to_have_attribute("data-mark", mark)
    expect(cell(window, 6, 1)).to_have_attribute("data-mark", "•")


def glowing_edges(box):
    """Whether most of the left and of the right edge is blue."""
    pixels = np.array(Image.open(io.BytesIO(box.screenshot())).convert("RGB"), int)
    return tuple(bool(np.median(pixels[:, x, 2] - pixels[:, x, 0]) > 40) for x in (2, -3))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_an_edge_glows_only_while_there_is_more_beyond_it(page, scheme):
    page.emulate_media(color_scheme=scheme)
    for selector in ("#claims .scroll", "#figures .plate"):
        box = page.locator(selector).first
        hidden = box.evaluate("box => box.scrollWidth > box.clientWidth")
        assert hidden == (page.viewport_size["width"] == 360)
        assert glowing_edges(box) == (False, hidden)
        box.evaluate("box => box.scrollLeft = box.scrollWidth")
        assert glowing_edges(box) == (hidden, False)


def publish_without_drawing(connection, name, folder):
    source = Source(connection, "mine", name)
    import_module(FIGURES[name].module).read(source)
    Image.new("RGB", (1, 1)).save(folder / f"{name}.png")
    (folder / f"{name}.pdf").touch()
    for query, content in csv_files(source.data).items():
        (folder / f"{name}.{query}.csv").write_bytes(content)
    connection.execute("INSERT INTO figures VALUES ('mine', ?, '', ?)", [name, source.script])
    return list(source.data)


def assert_same_rows(output, files):
    blocks = [[]]
    for row in csv.reader(io.StringIO(output)):
        if row:
            blocks[-1].append(row)
        else:
            blocks.append([])
    for (header, *rows), file in zip(blocks, files, strict=True):
        saved = pd.read_csv(file)
        printed = pd.read_csv(io.StringIO(pd.DataFrame(rows, columns=header).to_csv(index=False)))
        pd.testing.assert_frame_equal(printed, saved, rtol=1e-6, check_dtype=False, obj=file.name)


def test_each_figures_sql_as_shown_gives_its_csv_files(browser, tmp_path):
    # A shell would change the first label, and a line of the second would end a here-document.
    connection = warehouse(signals=[3, f"{AWKWARD} `pwd` \\$", "a\nSQL\nb"], rates=["0", "0.1"])
    names = [name for name in FIGURES if name not in FIGURES_OF_METHODS]
    queries = {name: publish_without_drawing(connection, name, tmp_path) for name in names}
    (tmp_path / "report.html").write_text(report_page(connection, tmp_path, names), "utf-8")
    connection.execute(f"ATTACH {literal(str(Layout.at(tmp_path).database))} AS saved")
    connection.execute("COPY FROM DATABASE memory TO saved; DETACH saved")

    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    files = {name: [tmp_path / f"{name}.{query}.csv" for query in queries[name]] for name in names}
    commands = {}
    for name in names:
        shown = page.inner_text(f"#figure-{name} pre")
        arguments = ["sql", shown, "--format", "csv", "--warehouse", str(tmp_path)]
        assert_same_rows(CliRunner().invoke(main, arguments).stdout, files[name])
        page.locator(f"#figure-{name} .command").select_text()
        commands[name] = page.evaluate("getSelection().toString()")
    page.close()

    # Shells are slow to start, so only the first command with and without the labels is pasted.
    by_kind = {"`pwd`" in commands[name]: name for name in reversed(names)}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in (by_kind[True], by_kind[False]):
        pasted = subprocess.run(
            ["bash"],
            input=commands[name].replace("bdl sql -", "bdl sql --format csv -", 1),
            env=os.environ | {"PATH": path, "BDL_WAREHOUSE": str(tmp_path)},
            capture_output=True,
            encoding="utf-8",
        )
        assert (pasted.returncode, pasted.stderr) == (0, "")
        assert_same_rows(pasted.stdout, files[name])


def test_a_download_is_the_figures_file(page, site):
    with page.expect_download() as download:
        page.get_by_role("link", name="PDF").click()
    assert download.value.path().read_bytes() == (site / "best_depth.pdf").read_bytes()


SIZES = st.floats(1e-18, 9e17)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=15,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],  # unpacking changes no state
)
@given(st.lists(SIZES | SIZES.map(lambda size: -size), min_size=9, max_size=9))
@example([0, np.nan, np.inf, 1e30, 0.9996, 1000, -1e-18, 1e-30, -9.9999e17])
def test_packed_values_read_back_to_three_digits(page, values):
    values = np.array(values, float)
    expected = np.where(np.abs(values) < 1e18, values, np.nan)
    found = page.evaluate("text => unpack(text, 0)", pack(values))
    assert found == pytest.approx(list(expected), rel=0.00501, abs=1e-29, nan_ok=True)
