"""Read-only folders, interrupted work and missing fonts."""

import errno
import os
import signal
import time
import warnings
from concurrent.futures import CancelledError
from io import BytesIO
from pathlib import Path
from shutil import copytree
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from filelock import FileLock
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from numba.core import caching

from bdl_assets.core.errors import InputError
from bdl_assets.core.files import replacing, write_atomically
from bdl_assets.experiments.image.attack import attack
from bdl_assets.experiments.image.study import ImageAttack
from bdl_assets.experiments.image.threads import stoppable_pool
from bdl_assets.models.formats import folder
from bdl_assets.models.formats.files import to_files
from bdl_assets.nets.fused.compiler import Reals, compiled
from bdl_assets.reporting import canvas, fonts
from bdl_assets.store.activity import at_work
from bdl_assets.store.layout import Layout

MODEL = next((Path(__file__).parent / "formats" / "1").glob("*/model.json")).parent
UNUSUAL = "\U00020b9f\U0002a6d6"  # Chinese characters, of which the test's font has the first


def double(case: str, values: Reals) -> None:
    values[0] = values[0] + values[0]


@pytest.mark.parametrize(
    ("owner", "method", "code"),
    [
        (caching._CacheLocator, "ensure_cache_path", errno.EROFS),
        (caching.IndexDataCacheFile, "load", errno.EACCES),
        (caching.IndexDataCacheFile, "save", errno.ENOSPC),
    ],
)
def test_a_kernel_runs_when_its_cache_is_closed_or_full(monkeypatch, owner, method, code):
    def refuse(*_):
        raise OSError(code, "refused")

    monkeypatch.setattr(owner, method, refuse)
    values = np.array([1.5], np.float32)
    compiled(double, method)(values)
    assert values[0] == 3


def test_only_a_file_that_is_open_for_writing_is_flushed_as_windows_demands(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.write(descriptor, b"")))
    write_atomically(tmp_path / "file", b"content")
    assert flushed == [0]


def test_a_lock_is_released_before_it_is_deleted_as_windows_demands(tmp_path, monkeypatch):
    deleted = []

    def unlink(path, **_):
        with FileLock(path, blocking=False):
            deleted.append(path)

    with at_work(Layout.at(tmp_path)):
        [lock] = Layout.at(tmp_path).locks.rglob("*.work")
        monkeypatch.setattr(Path, "unlink", unlink)
    assert lock in deleted


@pytest.fixture
def unfinished(tmp_path):
    """What killed saves leave: arrays without their description, and a temporary file."""
    out = copytree(MODEL, tmp_path / "out", ignore=lambda *_: ["model.json", "report.html"])
    with replacing(out / "scratch") as temporary:
        temporary.touch()
    (out / "scratch").rename(temporary)
    return out


def test_a_killed_first_save_can_be_retried_with_another_model(unfinished):
    model = folder.load(MODEL)
    model.weights.flat[0] += 1
    folder.save(model, unfinished)
    assert {path.name: path.read_bytes() for path in unfinished.iterdir()} == to_files(model)


@pytest.mark.parametrize(
    "name", ["report.html", "model.json", ".mine.tmp", "0123456789abcdef0123.safetensors"]
)
def test_a_users_file_beside_a_killed_save_is_left_alone(unfinished, name):
    (unfinished / name).write_text("mine")
    before = {path: path.read_bytes() for path in unfinished.iterdir()}
    with pytest.raises(InputError, match="holds files and no model"):
        folder.save(folder.load(MODEL), unfinished)
    assert {path: path.read_bytes() for path in unfinished.iterdir()} == before


def test_an_attack_stops_at_the_next_step_and_outlasts_a_second_ctrl_c():
    stop, running, steps = Event(), Event(), []

    def gradient(pixels, target):
        running.set()
        assert stop.wait(10)
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.2)
        steps.append(target)
        return 0.5, np.ones(pixels.shape)

    classifier = SimpleNamespace(
        square=lambda _: np.zeros((2, 2, 3), np.uint8),
        class_names=["cat", "dog"],
        probabilities=lambda _: np.array([0.9, 0.1]),
        gradient=gradient,
    )
    arguments = classifier, None, ImageAttack(steps=3), np.random.default_rng(0), stop
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt, match="first"), stoppable_pool(1, stop) as pool:
        started, queued = pool.submit(attack, *arguments), pool.submit(attack, *arguments)
        assert running.wait(10)
        raise KeyboardInterrupt("first")
    assert steps == [1]
    assert isinstance(started.exception(timeout=0), CancelledError)
    assert queued.cancelled()
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.fixture
def new_font(tmp_path, monkeypatch):
    """The only system font. It was installed after matplotlib made its list."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "character"], pen.glyph())
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(UNUSUAL[0]): "character"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (900, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Tri"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(file := tmp_path / "triangles.ttf")
    bundled = [entry for entry in font_manager.fontManager.ttflist if "mpl-data" in entry.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(file)])
    monkeypatch.setattr(fonts, "_warned", Event())
    fonts._installed_families.cache_clear()
    yield
    fonts._installed_families.cache_clear()


def families_used(text):
    def draw():
        figure = canvas.message(text)
        figure.savefig(BytesIO(), format="png")
        return figure.texts[0].get_fontfamily()

    return fonts.with_fallback_fonts(draw)


@pytest.mark.filterwarnings("error")
def test_an_installed_font_supplies_missing_glyphs_in_silence(new_font, caplog):
    assert families_used("price") == ["sans-serif"]
    assert families_used(f"price {UNUSUAL[0]}") == ["sans-serif", "Triangles"]
    assert not caplog.messages


@pytest.mark.filterwarnings("error")
def test_glyphs_that_no_font_has_are_named_once(new_font, caplog):
    families_used(UNUSUAL)
    families_used(f"{UNUSUAL} 面積")
    [message] = caplog.messages
    assert f"such as {UNUSUAL[1]};" in message


def test_other_warnings_of_a_figure_are_still_shown():
    with pytest.warns(UserWarning, match="collapsed"):
        fonts.with_fallback_fonts(lambda: warnings.warn("axes collapsed", stacklevel=1))
